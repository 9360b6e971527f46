"""A state of each released format, with every kind of feature and dependence. Never remake one."""

import gzip
from pathlib import Path

import pytest
from support.commands import inspect, run, write_lines

import streamnb

QUERY = {"x": 0.4, "z": 0.9, "cut": 0.5, "colour": "red"}
QUERY |= {"words": "a b", "flags": "c", "others": "b d"}


def unpack(fixture, name):
    packed = Path(__file__).with_name("formats") / f"{fixture}.gz"
    Path(name).write_bytes(gzip.decompress(packed.read_bytes()))


def test_format_1_predicts_as_it_did():
    unpack("1.db", "s.db")
    blend = streamnb.load("s.db")
    found = [model.predict_proba_one(QUERY)["v"] for model in [blend, *blend.models]]
    expected = [0.37190186330, 0.46130946049, 0.37121749464]
    expected += [0.18647698160, 0.36355139377, 0.81509022887]
    assert found == pytest.approx(expected, abs=1e-10)
    assert inspect("s.db")["metrics"]["overall"]["confusion"] == {
        "u": {"u": 30},
        "v": {"u": 2, "v": 25},
    }


def test_format_1_resumes_with_its_position_and_waiting_records():
    unpack("1.db", "s.db")
    unpack("1.jsonl", "in.jsonl")
    assert inspect("s.db")["classes"] == {"u": 31, "v": 27}
    write_lines("in.jsonl", [{"id": 58, "label": "u"}, {"id": 59} | QUERY], "a")
    assert "2 records in" in run("run", "in.jsonl", "--state", "s.db").stderr
    after = inspect("s.db")
    assert after["events_learned"] == 60
    assert after["waiting"] == {"features": 0, "labels": 0, "learned": 60}

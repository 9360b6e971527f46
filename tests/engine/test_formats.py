"""A state of each released format, with every kind of feature and dependence. Never remake one."""

import csv
import gzip
import json
import pickle
import signal
import sqlite3
import sys
import tarfile
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import pytest
from support import crashing
from support.commands import inspect, read_lines, run, write_lines
from support.records import features, model_of

import streamnb
from streamnb.engine.errors import RunError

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


@pytest.fixture
def released():
    """The files that formats/make.py made, in the scratch folder."""
    with tarfile.open(Path(__file__).with_name("formats") / "1.tar.gz") as archive:
        for member in archive:
            Path(member.name).write_bytes(archive.extractfile(member).read())
    Path("in.jsonl").write_bytes(Path("first.jsonl").read_bytes() + Path("rest.jsonl").read_bytes())


@pytest.mark.parametrize("name", ["nb", "tan", "blend"])
@pytest.mark.parametrize("form", ["model", "pickle"])
def test_a_released_model_goes_on_as_it_would_have(released, name, form):
    path = Path(f"{name}.{form}")
    model = streamnb.load(path) if form == "model" else pickle.loads(path.read_bytes())
    answers = json.loads(Path("models.json").read_text())[name]
    for record, expected in zip(read_lines("plain.jsonl")[200:], answers, strict=True):
        assert model.predict_proba_one(features(record)) == pytest.approx(expected, abs=1e-9)
        model.learn_one(features(record), record["label"])


def assert_ends_as_the_release_did(name):
    ours, theirs = inspect(f"{name}.db"), json.loads(Path(f"{name}.json").read_text())
    for key in ("events_learned", "classes"):
        assert ours[key] == theirs[key]
    for facts in (ours, theirs):  # a corrected id is now remembered from its correction
        facts["waiting"]["learned"] += facts["counts"].pop("expired_learned", 0)
    for key in ("counts", "waiting"):
        assert theirs[key].items() <= ours[key].items()
    # The release learned default labels a little after their time, so it predicted otherwise.
    for key in ("confusion", "accuracy", "roc_auc") if name != "relabel" else ():
        assert ours["metrics"]["overall"].get(key) == theirs["metrics"]["overall"].get(key)
    expected = streamnb.load(f"{name}.last.db").predict_proba_one({"x": 98})
    assert streamnb.load(f"{name}.db").predict_proba_one({"x": 98}) == pytest.approx(expected)


def rows_of(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("name", ["relabel", "blend", "untimed"])
def test_a_released_state_goes_on_as_it_would_have(released, name):
    theirs = rows_of(f"{name}.csv")
    Path(f"{name}.csv").write_bytes(Path(f"{name}.first.csv").read_bytes())
    with streamnb.Engine(state=f"{name}.db") as engine:
        engine.run("in.jsonl", output=f"{name}.csv")
    assert_ends_as_the_release_did(name)
    ours = rows_of(f"{name}.csv")
    assert ours[0] == theirs[0]
    kept = 1 if name == "relabel" else 2
    assert [row[:kept] for row in ours] == [row[:kept] for row in theirs]


def test_a_kill_in_the_migration_leaves_the_old_format_whole(released, start):
    crash = [sys.executable, crashing.__file__, "within the first commit"]
    assert start("run", "in.jsonl", "--state", "blend.db", command=crash).wait() == -signal.SIGKILL
    with closing(sqlite3.connect("blend.db")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        assert database.execute("SELECT count(*) FROM waiting").fetchone()[0] > 100
    run("run", "in.jsonl", "--state", "blend.db")
    assert_ends_as_the_release_did("blend")


def test_a_released_model_topic_is_followed_and_a_newer_one_is_named(released, kafka):
    keys, values = zip(*json.loads(Path("topic.json").read_text()), strict=True)
    topic, values = kafka.topic(config={"cleanup.policy": "compact"}), [*map(b64decode, values)]
    kafka.produce(topic, values, key=lambda index: keys[index])
    with streamnb.Engine(state=kafka.url(topic), read_only=True) as scorer:
        expected = model_of(read_lines("plain.jsonl")).predict_proba_one({"x": 98})
        assert scorer.predict({"x": 98})["probabilities"] == pytest.approx(expected)
    write_lines("plain.jsonl", [{"x": 1, "label": "a"}], "a")
    with streamnb.Engine(state="new.db", publish=kafka.url(topic)) as learner:
        learner.run("plain.jsonl")
        assert learner.predict({})["model_version"] == 301
    kafka.produce(topic, [json.loads(values[-1]) | {"format": 99}], key="manifest")
    with pytest.raises(RunError, match="newer format: upgrade streamnb"):
        streamnb.Engine(state=kafka.url(topic), read_only=True)


def test_a_released_state_with_two_lanes_and_a_writer_goes_on():
    with tarfile.open(Path(__file__).with_name("formats") / "1-lanes.tar.xz") as archive:
        for member in archive:
            Path(member.name).write_bytes(archive.extractfile(member).read())
    for name in ("state.db", "published.db"):
        before = Path(name).read_bytes()
        with streamnb.Engine(state=name, read_only=True) as scorer:
            answers = scorer.process_many(read_lines("asked.jsonl"))
        for ours, theirs in zip(answers, read_lines("answers.jsonl"), strict=True):
            assert ours["prediction"] == theirs["prediction"]
            assert ours["probabilities"] == pytest.approx(theirs["probabilities"], abs=1e-9)
        assert Path(name).read_bytes() == before
    assert inspect("state.db")["waiting"] == json.loads(Path("first.json").read_text())["waiting"]
    with streamnb.Engine(state="state.db", publish="published.db") as learner:
        assert learner.run("in.csv", labels="labels.jsonl")["counts"]["records"] == 160
    theirs = json.loads(Path("last.json").read_text())
    for ours in map(inspect, ("state.db", "published.db")):
        assert ours["events_learned"] == theirs["events_learned"] == 180
        assert ours["classes"] == pytest.approx(theirs["classes"])
    assert theirs["waiting"].items() <= inspect("state.db")["waiting"].items()

"""Predictions that join up with their input: copied fields, the score, CSV and Parquet."""

import csv
import gzip
import json
from datetime import datetime
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from support.commands import read_lines, write_lines
from support.files import learn, refused, written
from support.records import made_up, model_of

import streamnb
from streamnb.connectors.files import parquet_sink

SIX = ["id", "prediction", "probabilities", "model_version", "source", "explanation"]
RECORDS = [r | {"id": f"e{i}", "who": {"n": i}} for i, r in enumerate(made_up(50))]
JOINED = {"id": "id", "positive": "b", "pass_": ["colour", "who.n", "label", "absent"]}


def rows_in(path, **dialect):
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", newline="") as file:
        return list(csv.reader(file, **dialect))


def test_fields_are_copied_and_the_score_is_plain():
    learn(write_lines("in.jsonl", RECORDS), output="out.jsonl", ignore="who", **JOINED)
    predictions = read_lines("out.jsonl")
    for record, p in zip(RECORDS, predictions, strict=True):
        assert list(p) == [*SIX[:5], "score", *JOINED["pass_"]]
        assert p["score"] == (p["probabilities"].get("b", 0) if p["probabilities"] else None)
        copied = [record["colour"], record["who"]["n"], record["label"], None]
        assert [p[name] for name in JOINED["pass_"]] == copied
    assert list(streamnb.load("s.db")._kinds()) == ["x", "colour"]
    with streamnb.Engine(ignore="who", **JOINED) as engine:
        for record, p in zip(RECORDS, predictions, strict=True):
            assert engine.process(record) | {"source": p["source"]} == p


def test_a_field_is_copied_as_it_came():
    written("in.csv", "zip,note,label\n007,NA,a\n1.50,,a\n")
    learn("in.csv", output="out.jsonl", pass_=["zip", "note"])
    assert [(p["zip"], p["note"]) for p in read_lines("out.jsonl")] == [("007", "NA"), ("1.50", "")]
    pd.DataFrame({"t": [datetime(2024, 3, 31, 14, 5)], "label": ["a"]}).to_parquet("in.parquet")
    learn("in.parquet", state=None, output="out.jsonl", time="t", pass_="t")
    assert read_lines("out.jsonl")[0]["t"] == "2024-03-31T14:05:00"


def test_a_copied_field_cannot_hide_the_predictions_own():
    with pytest.raises(ValueError, match="--pass score: a prediction has a field of that name"):
        streamnb.Engine(pass_="score")


def test_csv_has_the_six_columns_and_then_the_new_ones():
    write_lines("in.jsonl", RECORDS)
    for name in ("out.jsonl", "out.csv"):
        learn("in.jsonl", state=None, output=name, threshold=0.3, explain=1, **JOINED)
    header, *rows = rows_in("out.csv")
    assert header == [*SIX, "score", "threshold", *JOINED["pass_"]]
    for row, p in zip(rows, read_lines("out.jsonl"), strict=True):
        for name, cell in zip(header, row, strict=True):
            value = p.get(name)
            assert (cell if isinstance(value, str) else json.loads(cell or "null")) == value


def test_copied_text_is_never_a_formula():
    cells = {"=1+1": "'=1+1", " @x": "' @x", "-1e-5": "-1e-5", "-1+1": "'-1+1", "=5": "'=5"}
    learn(write_lines("in.jsonl", [{"=t": t} for t in cells]), output="out.csv", pass_="=t")
    assert [row[-1] for row in rows_in("out.csv")] == ["'=t", *cells.values()]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz"])
def test_a_resumed_file_keeps_its_header(name, caplog):
    learn(write_lines("in.jsonl", RECORDS[:2]), output=name, pass_=["x", "colour"])
    learn(
        write_lines("in.jsonl", RECORDS[:4]), output=name, pass_=["label", "colour"], positive="a"
    )
    header, *rows = rows_in(name, delimiter="\t" if "tsv" in name else ",")
    assert header == [*SIX, "x", "colour"]
    expected = [[str(r["x"]) if i < 2 else "", r["colour"]] for i, r in enumerate(RECORDS[:4])]
    assert [row[6:] for row in rows] == expected
    assert "keeps its header, which lacks score, label" in caplog.text


def test_parquet_holds_what_json_lines_does(monkeypatch):
    monkeypatch.setattr(parquet_sink, "_GROUP_ROWS", 1)
    write_lines("in.jsonl", RECORDS)
    for name in ("out.jsonl", "out.parquet"):
        learn("in.jsonl", state=None, output=name, explain=1, **JOINED)
    table = pq.read_table("out.parquet")
    assert table.column_names == [*SIX, "score", *JOINED["pass_"]]
    for row, p in zip(
        table.to_pylist(maps_as_pydicts="strict"), read_lines("out.jsonl"), strict=True
    ):
        assert row | {"explanation": json.loads(row["explanation"])} == p


@pytest.mark.parametrize(
    ("values", "kind", "kept"),
    [
        ([None, 1, 2**60 + 1], "int64", None),
        ([1, None, 2.5], "double", None),
        ([True, False], "bool", None),
        ([1, 2**60 + 1, 0.5], "string", ["1", str(2**60 + 1), "0.5"]),
        ([7, True, "007", ["p"], None], "string", ["7", "true", "007", '["p"]', None]),
        ([2**64], "string", [str(2**64)]),
    ],
)
def test_a_parquet_column_widens_and_the_file_is_whole_after_each_run(values, kind, kept):
    with streamnb.Engine(pass_="v", ignore="v") as engine:
        for count, value in enumerate(values, 1):
            engine.run(write_lines(f"{count}.jsonl", [{"v": value}]), output="out.parquet")
            column = pq.read_table("out.parquet")["v"]
            assert len(column) == count
    assert (str(column.type), column.to_pylist()) == (kind, kept or values)
    assert not list(Path().glob(".*"))


def test_a_scorer_writes_parquet_even_of_nothing():
    model_of(made_up(50)).save("m.db")
    for count in (3, 0):
        source = write_lines("in.jsonl", RECORDS[:count])
        learn(source, state="m.db", read_only=True, output="out.parquet")
        frame = pd.read_parquet("out.parquet")
        assert (list(frame), len(frame)) == (SIX, count)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"output": "out.parquet"}, "Parquet that can be resumed is a folder"),
        ({"state": None, "dead_letter": "out.parquet"}, "only --output can be Parquet"),
        ({"state": None, "output": "absent/out.parquet"}, "No such file"),
    ],
)
def test_parquet_is_refused_where_it_cannot_work(settings, message):
    written("out.parquet", "earlier")
    assert message in refused(write_lines("in.jsonl", RECORDS), **settings)
    assert Path("out.parquet").read_text() == "earlier"


def test_a_predictions_time_is_a_timestamp_in_parquet():
    learn(write_lines("in.jsonl", [{"t": 1711893900.5}]), output="out.parquet", time="t")
    assert list(pd.read_parquet("out.parquet")["time"]) == [pd.Timestamp("2024-03-31T14:05:00.5Z")]

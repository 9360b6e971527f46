"""A stream's steps against the single engine, with lists in the place of a cluster."""

import copy
import json
import os

import pandas as pd
import pyarrow as pa
import pytest
from support.context import START, made_up
from support.spark_stand_in import (
    differences,
    payments,
    shuffled,
    stream,
    table_of,
    without,
    written,
)

from streamnb import Engine, StateError
from streamnb.errors import SettingError
from streamnb.runtime.partitioned import job, survey
from streamnb.state import storage

BASE = {"id": "id", "time": "time", "entity": ["payer", "payee"], "positive": "1"}
LATE = BASE | {"label_time": "known", "default_label": "0", "label_wait": "95m"}


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(survey, "_SLICE_ROWS", (80, 80))
    monkeypatch.setattr(job, "PLENTY", 20)  # of which a stream takes no notice


def streamed(call, records, sources=None, size=150, **settings):
    """Each batch is shuffled, and the other tables come whole with the first, far ahead of it.
    The second batch runs twice from one checkpoint, as after a crash, and must send the same."""
    checkpoint, made = {"query": "q"}, []
    for number, start in enumerate(range(0, len(records), size)):
        batch = stream(call, records, sources, **settings)
        rows = shuffled(records[start : start + size]), {} if number else sources or {}
        if number == 1:
            batch(lost := copy.deepcopy(checkpoint), *rows)
        made.append(batch(checkpoint, *rows))
        assert number != 1 or lost["sent"] == checkpoint["sent"]
    return pa.concat_tables(made).to_pandas()


def with_late_labels(count):
    rows = payments(count)
    labels = [{"id": r["id"], "label": 1, "known": r["known"]} for r in rows if r["label"]]
    labels = [row for row in labels if row["known"] <= rows[-1]["time"]]
    records = without(rows, "label", "known")
    records[200] = records[199]
    return records, sorted(labels, key=lambda row: row["known"])


def engines_examples(labels=None, **settings):
    with Engine(**settings) as engine:
        engine.run("records.parquet", labels=labels, examples="examples.parquet")
    return pd.read_parquet("examples.parquet")


@pytest.mark.parametrize(
    "settings",
    [
        {"label_delay": "2h", "distinct": "payer:payee"},
        {"label_time": "known", "entity": ["payer,payee", "payer+payee"], "positive": None},
    ],
)
def test_features_equal_the_engines(settings):
    rows = payments(450) if "label_time" in settings else without(payments(450), "known")
    ours = streamed("features", written(records=rows)["records.parquet"], **BASE | settings)
    assert differences(ours, engines_examples(**BASE | settings)) == {}


def test_a_record_waits_for_a_label_from_another_source():
    records, labels = with_late_labels(450)
    sources = written(records=records, labels=labels)
    ours = streamed(
        "features", sources.pop("records.parquet"), sources, labels="labels.parquet", **LATE
    )
    theirs = engines_examples("labels.parquet", **LATE)
    settled = theirs["label_time"] < pd.Timestamp(records[-1]["time"], unit="s", tz="UTC")
    assert 400 < settled.sum() <= len(ours) < len(theirs)
    assert differences(ours, theirs[settled | theirs["id"].isin(ours["id"])]) == {}


def test_tables_and_activity_wait_for_their_time():
    records, table, logins = made_up(1)
    table = list({(row["time"], row["customer"]): row for row in table}.values())
    records = [row | {"time": row["time"] + n / 1000} for n, row in enumerate(records)]
    sources = written(records=records, table=table, logins=logins)
    settings = {"id": "id", "time": "time", "entity": ["customer", "customer.tier"]}
    settings |= {"table": {"customer": "table.parquet"}, "activity": {"login": "logins.parquet"}}
    ours = streamed("features", sources.pop("records.parquet"), sources, 100, **settings)
    assert differences(ours, engines_examples(**settings)) == {}


def test_a_late_record_is_taken_as_the_engine_takes_it():
    rows = without(payments(300), "known")
    rows.insert(150, rows.pop(100))
    ours = streamed("run", table_of(rows), **BASE, pass_="payee.*").set_index("id")
    with Engine(**BASE, pass_="payee.*") as engine:
        for theirs in engine.process_many(rows):
            for name in ("score", "payee.count_1h", "payee.gap", "payee.share_1d"):
                if theirs.get(name) is not None:
                    assert ours.loc[theirs["id"], name] == pytest.approx(theirs[name], 1e-4)


def test_run_equals_the_engine_and_leaves_its_state_though_a_batch_runs_twice():
    records, labels = with_late_labels(450)
    records = [row | {"kind": "ab"[row["id"] % 2]} for row in records]
    limits = [{"payee": n, "limit": n % 4} for n in range(20)]
    sources = written(records=records, labels=labels, limits=limits)
    settings = LATE | {"table": {"payee": "limits.parquet"}, "model": "auto"}
    places = {"labels": "labels.parquet", "state": "ours.db", "publish": "model.snapshot"}
    ours = streamed("run", sources.pop("records.parquet"), sources, **places, **settings)
    with Engine(state="theirs.db", **settings) as engine:
        engine.run("records.parquet", labels="labels.parquet", output="theirs.parquet")
    theirs = pd.read_parquet("theirs.parquet")
    pair = (each[["id", "score", "model_version"]].drop_duplicates("id") for each in (ours, theirs))
    assert differences(*pair) == {}
    ours, theirs = (storage.read(f"{name}.db")["run"] for name in ("ours", "theirs"))
    assert ours["counts"] == theirs["counts"]
    assert ours["labels"]["sizes"] == theirs["labels"]["sizes"]

    asked = records[-1] | {"id": 1000, "time": records[-1]["time"] + 1}
    answers = []
    for state in ("theirs.db", "model.snapshot", "ours.db"):
        with Engine(state=state, read_only=True) as scorer:
            answer = scorer.predict(asked, True)
        answers.append(answer["features"] | {"score": answer["score"]})
    assert answers[1] == answers[2] == pytest.approx(answers[0], abs=1e-5)


def test_the_first_batch_may_run_twice_and_no_other_state_is_replaced():
    rows = table_of(without(payments(90), "known"))
    batch = stream("run", rows, **BASE, state="state.db", publish="model.snapshot")
    for checkpoint in ({"query": "q"}, {"query": "q"}):
        batch(checkpoint, rows[:30])
    with pytest.raises(StateError, match="not as this stream left it"):
        batch({}, rows[:30])
    with pytest.raises(StateError, match=r"with other spark\.sql\.shuffle\.partitions"):
        stream("run", rows, buckets=2, **BASE)(copy.deepcopy(checkpoint), rows[30:])
    with Engine(state="state.db") as engine:
        assert engine.process(rows.to_pylist()[30])["model_version"] == 30
    with pytest.raises(StateError, match="not as this stream left it"):
        batch(checkpoint, rows[30:])
    with pytest.raises(StateError, match="not as this stream left it"):
        stream("run", rows, **BASE, state="state.db")


def test_labels_alone_move_the_clock_once_a_record_has_come():
    rows = payments(60)
    records = table_of(without(rows, "label", "known"))
    labels = {"labels": table_of(without(rows, "payer", "payee", "amount", "time"))}
    batch = stream("features", records, labels, labels="labels", **BASE, label_time="known")
    first, rest = ({"labels": labels["labels"][part]} for part in (slice(30), slice(30, 60)))
    checkpoint = {}
    assert len(batch(checkpoint, records[:0], first)) == 0
    early = batch(checkpoint, records)
    assert 0 < len(early) <= 30
    made = pa.concat_tables([early, batch(checkpoint, records[:0], rest)]).to_pylist()
    assert {int(row["id"]): row["label_time"].timestamp() for row in made} == {
        row["id"]: row["known"] for row in rows
    }


@pytest.mark.parametrize("call", ["features", "run"])
def test_a_bad_record_is_one_dead_letter(call):
    rows = [row | {"amount": float(row["amount"])} for row in without(payments(90), "known")]
    rows[10]["time"], rows[40]["amount"], rows[70]["time"] = None, 1e200, START * 2
    assert len(streamed(call, table_of(rows), size=30, **BASE, dead_letter="bad.jsonl")) == 87
    with open("bad.jsonl") as file:
        reasons = [json.loads(line)["reason"] for line in file]
    for reason, word in zip(reasons, ("'time' is missing", "'amount'", "ahead"), strict=True):
        assert word in reason


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"transform": dict}, "no transform"), ({"keep": 2}, "no keep"), ({}, "column 'raw' is not")],
)
def test_what_a_stream_cannot_honour_is_refused(settings, message):
    rows = table_of([row | {"raw": b""} for row in payments(3)])
    with pytest.raises(SettingError, match=message):
        stream("run", rows, **BASE, state="state.db", **settings)
    assert os.listdir() == []

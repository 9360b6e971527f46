"""The passes of a backfill against the single engine, with lists in the place of a cluster."""

import json
import math
import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from river import naive_bayes
from support.commands import inspect
from support.context import made_up
from support.spark_stand_in import (
    backfill,
    differences,
    payments,
    shuffled,
    table_of,
    without,
    written,
)

from streamnb import Engine
from streamnb.errors import RunError, SettingError
from streamnb.runtime.partitioned import job, survey, tasks

BASE = {"id": "id", "time": "time", "entity": ["payer", "payee"], "positive": "1"}


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(survey, "_SLICE_ROWS", (50, 50))


def assert_features_equal(sources, labels=None, **settings):
    with Engine(**settings) as engine:
        engine.run("records.parquet", labels=labels, examples="examples.parquet")
    mixed = {path: shuffled(table) for path, table in sources.items()}
    ours = backfill("features", mixed["records.parquet"], mixed, labels=labels, **settings)
    ours = ours.to_pandas().dropna(subset="label")
    assert len(ours) > 100
    assert differences(ours, pd.read_parquet("examples.parquet")) == {}


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (2, {}),
        (2, {"label_delay": "2h", "distinct": "payer:payee"}),
        (2, {"label_time": "known", "entity": ["payer,payee", "payer+payee"]}),
        (4, {"label_time": "known", "positive": None, "withdraw_label": "3"}),
        (11, {"label_delay": "1h"}),
    ],
)
def test_features_equal_the_engines(classes, settings):
    rows = payments(600, classes)
    rows = rows if "label_time" in settings else without(rows, "known")
    assert_features_equal(written(records=rows), **BASE | settings)


def test_labels_in_a_second_table_with_a_default_and_repeats():
    rows = payments(600)
    labels = [{"id": r["id"], "label": 1, "known": r["known"]} for r in rows if r["label"]]
    records = without(rows, "label", "known")
    records.insert(301, records[300])
    sources = written(records=records, labels=sorted(labels, key=lambda row: row["known"]))
    settings = {"label_time": "known", "default_label": "0", "label_wait": "95m"}
    assert_features_equal(sources, "labels.parquet", **BASE | settings)


def test_labels_without_times_come_after_the_delay():
    rows = payments(300)
    sources = written(
        records=without(rows, "label", "known"),
        labels=[{"id": row["id"], "label": row["label"]} for row in rows],
    )
    assert_features_equal(sources, "labels.parquet", **BASE, label_delay="2h")


def test_tables_and_activity_and_a_column_as_an_entity():
    records, table, logins = made_up(1)
    table = list({(row["time"], row["customer"]): row for row in table}.values())
    assert_features_equal(
        written(records=records, table=table, logins=logins),
        **{"id": "id", "time": "time", "label_delay": "3h", "distinct": "customer:card"},
        entity=["customer", "customer.tier"],
        table={"customer": "table.parquet"},
        activity={"login": "logins.parquet"},
    )


def scores(rows, **settings):
    found = backfill("run", shuffled(table_of(rows)), **BASE, label_time="known", **settings)
    assert found["error"].null_count == len(found)
    return found.to_pandas().astype({"id": int}).sort_values("id")["score"].to_numpy()


def test_a_small_table_is_scored_as_by_the_engine():
    rows = payments(600)
    with Engine(**BASE, label_time="known", model="auto") as engine:
        expected = np.array([engine.process(row)["score"] for row in rows], float)
    assert scores(rows, model="auto") == pytest.approx(expected, abs=1e-4, nan_ok=True)


def test_a_sample_keeps_the_rate_and_no_score_knows_its_future(monkeypatch):
    monkeypatch.setattr(job, "PLENTY", 300)
    monkeypatch.setattr(survey, "_SLICE_ROWS", (500, 500))
    rows = payments(4500)
    found, labels = scores(rows, model="auto"), np.array([row["label"] for row in rows])
    assert found[2000:].mean() == pytest.approx(labels[2000:].mean(), rel=0.2)
    assert found[2000:][labels[2000:] == 1].mean() > 3 * found[2000:][labels[2000:] == 0].mean()
    changed = rows[:3000] + [row | {"label": 1 - row["label"]} for row in rows[3000:]]
    again = scores(changed, model="auto")
    assert again[:3000] == pytest.approx(found[:3000], abs=1e-9, nan_ok=True)
    assert again[4000:].mean() > 2 * found[4000:].mean()


@pytest.mark.parametrize("plenty", [50, 10_000])
def test_a_run_goes_on_from_the_state_with_exact_history(monkeypatch, plenty):
    monkeypatch.setattr(job, "PLENTY", plenty)
    rows = payments(900)
    records, end = without(rows, "label", "known"), rows[599]["time"]
    labels = [{"id": r["id"], "label": 1, "known": r["known"]} for r in rows if r["label"]]
    labels.sort(key=lambda row: row["known"])
    sources = written(
        past=records[:600],
        told=[row for row in labels if row["known"] <= end],
        rest=records[600:],
        later=[row for row in labels if row["known"] > end],
        limits=[{"payee": n, "limit": n % 4} for n in range(20)],
    )
    settings = BASE | {"label_time": "known", "default_label": "0", "label_wait": "3h"}
    settings |= {"distinct": "payer:payee", "table": {"payee": "limits.parquet"}}
    past = shuffled(sources["past.parquet"])
    backfill("run", past, sources, state="ours.db", labels="told.parquet", **settings)
    with Engine(state="theirs.db", **settings) as engine:
        engine.run("past.parquet", labels="told.parquet")
    for name in ("ours", "theirs"):
        with Engine(state=f"{name}.db") as engine:
            engine.run("rest.parquet", labels="later.parquet", examples=f"{name}.parquet")
    ours, theirs = (pd.read_parquet(f"{name}.parquet") for name in ("ours", "theirs"))
    ours, theirs = (each[each["id"].astype(int) >= 590] for each in (ours, theirs))
    assert len(ours) > 200
    both = ours["id"][ours["id"].isin(theirs["id"])]
    assert differences(*(each[each["id"].isin(both)] for each in (ours, theirs))) == {}
    assert set(map(str, range(590, 800))) <= set(both)
    ours, theirs = (inspect(f"{name}.db")["counts"] for name in ("ours", "theirs"))
    for name in ("records", "scored", "defaulted"):
        assert ours[name] == theirs[name]
    with pytest.raises(SettingError, match="has taken records already"):
        backfill("run", past, sources, state="ours.db", labels="told.parquet", **settings)


@pytest.mark.parametrize("call", ["features", "run"])
def test_a_bad_record_is_a_dead_letter_and_leaves_no_trace(call):
    rows = [row | {"amount": str(row["amount"])} for row in payments(600)]
    bad = {400: {"amount": "much"}, 410: {"time": None}, 420: {"amount": "1e200"}}
    spoiled = [row | bad.get(row["id"], {}) for row in rows]
    settings = BASE | {"label_time": "known"}
    ours = backfill(call, table_of(spoiled), dead_letter="bad.jsonl", **settings)
    clean = backfill(call, table_of([row for row in rows if row["id"] not in bad]), **settings)
    columns = [name for name in ours.column_names if name != "probabilities"]
    assert differences(*(table.select(columns).to_pandas() for table in (ours, clean))) == {}
    with open("bad.jsonl") as file:
        reasons = " ".join(json.loads(line)["reason"] for line in file)
    for word in ("much", "'time' is missing", "1e"):
        assert reasons.count(word) >= 1


def test_a_scorer_follows_what_is_published_of_records_without_ids(monkeypatch):
    monkeypatch.setattr(job, "PLENTY", 200)
    rows = without(payments(600), "id", "known")
    settings = BASE | {"id": None, "label_delay": "1h", "decide": "block=0.3"}
    found = backfill("run", table_of(rows), publish="model.snapshot", **settings).to_pandas()
    assert len(found) == 600
    assert (found["decision"] == "block").equals(found["score"] >= 0.3)
    with Engine(state="model.snapshot", read_only=True) as scorer:
        small, large = (scorer.predict(rows[-1] | {"amount": n}, True) for n in (10, 95))
    assert large["score"] > 2 * small["score"]
    assert not large["features"]["payee.new"]


def test_fields_are_passed_and_scores_explained_on_the_driver_and_off_it(monkeypatch):
    monkeypatch.setattr(job, "PLENTY", 200)
    rows = [row | {"note": str(row["id"])} for row in payments(400)]
    settings = BASE | {"label_time": "known", "ignore": "note", "explain": 2}
    settings |= {"pass_": ["payer", "note", "amount", "payee.count_*", "payee.new"]}
    found = backfill("run", shuffled(table_of(rows)), **settings).to_pylist()
    with Engine(**settings) as engine:
        expected = engine.process_many(rows)
    for ours, theirs in zip(sorted(found, key=lambda row: int(row["id"])), expected, strict=True):
        for name in ("payer", "note", "amount", "payee.count_1h", "payee.count_7d", "payee.new"):
            assert (type(ours[name]), ours[name]) == (type(theirs[name]), theirs[name])
        why = json.loads(ours["explanation"])
        assert len(why["features"]) == len(theirs["explanation"]["features"])
        assert why["reasons"].keys() == why["features"].keys() - {"amount"}
        if 50 < int(ours["id"]) < 200:
            assert why["features"] == pytest.approx(theirs["explanation"]["features"], 1e-3)


def test_a_backfill_that_fails_can_be_run_again():
    rows = payments(30)
    with pytest.raises(RunError, match="no record"):
        scores([row | {"time": math.nan} for row in rows], state="state.db")
    assert len(scores(rows, state="state.db")) == inspect("state.db")["counts"]["records"] == 30


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"per": "payee"}, "no per"),
        ({"relabel": True}, "no relabel"),
        ({"flag_rate": 0.01}, "no flag_rate"),
        ({"decide": "block=1%"}, "no share"),
        ({"listen": "127.0.0.1:0"}, "no listen"),
        ({"model": naive_bayes.GaussianNB()}, "River"),
        ({"time": None}, "no order"),
        ({"entity": "shop"}, "no column 'shop'"),
        ({"table": {"payee": "side"}}, "table 'payee' has no column 'payee'"),
        ({"labels": "side"}, "labels have no column 'id'"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_any_work(monkeypatch, settings, message):
    monkeypatch.delattr(tasks, "read")
    with pytest.raises(SettingError, match=message):
        backfill("run", table_of(payments(3)), {"side": pa.table({"x": [1]})}, **BASE | settings)
    assert os.listdir() == []

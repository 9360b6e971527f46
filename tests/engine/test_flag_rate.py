"""--flag-rate."""

import csv
import random
from pathlib import Path

import numpy as np
import pytest
from support.commands import read_lines, write_lines
from support.data import full_only, shared
from support.records import made_up

import streamnb

SETTINGS = {"positive": "c", "flag_rate": 0.05}


def share_flagged(predictions):
    return np.mean([prediction["prediction"] == "c" for prediction in predictions])


def test_the_share_holds_while_the_scores_drift_and_the_top_ones_are_flagged():
    records = [r | {"x": r["x"] + i / 4000} for i, r in enumerate(made_up(12_000))]
    with streamnb.Engine(**SETTINGS) as engine:
        made = engine.process_many(records)
    for start in range(2000, 12_000, 2000):
        assert share_flagged(made[start : start + 2000]) == pytest.approx(0.05, rel=0.2)
    for prediction in made[100:]:
        assert (prediction["prediction"] == "c") == (prediction["score"] >= prediction["threshold"])
    flagged = [r["label"] for r, p in zip(records, made, strict=True) if p["prediction"] == "c"]
    assert flagged.count("c") > 0.85 * len(flagged)


@pytest.mark.parametrize("certain", [False, True])
def test_it_holds_where_scores_are_tied(certain):
    chance = random.Random(0)
    labels = chance.choices("ac", k=12_000)
    records = [{"x": y if certain else chance.choice([y, "p"]), "label": y} for y in labels]
    with streamnb.Engine(**SETTINGS, alpha=0) as engine:
        assert share_flagged(engine.process_many(records)[2000:]) == pytest.approx(0.05, rel=0.2)


def test_a_restart_changes_nothing_and_a_scorer_follows_its_own_scores():
    records = made_up(3000)
    with streamnb.Engine(**SETTINGS) as engine:
        expected = engine.process_many(records)
    for part, settings in [(records[:1234], SETTINGS), (records[1234:], {})]:
        with streamnb.Engine(state="s.db", **settings) as engine:
            found = engine.process_many(part)
    assert found == expected[1234:]
    with streamnb.Engine(state="s.db", read_only=True) as engine:
        made = engine.process_many([r | {"x": r["x"] + 1} for r in made_up(8000, 1)])
    assert share_flagged(made[2000:]) == pytest.approx(0.05, rel=0.2)


def test_new_columns_follow_the_old_and_a_resumed_table_keeps_its_header():
    old = ["id", "prediction", "probabilities", "model_version", "source", "explanation"]
    for output, settings, header in [
        ("old.csv", {}, old),
        ("old.csv", SETTINGS, old),
        ("new.csv", {}, [*old, "score", "threshold"]),
    ]:
        with streamnb.Engine(state="s.db", output=output, **settings) as engine:
            engine.run(write_lines("in.jsonl", made_up(50), "a"))
        first, *rows = csv.reader(Path(output).read_text().splitlines())
        assert first == header
        assert {len(row) for row in rows} == {len(header)}


@full_only
def test_each_week_of_cards_after_the_first_month():
    import pyarrow.parquet as pq

    path = shared("events/cards.parquet")
    settings = {"id": "id", "time": "time", "label_delay": "7d", "positive": "1", "model": "auto"}
    with streamnb.Engine(entity=["customer", "terminal"], flag_rate=0.005, **settings) as engine:
        engine.run(path, output="out.jsonl")
    times = pq.read_table(path)["time"].to_numpy()
    weeks = (times - np.datetime64("2018-05-01")) // np.timedelta64(7, "D")
    flagged = np.array([prediction["prediction"] == "1" for prediction in read_lines("out.jsonl")])
    for week in range(weeks.max() + 1):
        assert 0.004 <= flagged[weeks == week].mean() <= 0.006

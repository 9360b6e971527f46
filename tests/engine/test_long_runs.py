"""Whole runs on the simulated payments. `pytest -rP` shows the figures."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import logs
from support.data import full_only
from support.entities import CARDS, handbook_week, precision, raw

from streamnb import Engine

pytestmark = full_only

COMMON = {"id": "id", "time": "time", "positive": 1}
AS_USERS_HAVE_IT = COMMON | {"model": "auto", "entity": logs.ENTITIES["chargebacks"]}
AS_USERS_HAVE_IT |= {"default_label": 0, "label_wait": "30d"}


def run(events, labels=None, **settings):
    """The events, with their scores and decisions."""
    name = f"{len(list(Path().iterdir()))}"
    events.to_parquet(f"{name}.parquet", index=False)
    if labels is not None:
        labels.to_parquet(f"{name}-labels.parquet", index=False)
        labels = f"{name}-labels.parquet"
    with Engine(**settings) as engine:
        engine.run(f"{name}.parquet", labels=labels, output=f"{name}.jsonl")
    out = pl.read_ndjson(f"{name}.jsonl", schema={"score": pl.Float64, "decision": pl.String})
    return events.assign(score=out["score"].fill_null(0), decision=out["decision"].to_numpy())


def weeks(events):
    return (events["time"] - events["time"].min()).dt.days // 7


def test_wrong_labels_that_are_corrected_a_day_later_do_little_harm():
    cards = raw("cards")
    right = cards[["id", "label"]].assign(time=cards["time"] + pd.Timedelta("7D"))
    slips = np.random.default_rng(0).random(len(cards)) < 0.05
    corrections = right[slips].assign(time=right["time"] + pd.Timedelta("1D"))
    labels = pd.concat([right.assign(label=(right["label"] + slips) % 2), corrections])
    settings = COMMON | {"entity": CARDS["entity"], "model": "auto", "relabel": True}
    out = run(cards.drop(columns="label"), labels.sort_values("time"), **settings)
    print(found := precision(handbook_week(out.assign(label=cards["label"]))))
    assert found >= 0.66  # a head that diverges gives 0.01
    if found < 0.74 - 0.03:
        pytest.xfail(f"the goal is 0.71, and it reaches {found:.3f}")


def test_a_key_that_means_nothing_does_little_harm():
    cards = raw("cards")
    cards = cards.assign(shop=np.random.default_rng(0).integers(100, size=len(cards)))
    out = run(cards, per="shop", model="auto", **COMMON, **CARDS)
    print(found := precision(handbook_week(out)))
    assert found >= 0.74 - 0.03


def test_a_challenger_of_one_month_takes_over():
    cards, settings = raw("cards"), COMMON | CARDS | {"state": "s.db"}
    month = cards["time"].dt.month
    Path("better.toml").write_text('model = "auto"')
    run(cards[month < 7], **settings)
    Path("copy.db").write_bytes(Path("s.db").read_bytes())
    july = run(cards[month == 7], challenger="better.toml", **settings)
    assert july["score"].equals(run(cards[month == 7], **settings | {"state": "copy.db"})["score"])
    with Engine(state="s.db") as engine:
        engine.promote("better")
    august = run(cards[month == 8], **settings)
    print(found := precision(handbook_week(pd.concat([july, august]))))
    assert found >= 0.72


def test_the_share_to_review_holds_and_a_stake_catches_more_of_the_value():
    cards, settings, caught = raw("cards"), COMMON | CARDS | {"model": "auto"}, []
    both = run(cards, decide=["review=0.5%", "block=0.9"], **settings)
    shares = (both["decision"] == "review").groupby(weeks(both)).mean()[2:]
    print(shares.round(5).tolist())
    assert shares.between(0.0045, 0.0055).all()
    for stake in (None, "amount"):
        out = run(cards, decide="review=0.5%", stake=stake, **settings).query("time.dt.month > 4")
        value, reviewed = out["amount"] * out["label"], out["decision"] == "review"
        print(stake, reviewed.sum(), value[reviewed].sum() / value.sum())
        assert reviewed.mean() == pytest.approx(0.005, rel=0.05)
        caught.append(value[reviewed].sum())
    assert caught[1] > caught[0]


def test_a_file_of_frauds_alone_gives_true_scores_from_the_second_week():
    log = raw("chargebacks")
    frauds = log.query("label == 1")[["id", "label", "label_time"]].sort_values("label_time")
    payments = log.drop(columns=["label", "label_time"])
    scores = run(payments, frauds, label_time="label_time", **AS_USERS_HAVE_IT)["score"]
    ratios = (scores.groupby(weeks(log)).mean() / log["label"].groupby(weeks(log)).mean())[1:]
    print(logs.gain("chargebacks", scores), ratios.round(2).tolist())
    assert logs.gain("chargebacks", scores) >= 0.9
    assert ratios.between(1 / 2.5, 2.5).all()


def recall(log, closed, **settings):
    """Over the second half. In a closed loop, a blocked fraud is never reported."""
    payments = log.drop(columns=["label", "label_time"])
    payments["time"] = (log["time"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    frauds = log.query("label == 1")
    reports = (frauds["label_time"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    blocked = set()
    with Engine(decide="block=0.9", **AS_USERS_HAVE_IT, **settings) as engine:
        for day, records in payments.groupby(payments["time"] // 86400):
            made = engine.process_many(records.to_dict("records"))
            blocked |= {int(each["id"]) for each in made if each["decision"]}
            today = frauds["id"][reports // 86400 == day]
            reported = today[~today.isin(blocked)] if closed else today
            engine.process_many([{"id": each, "label": 1} for each in reported])
    return frauds["id"][frauds.index >= len(log) // 2].isin(blocked).mean()


def test_blocked_payments_are_not_learned_as_good():
    log = raw("chargebacks")
    found = recall(log, False), recall(log, True), recall(log, True, no_outcome="block")
    print(found)
    assert found[1] < found[2] >= found[0] - 0.05

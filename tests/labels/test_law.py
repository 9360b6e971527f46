"""The law: a score is the probability of the label that the record will end with, however soon or
late each class is reported. All streams here are simulated."""

import random

import numpy as np
import pytest
from support import timed
from support.commands import inspect, read_lines, run, write_lines
from support.data import FULL
from support.timed import START

from streamnb import Engine
from streamnb.runtime import checkpoint, runner

HOUR, DAY = 3600, 86400
RATES = {"old": 0.1, "other": 0.3, "new": 0.2}
SETTINGS = {"id": "id", "time": "t", "positive": "1"}
# From the class, a feature, and a random number about 1.
DELAYS = {
    "nothing": lambda y, lead, noise: DAY * noise,
    "class": lambda y, lead, noise: HOUR * noise if y else 2 * DAY * noise,
    "rare class slow": lambda y, lead, noise: 2 * DAY * noise if y else HOUR * noise,
    "feature": lambda y, lead, noise: lead * DAY / 4,
    "both": lambda y, lead, noise: lead * DAY / 4 * (noise / 3 if y else 1),
    "one stratum": lambda y, lead, noise: 3 * DAY if lead > 6 and not y else HOUR,
    "opposite strata": lambda y, lead, noise: 2 * DAY if (lead > 6) == y else HOUR,
}


def stream(delay, seed, days=16, daily=500):
    """The campaign `new` begins halfway."""
    rng, records = random.Random(seed), []
    for index in range(days * daily):
        t, lead = START + index * DAY / daily, rng.randint(1, 12)
        campaign = rng.choice(list(RATES)[: 2 + (2 * index >= days * daily)])
        y = rng.random() < RATES[campaign]
        known = t + delay(y, lead, rng.uniform(0.2, 1.8))
        records.append(
            {
                "id": index,
                "t": t,
                "campaign": campaign,
                "lead": lead,
                "label": int(y),
                "known": known,
            }
        )
    return records


def apart(records, labels=(0, 1)):
    events = [{k: v for k, v in r.items() if k not in ("label", "known")} for r in records]
    late = [
        {"id": r["id"], "t": r["known"], "label": r["label"]}
        for r in records
        if r["label"] in labels
    ]
    return sorted(events + late, key=lambda record: record["t"])


def scored(records, **settings):
    with Engine(**SETTINGS | settings) as engine:
        return [p for p in engine.process_many(records) if p]


def daily_means(records, made, campaign):
    """By day, for the days on which most of its records have a score."""
    days = {}
    for record, p in zip(records, made, strict=True):
        if record["campaign"] == campaign:
            days.setdefault(int((record["t"] - START) // DAY), []).append(p["score"])
    return {
        day: np.mean([s for s in scores if s is not None])
        for day, scores in days.items()
        if scores.count(None) < len(scores) / 2
    }


@pytest.mark.parametrize("seed", range(5 if FULL else 1))
@pytest.mark.parametrize("model", ["nb", "auto"] if FULL else ["nb"])
@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize("delay", DELAYS)
def test_scores_are_calibrated_whatever_the_delay_depends_on(delay, joined, model, seed):
    records = stream(DELAYS[delay], f"{delay}{seed}")
    made = scored(apart(records) if joined else records, label_time="known", model=model)
    for campaign, rate in RATES.items():
        first = 9 if campaign == "new" else 5  # on its first day it has a handful of labels
        means = [mean for day, mean in daily_means(records, made, campaign).items() if day >= first]
        assert len(means) >= 7
        assert np.mean(means) == pytest.approx(rate, rel=0.25)
        assert max(means) < 1.7 * rate


def test_a_blend_is_calibrated_though_its_first_votes_were_wild():
    test_scores_are_calibrated_whatever_the_delay_depends_on("rare class slow", False, "auto", 0)


@pytest.mark.parametrize("delay", ["nothing", "feature"])
def test_where_the_class_does_not_matter_labels_are_learned_at_once(delay):
    records = stream(DELAYS[delay], 0)
    known, made = np.sort([r["known"] for r in records]), scored(records, label_time="known")
    assert [p["model_version"] for p in made[2000:]] == [
        known.searchsorted(r["t"]) for r in records[2000:]
    ]


def conversions(seed):
    rng, records = random.Random(seed), []
    for index in range(30 * 600):
        t, y = START + index * DAY / 600, rng.random() < 0.1
        campaign = rng.choice(["first", "second"]) if t >= START + 21 * DAY else "first"
        records.append(
            {
                "id": index,
                "t": t,
                "campaign": campaign,
                "label": int(y),
                "known": t + rng.expovariate(1 / (3 * HOUR)),
            }
        )
    return records


@pytest.mark.parametrize("seed", range(5 if FULL else 1))
def test_with_a_default_label_a_campaign_is_scored_rightly_from_its_third_day(seed):
    records = conversions(seed)
    made = scored(apart(records, [1]), default_label="0", label_wait="7d")
    assert all(0.05 < p["score"] < 0.2 for p in made[400 : 21 * 600])  # from the 16th hour
    for record, p in zip(records, made, strict=True):
        if record["t"] >= START + (2 if record["campaign"] == "first" else 23) * DAY:
            assert 0.05 < p["score"] < 0.2


def test_guesses_leave_the_counts_exact_once_the_waits_have_ended():
    records = stream(lambda y, lead, noise: DAY * noise**3, 0, days=8)
    with Engine(**SETTINGS, default_label="0", label_wait="7d") as engine:
        engine.process_many(apart(records, [1]))
        assert engine.model._events > len(records) / 2
    ones = sum(r["label"] for r in records)
    assert engine.model._describe()["classes"] == {"0": len(records) - ones, "1": ones}


def test_a_model_that_has_only_bad_news_says_nothing():
    records = stream(lambda y, lead, noise: HOUR if y else 30 * DAY, 0, days=3)
    made = scored(records, label_time="known")
    assert all(
        (p["prediction"], p["score"], p["probabilities"]) == (None, None, {}) for p in made[100:]
    )


@pytest.mark.parametrize("way", ["dated", "default", "due"])
def test_batches_and_restarts_change_nothing(way, monkeypatch):
    records = stream(DELAYS["both"], 1, days=8, daily=150)
    settings = SETTINGS | {"label_time": "known", "entity": "campaign"}
    if way == "default":
        records, settings = (
            apart(records, [1]),
            settings | {"default_label": "0", "label_wait": "3d"},
        )
    if way == "due":
        records = [r | {"due": r["t"] + r["lead"] * DAY / 4} for r in records]
        settings["label_due"] = "due"
    expected = timed.said(scored(records, **settings))
    monkeypatch.setattr(runner, "_TURN_RECORDS", 20)
    monkeypatch.setattr(checkpoint, "CHECKPOINT_SECONDS", 0.05)
    path = write_lines("in.jsonl", records)
    assert timed.with_restarts(
        random.Random(way), [path], state="s.db", output="out.jsonl", **settings
    )
    assert timed.said(read_lines("out.jsonl")) == expected
    assert inspect("s.db")["labels"]["holding"]


def test_the_figures_obey_the_law_and_say_how_labels_come():
    records = stream(lambda y, lead, noise: HOUR if y else 4 * DAY, 0, days=10)
    flags = "--id=id", "--time=t", "--label-time=known", "--positive=1", "--state=s.db"
    log = run("run", write_lines("in.jsonl", records), *flags).stderr
    facts = inspect("s.db")
    confusion = facts["metrics"]["overall"]["confusion"]
    assert sum(confusion["1"].values()) / facts["metrics"]["overall"]["weight"] == pytest.approx(
        0.2, abs=0.04
    )
    come = sum(r["known"] < records[-1]["t"] for r in records)
    assert facts["labels"]["labelled_share"] == pytest.approx(come / len(records), abs=0.001)
    medians = {label: delay["median"] for label, delay in facts["labels"]["delays"].items()}
    assert medians == pytest.approx({"0": 4 * DAY, "1": HOUR})
    assert "of the records have a label: '0' after 4 days" in log


def test_the_stragglers_at_the_end_of_a_file_do_not_lengthen_the_reported_delay():
    rng = random.Random(0)
    times = [START + index * 60 for index in range(6000)]
    records = [{"t": t, "x": 1, "label": 0, "known": t + rng.uniform(2, 6) * DAY} for t in times]
    with Engine(time="t", label_time="known") as engine:
        delays = engine.run(write_lines("in.jsonl", records))["labels"]["delays"]
    assert delays["0"]["median"] == pytest.approx(4 * DAY, rel=0.05)


def test_the_first_good_news_does_not_let_the_bad_news_through():
    rng, records = random.Random(0), []
    for index in range(12_000):
        t, y = START + index * 300, rng.random() < 0.03
        late = rng.expovariate(1 / DAY) if y else 30 * DAY
        records.append({"id": index, "t": t, "x": rng.random(), "label": int(y), "known": t + late})
    with Engine(label_time="known", **SETTINGS) as engine:
        made = engine.process_many(records)
    assert 0.01 < np.mean([p["score"] for p in made[31 * 288 : 33 * 288]]) < 0.06

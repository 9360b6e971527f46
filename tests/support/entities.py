"""Raw events about entities, and how well a run ranks them while their labels are unknown."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

import streamnb

from .data import shared

CARDS = {"label_delay": "7d", "entity": ["customer", "terminal"]}
FLIGHTS = {"label_time": "label_time", "entity": ["origin", "dest", "carrier", "tailnum"]}


def scored(events, **settings):
    """The frame, with the probability that each record was given of the label 1."""
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.parquet"), Path(folder, "out.jsonl")
        events.to_parquet(source, index=False)
        with streamnb.Engine(id="id", time="time", positive=1, **settings) as engine:
            engine.run(str(source), output=str(output))
        with output.open() as lines:
            scores = [json.loads(line)["probabilities"].get("1", 0) for line in lines]
    return events.assign(score=scores)


def raw(name):
    return pd.read_parquet(shared(f"events/{name}.parquet"))


def handbook_week(cards, first="2018-08-08"):
    """A week's records, less those of customers who are known by then to be compromised."""
    day = (cards["time"].dt.floor("D") - pd.Timestamp(first, tz="UTC")).dt.days
    frauds = day[(cards["label"] == 1) & (day >= -14)]
    known = cards["customer"].map(frauds.groupby(cards["customer"]).min() + 8)
    return cards[day.between(0, 6) & ~(known <= day)]


def precision(records):
    return average_precision_score(records["label"], records["score"])


def area(records, start):
    late = records[records["time"] >= pd.Timestamp(start, tz="UTC")]
    return roc_auc_score(late["label"], late["score"])


def returning_users(seed, users=2000, size=40_000):
    """Simulated, 2020 to 2023. Users come in short visits months apart, and have fixed tastes."""
    random = np.random.default_rng(seed)
    activity, visits = random.lognormal(size=users), size // 3
    visit = random.integers(visits, size=size)
    user = random.choice(users, visits, p=activity / activity.sum())[visit]
    seconds = random.uniform(0, 4 * 365 * 86400, visits)[visit] + random.exponential(900, size)
    channel, price = random.integers(4, size=size), random.lognormal(size=size)
    odds = random.normal(-1, 0.9, users)[user] + 0.25 * channel - 0.4 * np.log(price)
    events = {
        "id": np.arange(size),
        "time": pd.Timestamp("2020", tz="UTC") + pd.to_timedelta(seconds.astype(int), "s"),
        "user": user,
        "channel": np.array(list("abcd"))[channel],
        "price": price,
        "label": (random.logistic(size=size) < odds).astype(int),
    }
    return pd.DataFrame(events).sort_values("time")

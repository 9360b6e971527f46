"""µs for each record of cards (simulated), with history and late labels, start-up included."""

import tempfile
from collections import deque
from datetime import timedelta

import pandas as pd
from river import compose, feature_extraction, forest, naive_bayes, stats
from support import released
from support.data import shared

from .timing import STREAMNB, cpu_seconds, race, usage

FLAGS = ["--id", "id", "--time", "time", "--label-delay", "7d", "--positive", "1"]
FLAGS += ["--entity", "customer", "--entity", "terminal"]
PEERS_COUNT = 5000


def ours(model, count, command=STREAMNB):
    def measure():
        with tempfile.TemporaryDirectory() as folder:
            ends = [shared("events/cards.parquet"), "--state", "s.db", "--output", "out.jsonl"]
            used = usage(*command, "run", *ends, *FLAGS, "--model", model, cwd=folder)
        assert f"{count:,} scored" in used.log, used.log
        return used.cpu_seconds * 1e6 / count, used.seconds * 1e6 / count

    return measure


def rivers(model, frame):
    """Seven statistics, in memory. Labels are an hour late, so that most of so few are learned."""
    rows = frame[:PEERS_COUNT].to_dict("records")

    def replay():
        features = compose.TransformerUnion(compose.Select("amount"))
        for by in ("customer", "terminal"):
            features += feature_extraction.Agg("amount", by, stats.Count())
            features += feature_extraction.Agg("amount", by, stats.EWMean(0.1))
            features += feature_extraction.TargetAgg(by, stats.EWMean(0.1))
        pipeline, held = features | model(), deque()
        for row in rows:
            while held and held[0]["time"] + timedelta(hours=1) < row["time"]:
                pipeline.learn_one(held[0], held.popleft()["label"])
            pipeline.predict_proba_one(row)
            held.append(row)

    return lambda: (cpu_seconds(replay) * 1e6 / len(rows), None)


def tables():
    frame = pd.read_parquet(shared("events/cards.parquet"))
    former = [released.python(2), "-m", "streamnb"]
    found = race(
        {
            "--model auto": ours("auto", len(frame)),
            "--model nb": ours("nb", len(frame)),
            "River's Agg and TargetAgg, then ARFClassifier": rivers(forest.ARFClassifier, frame),
            "River's Agg and TargetAgg, then GaussianNB": rivers(naive_bayes.GaussianNB, frame),
            "0.2, --model auto": ours("auto", len(frame), former),
        },
        rounds=2,
    )
    first = found["--model auto"][0]
    yield [
        {"run": name, "CPU": cpu, "wall": wall, "times the first's CPU": cpu / first}
        for name, (cpu, wall) in found.items()
    ]

"""µs for each record of cards (simulated), with history and late labels, start-up included."""

import tempfile
from collections import deque
from datetime import timedelta
from pathlib import Path

import polars as pl
from river import compose, feature_extraction, forest, naive_bayes, stats
from support import released
from support.data import shared
from support.entities import handbook_week, precision, raw

from .files import UNWATCHED
from .timing import STREAMNB, cpu_seconds, race, usage

FLAGS = ["--id", "id", "--time", "time", "--label-delay", "7d", "--positive", "1"]
FLAGS += ["--entity", "customer", "--entity", "terminal"]
PEERS_COUNT = 5000


def average_precision(cards, scores):
    return precision(handbook_week(cards.assign(score=scores)))


def ours(cards, *flags, command=STREAMNB):
    """A contender that reports CPU and wall µs, and the average precision on the test week."""

    def measure():
        with tempfile.TemporaryDirectory() as folder:
            ends = [shared("events/cards.parquet"), "--state", "s.db", "--output", "out.jsonl"]
            used = usage(*command, "run", *ends, *FLAGS, *flags, cwd=folder)
            out = pl.read_ndjson(Path(folder, "out.jsonl"), schema={"score": pl.Float64})
        quality = average_precision(cards, out["score"].fill_null(0).to_numpy())
        return used.cpu_seconds * 1e6 / len(cards), used.seconds * 1e6 / len(cards), quality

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

    return lambda: (cpu_seconds(replay) * 1e6 / len(rows), None, None)


def rows_of(found):
    first_cpu, first_wall, _ = next(iter(found.values()))
    return [
        {"run": name, "CPU": cpu, "wall": wall, "average precision": quality}
        | {"times the first's CPU": cpu / first_cpu, "and its wall": wall and wall / first_wall}
        for name, (cpu, wall, quality) in found.items()
    ]


def tables():
    cards, former = raw("cards"), [released.python(2), "-m", "streamnb"]
    contenders = {
        "--model auto --threads 1": ours(cards, "--model", "auto", "--threads", 1),
        "0.2, --model auto": ours(cards, "--model", "auto", command=former),
        "--model auto --threads 2": ours(cards, "--model", "auto", "--threads", 2),
        "one thread, unwatched": ours(cards, "--model", "auto", "--threads", 1, command=UNWATCHED),
        "River's Agg and TargetAgg, then ARFClassifier": rivers(forest.ARFClassifier, cards),
        "River's Agg and TargetAgg, then GaussianNB": rivers(naive_bayes.GaussianNB, cards),
    }
    yield rows_of(race(contenders))

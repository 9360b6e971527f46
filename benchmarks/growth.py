"""How µs an event and the model's kB grow when one dimension is made ten times as large."""

import random
import tracemalloc
from functools import partial

from support.data import trained

from streamnb import NaiveBayes

from .timing import cpu_seconds, race, score_then_learn

TIMED = 3000  # events, after the model has learned the rest


def numbers(features=20, classes=5, events=5000):
    draw = random.Random(1)
    rows = [
        ({f"x{i}": draw.gauss(y, 3) for i in range(features)}, y)
        for y in (index % classes for index in range(5000))
    ]
    return rows * (events // 5000)


def messages(vocabulary, in_use):
    draw = random.Random(1)
    words = [f"w{i}" for i in range(vocabulary)]
    every = [words[start : start + 20] for start in range(0, vocabulary, 20)]
    pool = words[:in_use]
    sampled = [draw.choices(pool, k=20) for _ in range(TIMED)]
    return [({"text": " ".join(tokens)}, draw.randrange(2)) for tokens in every + sampled]


def kilobytes(make, events):
    tracemalloc.start()
    model = trained(make(), events)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del model
    return size / 1000


def row(title, make, streams):
    def contender(events):
        def measure():
            model = trained(make(), events[:-TIMED])
            return cpu_seconds(score_then_learn, model, events[-TIMED:]) * 1e6 / TIMED

        return measure

    (small, events), (large, more) = streams.items()
    before, after = race({"small": contender(events), "large": contender(more)}).values()
    sizes = kilobytes(make, events), kilobytes(make, more)
    found = {"what grows": f"{title}, {small:,} to {large:,}", "µs before": before}
    return found | {
        "time, times": after / before,
        "kB before": sizes[0],
        "memory, times": sizes[1] / sizes[0],
    }


def tables():
    rows = []
    for dimension, size in {"features": 100, "classes": 10, "events": 50_000}.items():
        streams = {n: numbers(**{dimension: n}) for n in (size, 10 * size)}
        for kind in ("gaussian", "histogram"):
            rows.append(row(f"{kind}: {dimension}", partial(NaiveBayes, numeric=kind), streams))
    for title, in_use in {"vocabulary": 10_000, "vocabulary and words in use": None}.items():
        streams = {n: messages(n, in_use) for n in (10_000, 100_000)}
        for kind in ("multinomial", "bernoulli", "complement"):
            make = partial(NaiveBayes, features={"text": kind})
            rows.append(row(f"{kind}: {title}", make, streams))
    yield rows

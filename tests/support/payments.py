"""Simulated payments whose risk is known."""

import math
import random

from support.timed import START

SETTINGS = {"id": "id", "time": "t", "positive": "bad"}


def payments(size, seed=0, seconds=60, rate=0.1):
    """The label depends on `z`, and on whether `x` and `y` agree, which counts cannot learn."""
    rng = random.Random(seed)
    records = []
    for index in range(size):
        x, y, z = rng.choice("ab"), rng.choice("ab"), round(rng.gauss(0, 1), 3)
        odds = rate / (1 - rate) * math.exp((2 if x == y else -2) + z - 1)
        record = {"id": index, "t": START + seconds * index, "who": f"u{rng.randrange(20)}"}
        record |= {"x": x, "y": y, "z": z, "amount": round(rng.lognormvariate(3, 1.5), 2)}
        records.append(record | {"label": "bad" if rng.random() < odds / (1 + odds) else "ok"})
    return records


def unlabelled(record):
    return {name: value for name, value in record.items() if name != "label"}

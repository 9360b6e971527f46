"""MB of state for a million entities that are each seen twice (simulated), beside 0.2."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from support import released

from .timing import STREAMNB, usage

ENTITIES = 1_000_000
START = 1_500_000_000
LABELS = {"at once": [], "a week late, with ids": ["--id", "id", "--label-delay", "7d"]}


def payments():
    """Over a year, in a random order."""
    random, size = np.random.default_rng(0), 2 * ENTITIES
    columns = {
        "id": np.arange(size),
        "time": START + np.sort(random.integers(365 * 86400, size=size)),
        "customer": random.permutation(size) // 2,
        "amount": random.lognormal(3, 1, size).round(2),
        "label": (random.random(size) < 0.01).astype(int),
    }
    return pd.DataFrame(columns)


def megabytes(command, source, flags):
    with tempfile.TemporaryDirectory() as folder:
        job = ["--time", "time", "--entity", "customer", "--model", "auto", "--ignore", "id"]
        usage(*command, "run", source, *job, *flags, "--state", "s.db", cwd=folder)
        return Path(folder, "s.db").stat().st_size / 1e6


def tables():
    commands, rows = {"now": STREAMNB, "0.2": [released.python(2), "-m", "streamnb"]}, []
    with tempfile.TemporaryDirectory() as folder:
        payments().to_parquet(source := Path(folder, "payments.parquet"))
        for labels, flags in LABELS.items():
            found = {name: megabytes(command, source, flags) for name, command in commands.items()}
            rows.append({"labels": labels} | found | {"share": found["now"] / found["0.2"]})
    yield rows

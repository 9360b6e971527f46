"""The shared test data, which lives beside the checkout."""

import csv
import gzip
import os
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("STREAMNB_TEST_DATA", ROOT.parent / "shared" / "data"))
TABULAR = ["elec2", "weather", "bank", "adult", "letter"]
FULL = os.environ.get("STREAMNB_TEST_FULL") == "1"
full_only = pytest.mark.skipif(not FULL, reason="too slow for CI: `make test-full` runs it")
# For a heavy test, in place of the `client` fixture. kafka-python takes several times as long.
fast_client = pytest.mark.parametrize(
    "client",
    [
        pytest.param(["--kafka-client", "kafka-python"], id="kafka-python", marks=full_only),
        pytest.param(["--kafka-client", "confluent"], id="confluent"),
    ],
)


def sized(count):
    """The size of a heavy test: all of it under `make test-full`, and otherwise a fifth."""
    return count if FULL else count // 5


def unavailable(reason):
    """Skip a test on a laptop, but never in CI."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def shared(name):
    if not DATA.is_dir():
        unavailable(f"the shared data is not at {DATA}")
    return DATA / name


def typed(cell):
    try:
        return float(cell)
    except ValueError:
        return cell


@cache
def stream(name):
    """A list of (features, label)."""
    with gzip.open(shared(f"streams/{name}.csv.gz"), "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    read = str if name == "sms" else typed
    return [
        ({key: read(cell) for key, cell in row.items() if cell and key != "label"}, row["label"])
        for row in rows
    ]


def accuracy(model, events):
    """In percent, with each event scored before it is learned."""
    right = 0
    for x, y in events:
        right += model.predict_one(x) == y
        model.learn_one(x, y)
    return 100 * right / len(events)


def trained(model, events):
    for event in events:
        model.learn_one(*event)
    return model

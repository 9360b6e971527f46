"""µs of CPU for `Engine.process` and `Engine.predict`, one record at a time, beside 0.2."""

import json
import subprocess
import sys
import tempfile

from support import released
from support.data import shared

from .timing import peer

ROUNDS = 3


def measure(python):
    with tempfile.TemporaryDirectory() as folder:
        command = [*peer("one_at_a_time", python), shared("events/cards.parquet")]
        return json.loads(subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL))


def tables():
    pythons = {"now": sys.executable, "0.2": released.python(2)}
    rounds = [{name: measure(python) for name, python in pythons.items()} for _ in range(ROUNDS)]
    rows = [
        {"call": call} | {name: min(found[name][call] for found in rounds) for name in pythons}
        for call in ("process", "predict")
    ]
    yield [row | {"times as fast": row["0.2"] / row["now"]} for row in rows]

"""Timing contenders side by side, in this process or as commands, and printing what was found."""

import gc
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from support.data import ROOT

RESULTS = ROOT / "build" / "bench"
STREAMNB = [sys.executable, "-m", "streamnb"]


def race(contenders, rounds=3):
    """Call each in turn, several times over, and keep the least that each one reports."""
    results = [{name: measure() for name, measure in contenders.items()} for _ in range(rounds)]
    return {name: min(result[name] for result in results) for name in contenders}


def cpu_seconds(work, *arguments):
    gc.collect()
    gc.freeze()  # or the collector would walk the loaded streams during someone's turn
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def score_then_learn(model, events):
    predict, learn = model.predict_proba_one, model.learn_one
    for x, y in events:
        predict(x)
        learn(x, y)


def per_event(make_model, events):
    """A contender that reports µs of CPU to score and then learn an event."""
    return lambda: cpu_seconds(score_then_learn, make_model(), events) * 1e6 / len(events)


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    log: str


def usage(*command, **options):
    with tempfile.TemporaryFile("w+") as log:
        began = time.monotonic()
        process = subprocess.Popen(list(map(str, command)), stderr=log, **options)
        _, process.returncode, used = os.wait4(process.pid, 0)
        seconds = time.monotonic() - began
        log.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{log.read()}")
        return Usage(seconds, used.ru_utime + used.ru_stime, log.read())


def peer(name, python=sys.executable):
    return [python, Path(__file__).with_name("peers") / f"{name}.py"]


def print_table(rows):
    def cell(value):
        if not isinstance(value, float):
            return "" if value is None else str(value)
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"

    columns = list(dict.fromkeys(name for row in rows for name in row))
    body = [[cell(row.get(name)) for name in columns] for row in rows]
    print()
    for line in [columns, ["---"] * len(columns), *body]:
        print("|", " | ".join(line), "|", flush=True)

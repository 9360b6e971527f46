"""A model for each key: µs a record, memory and checkpoints, beside a dict of River models."""

import json
import os
import pickle
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path

from river.naive_bayes import GaussianNB

from streamnb import Engine

from .timing import cpu_seconds, race

SCALE = float(os.environ.get("STREAMNB_BENCH_SCALE", "1"))
FEATURES = [f"x{i}" for i in range(20)]
MODELS = {"one model": {"ignore": "tenant"}, "--per": {"per": "tenant"}}
MODELS["--per --isolate"] = {"per": "tenant", "isolate": True}


def records(keys, count, shuffled=True):
    """20 numbers and two classes. In order, each key gets one class and then the other."""
    draw = random.Random(1)
    pool = [
        [{name: round(draw.gauss(y, 3), 3) for name in FEATURES} for _ in range(997)]
        for y in (0, 1)
    ]
    for index in range(count):
        key, y = (
            (draw.randrange(keys), draw.randrange(2))
            if shuffled
            else (index % keys, (index % keys + index // keys) % 2)
        )
        yield pool[y][index % 997] | {"tenant": f"t{key}", "label": "ab"[y]}


def river(models, stream):
    for x in stream:
        model, y = models[x.pop("tenant")], x.pop("label")
        model.predict_proba_one(x)
        model.learn_one(x, y)


def speed(folder):
    count, path = int(200_000 * SCALE), folder / "in.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records(1000, count)))
    some = list(records(1000, count // 4))

    def from_a_file(settings):
        with Engine(**settings) as engine:
            engine.run(str(path), output=os.devnull)

    def from_python(settings):
        with Engine(**settings) as engine:
            for record in some:
                engine.process(record)

    def contenders(work, size):
        return {
            name: lambda settings=settings: cpu_seconds(work, settings) * 1e6 / size
            for name, settings in MODELS.items()
        }

    files, calls = race(contenders(from_a_file, count)), race(contenders(from_python, len(some)))
    rows = [
        {
            "1,000 keys": name,
            "µs, file": files[name],
            "times one model": files[name] / files["one model"],
        }
        | {"µs, Python": calls[name]}
        for name in MODELS
    ]
    seconds = cpu_seconds(river, defaultdict(GaussianNB), [dict(record) for record in some])
    return [
        *rows,
        {"1,000 keys": "a dict of River models", "µs, Python": seconds * 1e6 / len(some)},
    ]


def own(file, name):
    return int(Path("/proc/self", file).read_text().split(f"{name}:")[1].split()[0])


def written():
    return own("io", "wchar")


def measure(name, keys, state):
    """In a process of its own. Each key learns two records, then 100 keys learn one more."""
    stream = records(keys, 2 * keys, shuffled=False)
    if name in MODELS:
        engine = Engine(state=state, **MODELS[name])
        while batch := list(islice(stream, 2000)):
            engine.process_many(batch)
        checkpoints = engine._session._checkpoints
        checkpoints.take()
        for statement in ("COMMIT", "PRAGMA wal_checkpoint", "BEGIN"):  # finish the earlier writes
            engine._session._state._database.execute(statement).fetchall()
        before, began = written(), time.perf_counter()
        engine.process_many(list(records(keys, 100)))
        checkpoints.take()
    else:
        river(models := defaultdict(GaussianNB), stream)
        before, began = written(), time.perf_counter()
        river(models, records(keys, 100))
    peak = own("status", "VmHWM") / 1000
    if name not in MODELS:
        Path(state).write_bytes(pickle.dumps(models))
    found = {"peak MB": peak, "file MB": os.path.getsize(state) / 1e6}
    return found | {
        "checkpoint after 100 records, kB": (written() - before) / 1000,
        "ms": (time.perf_counter() - began) * 1000,
    }


def size(folder, name, keys):
    keys, state = int(keys * SCALE), folder / "state"
    command = [sys.executable, "-m", "benchmarks.keys", name, str(keys), str(state)]
    found = json.loads(subprocess.check_output(command))
    for path in folder.glob("state*"):
        path.unlink()
    return {"models": name, "keys": f"{keys:,}"} | found


def tables():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield speed(folder)
        sizes = [("--per", 1000), ("--per", 100_000), ("--per", 1_000_000)]
        sizes += [("--per --isolate", 10_000), ("a dict of River models", 1000)]
        yield [size(folder, *each) for each in sizes]


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], int(sys.argv[2]), sys.argv[3])))

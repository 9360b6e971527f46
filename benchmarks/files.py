"""µs for each record of `streamnb run --state --output`, file to file, start-up included."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from support import released

from . import records
from .timing import STREAMNB, peer, race, usage

COUNT = 1_000_000
PEERS_COUNT = 50_000  # its cost per record is constant, so its time is scaled up
UNWATCHED = [sys.executable, str(Path(__file__).with_name("peers") / "unwatched.py")]


def run(command, source, *flags, count=COUNT):
    """A contender that reports the CPU and wall seconds of a run that learns so many records."""

    def measure():
        with tempfile.TemporaryDirectory() as folder:
            ends = [source, "--output", "out.jsonl", "--state", "state.db"]
            used = usage(*command, "run", *ends, *flags, cwd=folder)
        assert f"{count:,} learned" in used.log, used.log
        return used.cpu_seconds, used.seconds

    return measure


def river(folder):
    some = records.write(folder / "some.jsonl", records.encoded(PEERS_COUNT))
    none = records.write(folder / "none.jsonl", [])

    def measure():
        long, start = (usage(*peer("river_file"), s, folder / "out") for s in (some, none))
        return tuple(start[i] + (long[i] - start[i]) * COUNT / PEERS_COUNT for i in (1, 0))

    return measure


def as_csv(lines):
    for index, record in enumerate(map(json.loads, lines)):
        if not index:
            yield ",".join(record).encode()
        yield ",".join(map(str, record.values())).encode()


def jobs(folder):
    """The source and flags of each."""

    def file(name, lines):
        return records.write(folder / name, lines)

    def timed(labelled, lag=0):
        return records.encoded(
            COUNT, labelled, lambda index: {"id": f"event-{index}", "t": 1.5e9 + index + lag}
        )

    def numbered(labelled):
        return records.encoded(COUNT, labelled, lambda index: {"id": f"event-{index}"})

    def labels(name, lines):
        kept = ("id", "t", "label")
        cut = ({k: v for k, v in json.loads(line).items() if k in kept} for line in lines)
        return ["--id", "id", "--labels", file(name, (json.dumps(r).encode() for r in cut))]

    late = labels("late.jsonl", timed(True, 86400))
    return {
        "--id --labels, a day late": [file("timed.jsonl", timed(False)), *late, "--time", "t"],
        "--id --labels": [file("bare.jsonl", numbered(False)), *labels("y.jsonl", numbered(True))],
        "--id": [file("ids.jsonl", numbered(True)), "--id", "id"],
        "CSV": [file("plain.csv", as_csv(records.encoded(COUNT)))],
        "JSON Lines": [file("plain.jsonl", records.encoded(COUNT))],
    }


def beside_the_release(name, job, count=COUNT):
    contenders = {
        "now": run(STREAMNB, *job, "--threads", 1, count=count),
        "0.2": run([released.python(2), "-m", "streamnb"], *job, count=count),
        "two threads": run(STREAMNB, *job, "--threads", 2, count=count),
    }
    found = race(contenders, 9 if count == 1 else 2 if "--id" in job else 4)
    (cpu, wall), (old_cpu, old_wall), (_, shorter) = found.values()
    row = {"work": name, "CPU": cpu, "wall": wall, "wall, two threads": shorter}
    return row | {"0.2's CPU": old_cpu, "0.2's wall": old_wall, "times its CPU": cpu / old_cpu}


def variations(folder, plain):
    odd = records.encoded(
        COUNT, True, lambda index: {} if index % 1000 else {"note": {"a": "\u00e9"}}
    )
    alone = ["--threads", 1]
    found = race(
        {
            "JSON Lines": run(STREAMNB, plain, *alone),
            "--ignore nosuchfield": run(STREAMNB, plain, *alone, "--ignore", "nosuchfield"),
            "a nested record in a thousand": run(
                STREAMNB, records.write(folder / "odd.jsonl", odd), *alone
            ),
            "without the watching": run(UNWATCHED, plain, *alone),
        },
        rounds=7,
    )
    found["json and River"] = river(folder)()
    return [
        {
            "run": name,
            "CPU": cpu,
            "wall": wall,
            "times the first's CPU": cpu / found["JSON Lines"][0],
        }
        for name, (cpu, wall) in found.items()
    ]


def tables():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        work, one = jobs(folder), [records.write(folder / "one.jsonl", records.encoded(1))]
        subprocess.run(["sync"], check=True)
        rows = [beside_the_release(name, job) for name, job in work.items()]
        yield [*rows, beside_the_release("one record, in seconds", one, count=1)]
        yield variations(folder, *work["JSON Lines"])

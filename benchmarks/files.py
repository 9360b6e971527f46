"""Seconds for `streamnb run` on a million records with --output, start-up included."""

import json
import tempfile
from pathlib import Path

from . import records
from .timing import STREAMNB, peer, race, usage

COUNT = 1_000_000
PEERS_COUNT = 100_000  # its cost per record is constant, so its time is scaled up


def ours(source, *flags, state=True):
    def measure():
        with tempfile.TemporaryDirectory() as folder:
            stored = ["--state", "state.db"] if state else []
            used = usage(
                *STREAMNB, "run", source, "--output", "out.jsonl", *stored, *flags, cwd=folder
            )
        assert f"{COUNT:,} learned" in used.log, used.log
        return used.seconds

    return measure


def theirs(folder):
    some = records.write(folder / "some.jsonl", records.encoded(PEERS_COUNT))
    none = records.write(folder / "none.jsonl", [])

    def measure():
        long, start = (usage(*peer("river_file"), s, folder / "out").seconds for s in (some, none))
        return start + (long - start) * COUNT / PEERS_COUNT

    return measure


def as_csv(lines):
    for index, record in enumerate(map(json.loads, lines)):
        if not index:
            yield ",".join(record).encode()
        yield ",".join(map(str, record.values())).encode()


def tables():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def file(name, lines):
            return records.write(folder / name, lines)

        def numbered(labelled):
            return records.encoded(COUNT, labelled, lambda index: {"id": f"event-{index}"})

        plain = file("plain.jsonl", records.encoded(COUNT))
        labels = (
            json.dumps({"id": record["id"], "label": record["label"]}).encode()
            for record in map(json.loads, numbered(True))
        )
        late = ["--id", "id", "--labels", file("labels.jsonl", labels)]
        seconds = race(
            {
                "json and River": theirs(folder),
                "JSON Lines": ours(plain, state=False),
                "JSON Lines, --state": ours(plain),
                "CSV, --state": ours(file("plain.csv", as_csv(records.encoded(COUNT)))),
                "--state, --id": ours(file("ids.jsonl", numbered(True)), "--id", "id"),
                "--state, --id, --labels": ours(file("features.jsonl", numbered(False)), *late),
            }
        )
    yield [
        {
            "run": name,
            "seconds": taken,
            "times River": seconds["json and River"] / taken,
            "throughput, % of no state": 100 * seconds["JSON Lines"] / taken,
        }
        for name, taken in seconds.items()
    ]

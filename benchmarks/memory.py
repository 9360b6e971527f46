"""Peak resident memory in MB, after one and ten million records on standard input (Linux)."""

import re
import subprocess
import tempfile
from itertools import islice
from pathlib import Path

from support.commands import Process

from . import records

MARKS = (1_000_000, 10_000_000)


def timed(index):
    return {"t": 1_500_000_000 + index // 10}


CASES = {
    "labelled": ([], True, lambda index: {}),
    "a feature unique in every event": ([], True, lambda index: {"trace": f"t-{index}"}),
    "all waiting for a label": (["--id", "id"], False, lambda index: {"id": f"event-{index}"}),
    "all held, with ids": (
        ["--id", "id", "--time", "t", "--label-delay", "30d"],
        True,
        lambda index: timed(index) | {"id": f"event-{index}"},
    ),
    "a new entity in every event": (
        ["--time", "t", "--entity", "who"],
        True,
        lambda index: timed(index) | {"who": f"user-{index}"},
    ),
}


def row(name, flags, labelled, extra):
    found, lines, sent = {"records": name}, records.encoded(MARKS[-1], labelled, extra), 0
    with tempfile.TemporaryDirectory() as folder:
        learner = Process("run", "-", "--state", "s.db", *flags, stdin=subprocess.PIPE, cwd=folder)
        for mark in MARKS:
            learner.popen.stdin.writelines(line + b"\n" for line in islice(lines, mark - sent))
            status, sent = Path(f"/proc/{learner.popen.pid}/status").read_text(), mark
            found[f"{mark:,}"] = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6
        learner.popen.stdin.close()
        assert learner.wait() == 0
        assert f"{sent:,} records in" in learner.log
        return found | {"state file": Path(folder, "s.db").stat().st_size / 1e6}


def tables():
    yield [row(name, *case) for name, case in CASES.items()]

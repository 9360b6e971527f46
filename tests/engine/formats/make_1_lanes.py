"""Made 1-lanes.tar.xz, with the release that wrote format 1. Never remake a fixture: add another.

PYTHONPATH=tests:deploy/broker python tests/engine/formats/make_1_lanes.py [THAT RELEASE'S PYTHON]

It has what the others lack: a CSV's position, a clock for each of two lanes, a writer with its
published file, a half-life in time, and the settings --select, --missing and --threshold.
"""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from support import released
from support.commands import write_lines
from support.records import made_up

RUN = ["run", "in.csv", "--labels", "labels.jsonl", "--state", "s.db", "--publish", "p.db"]
FLAGS = ["--id", "id", "--time", "t", "--half-life", "1h", "--select", "x", "--select", "colour"]
FLAGS += ["--missing", "q", "--positive", "b", "--threshold", "0.2"]


def release(*arguments):
    python = sys.argv[1] if sys.argv[1:] else released.python(1)
    command = [python, "-m", "streamnb", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_inputs(count):
    """Each label comes 20 records after its own."""
    records = made_up(200)[:count]
    rows = [f"{i},{60 * i},{x['x']},{x['colour']},n{i}\n" for i, x in enumerate(records)]
    Path("in.csv").write_text("".join(["id,t,x,colour,note\n", *rows]))
    labels = [{"id": i, "t": 60 * i + 1170, "label": x["label"]} for i, x in enumerate(records)]
    write_lines("labels.jsonl", labels[:-20])


if __name__ == "__main__":
    target = Path(__file__).absolute().with_name("1-lanes.tar.xz")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_lines("asked.jsonl", [{"x": 96 + i / 4, "colour": "bq"[i % 2]} for i in range(16)])
        write_inputs(120)
        release(*RUN, *FLAGS)
        Path("first.json").write_text(release("inspect", "s.db", "--json"))
        release("predict", "p.db", "asked.jsonl", "--output", "answers.jsonl")
        shutil.copy("s.db", "state.db")
        shutil.copy("p.db", "published.db")
        write_inputs(200)
        release(*RUN)
        Path("last.json").write_text(release("inspect", "s.db", "--json"))
        with tarfile.open(target, "w:xz") as archive:
            for path in sorted(set(Path().iterdir()) - set(Path().glob("[sp].db*"))):
                archive.add(path)

"""µs to score and learn an event that is already parsed, beside MOA's NaiveBayes in Java."""

import subprocess
import sys
import zipfile
from pathlib import Path

from support.data import stream

from streamnb import NaiveBayes

from .events import NUMERIC
from .timing import RESULTS, per_event, race


def jar():
    """The capymoa wheel carries it."""
    path = RESULTS / "moa.jar"
    if not path.exists():
        download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "capymoa"]
        subprocess.run([*download, "-d", RESULTS], check=True)
        with zipfile.ZipFile(next(RESULTS.glob("capymoa*.whl"))) as wheel:
            (member,) = (name for name in wheel.namelist() if name.endswith("moa.jar"))
            path.write_bytes(wheel.read(member))
    return path


def as_arff(events):
    names, labels = list(events[0][0]), sorted({y for _, y in events})
    header = ["@relation stream", *(f"@attribute a{i} numeric" for i in range(len(names)))]
    header += [f"@attribute label {{{','.join(labels)}}}", "@data"]
    rows = (",".join([*(repr(x[name]) for name in names), y]) for x, y in events)
    return "\n".join([*header, *rows, ""])


def row(name):
    events, source = stream(name), Path(__file__).with_name("peers") / "Moa.java"

    def theirs():
        command = ["java", "-cp", jar(), source]
        return float(subprocess.check_output(command, input=as_arff(events), text=True))

    ours = per_event(NaiveBayes, events)
    costs = race({"streamnb": lambda: min(ours() for _ in range(10)), "MOA": theirs})
    return {"stream": name} | costs | {"times": costs["MOA"] / costs["streamnb"]}


def tables():
    yield list(map(row, NUMERIC))

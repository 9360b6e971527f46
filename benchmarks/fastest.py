"""µs for each record of weather, file to file, beside Vowpal Wabbit and MOA, less start-up."""

import json
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from support.data import stream

from .moa import as_arff, jar
from .timing import STREAMNB, race, usage

COUNT, FEW = 1_000_000, 100


def as_json(events):
    return "".join(json.dumps(x | {"label": y}, separators=(",", ":")) + "\n" for x, y in events)


def as_vw(events):
    second = max(y for _, y in events)
    lines = (
        f"{1 if y == second else -1} | " + " ".join(f"{name}:{value}" for name, value in x.items())
        for x, y in events
    )
    return "\n".join([*lines, ""])


def contenders(folder, second):
    """For each: its format, its command, and the second class's probability in a line of output."""
    source = Path(__file__).with_name("peers") / "MoaFile.java"
    subprocess.run(["javac", "-cp", jar(), "-d", folder, source], check=True)
    wabbit = [sys.executable, "-m", "vowpalwabbit", "--quiet", "--loss_function", "logistic"]
    return {
        "streamnb": (
            as_json,
            lambda path: [*STREAMNB, "run", path, "--state", "s.db", "--output", "out"],
            lambda line: json.loads(line)["probabilities"].get(second, 0),
        ),
        "Vowpal Wabbit": (
            as_vw,
            lambda path: [*wabbit, "--link", "logistic", "-d", path, "-p", "out"],
            float,
        ),
        "MOA NaiveBayes": (
            as_arff,
            lambda path: ["java", "-cp", f"{jar()}:{folder}", "MoaFile", path, "out"],
            float,
        ),
    }


def tables():
    events, accuracies, timed = stream("weather"), {}, {}
    second = max(y for _, y in events)

    def contender(name, write, command, read):
        paths = {size: Path(folder, f"{name.split()[0]}{size}") for size in (COUNT, FEW)}
        for size, path in paths.items():
            path.write_text(write(list(islice(cycle(events), size))))

        def run(size):
            with tempfile.TemporaryDirectory() as scratch:
                used = usage(*command(paths[size]), cwd=scratch)
                lines = Path(scratch, "out").read_text().splitlines()
            assert len(lines) == size
            pairs = zip(lines, events, strict=False)  # only the first pass is new to the model
            right = sum((read(line) > 0.5) == (y == second) for line, (_, y) in pairs)
            accuracies[name] = 100 * right / len(events)
            return used

        def measure():
            few, many = run(FEW), run(COUNT)
            return tuple((many[i] - few[i]) * 1e6 / (COUNT - FEW) for i in (1, 0))

        return measure

    with tempfile.TemporaryDirectory() as folder:
        for name, parts in contenders(folder, second).items():
            timed[name] = contender(name, *parts)
        found = race(timed)
    ours = found["streamnb"][0]
    yield [
        {"model": name, "CPU": cpu, "wall": wall, "times our CPU": cpu / ours}
        | {"accuracy, %": accuracies[name]}
        for name, (cpu, wall) in found.items()
    ]

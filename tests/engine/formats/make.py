"""Made 1.tar.gz, with the release that wrote format 1. Never remake a fixture: add another.

PYTHONPATH=tests:deploy/broker python tests/engine/formats/make.py
"""

import base64
import json
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from support import released
from support.cluster import Cluster, any_broker
from support.commands import write_lines
from support.records import features, made_up

JOIN = ["--id", "id", "--time", "t", "--label-wait", "100s", "--weight", "w", "--positive", "b"]
STATES = {
    "relabel": [*JOIN, "--relabel", "--default-label", "a"],
    "blend": [*JOIN, "--model", "blend"],
    "untimed": ["--id", "id", "--numeric", "histogram", "--ignore", "t", "--ignore", "w"],
}
MODELS = """
import json, pickle, streamnb
records = [json.loads(line) for line in open("plain.jsonl")]
models = {
    "nb": streamnb.NaiveBayes(half_life=50),
    "tan": streamnb.NaiveBayes(dependence="tan", calibrate=True),
    "blend": streamnb.Blend(),
}
answers = {}
for name, model in models.items():
    answers[name] = []
    for index, x in enumerate(records):
        if index == 200:
            model.save(f"{name}.model")
            pickle.dump(model, open(f"{name}.pickle", "wb"))
        x = dict(x)
        y = x.pop("label")
        answers[name].append(model.predict_proba_one(x))
        model.learn_one(x, y)
json.dump({name: each[200:] for name, each in answers.items()}, open("models.json", "w"))
"""


def halves():
    """Labels come 20 records late, a few early, a few twice, and a few never."""
    records, lines = made_up(300), []
    for index, record in enumerate(records):
        lines.append(features(record) | {"id": index, "t": index, "w": 1 + index % 2})
        late, early = index - 20, index + 9
        for other in (late if late % 7 else -1, early if early % 7 == 0 and early % 2 else -1):
            if 0 <= other < 300:
                lines.append({"id": other, "t": index, "label": records[other]["label"]})
        if index % 11 == 0 and index >= 40:
            lines.append({"id": index - 40, "t": index, "label": "c"})
    return lines


def release(*arguments):
    command = [released.python(), "-m", "streamnb", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def states():
    """Each state is of first.jsonl. The release then went on with rest.jsonl appended."""
    lines = halves()
    write_lines("first.jsonl", lines[:380])
    write_lines("rest.jsonl", lines[380:])
    for name, flags in STATES.items():
        write_lines("in.jsonl", lines[:380])
        release("run", "in.jsonl", "--state", "s.db", "--output", f"{name}.csv", *flags)
        shutil.copy("s.db", f"{name}.db")
        shutil.copy(f"{name}.csv", f"{name}.first.csv")
        write_lines("in.jsonl", lines[380:], "a")
        release("run", "in.jsonl", "--state", "s.db", "--output", f"{name}.csv")
        Path(f"{name}.json").write_text(release("inspect", "s.db", "--json"))
        Path("s.db").rename(f"{name}.last.db")
    for name in ("in.jsonl", "s.db.lock"):
        Path(name).unlink()


def topic():
    with any_broker() as address:
        kafka = Cluster(address)
        name = kafka.name()
        release("run", "plain.jsonl", "--publish", kafka.url(name))
        records = [
            (m.key().decode(), base64.b64encode(m.value()).decode()) for m in kafka.messages(name)
        ]
    Path("topic.json").write_text(json.dumps(records))


if __name__ == "__main__":
    target = Path(__file__).absolute().with_name("1.tar.gz")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_lines("plain.jsonl", made_up(300))
        subprocess.run([released.python(), "-c", MODELS], check=True)
        states()
        topic()
        with tarfile.open(target, "w:gz") as archive:
            for path in sorted(Path().iterdir()):
                archive.add(path)

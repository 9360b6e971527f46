"""Made 2.tar.xz, with the release that wrote format 2. Never remake a fixture: add another.

PYTHONPATH=tests:deploy/broker python tests/engine/formats/make_2.py [THAT RELEASE'S PYTHON]

The records are simulated, and a label's delay never depends on its class.
"""

import base64
import json
import random
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from support import released
from support.cluster import Cluster, any_broker
from support.commands import parsed, write_lines

COUNT, CUT, START = 700, 600, 1_700_000_000
HELD = ["--time", "t", "--label-delay", "30m", "--positive", "b", "--weight", "w"]
JOIN = ["--time", "t", "--id", "id", "--label-wait", "100m", "--positive", "b", "--weight", "w"]
USERS = ["--entity", "user", "--memory", "1h"]
# Each has its input and its flags. In `apart`, labels are records of their own.
STATES = {
    "history": ("apart", [*JOIN, "--entity", "user", "--entity", "user+shop", "--memory", "1h,7d"]),
    "relabel": ("apart", [*JOIN, "--relabel", "--half-life", "3h"]),
    "default": ("apart", [*JOIN, "--default-label", "a", *USERS]),
    "held": ("whole", [*HELD, "--ignore", "id", *USERS]),
    "held_ids": ("whole", [*HELD, "--id", "id", "--label-wait", "100m"]),
    "per": ("apart", [*JOIN, "--per", "shop"]),
    "isolate": ("apart", [*JOIN, "--per", "shop", "--isolate"]),
    "flag_rate": ("apart", [*JOIN, "--flag-rate", "0.1"]),
    "auto": ("apart", [*JOIN, "--model", "auto", *USERS]),
    "trees": ("apart", [*JOIN, "--model", "blend", "--trees", "--ignore", "user"]),
}
PUBLISHING = [*JOIN, *USERS, "--per", "shop"]


def records():
    chance = random.Random(2)
    for index in range(COUNT):
        user, shop = chance.randrange(12), chance.randrange(4)
        label = "b" if chance.random() < 0.1 + user % 3 / 5 + shop / 20 else "a"
        x = round(chance.gauss((label == "b") * (1 + shop % 2), 1), 2)
        fields = {"id": index, "t": START + 60 * index, "w": 1 + index % 2, "x": x}
        yield fields | {"user": f"u{user}", "shop": f"s{shop}", "label": label}


def apart(whole):
    """Labels come 20 minutes late, a few early, a few never, and a few are corrected."""
    for index, record in enumerate(whole):
        yield {name: value for name, value in record.items() if name != "label"}
        late, early, corrected = index - 20, index + 15, index - 40
        for other in (late if late % 7 else -1, early if early % 14 == 0 else -1):
            if 0 <= other < COUNT:
                yield {"id": other, "t": record["t"], "label": whole[other]["label"]}
        if corrected > 0 and corrected % 49 == 1:
            flipped = "ab"[whole[corrected]["label"] == "a"]
            yield {"id": corrected, "t": record["t"], "label": flipped}


def release(*arguments):
    python = sys.argv[1] if sys.argv[1:] else released.python(2)
    command = [python, "-m", "streamnb", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def answers(model):
    return parsed(release("predict", model, "asked.jsonl", "--output", "-"))


def inspected(*flags):
    return json.loads(release("inspect", "s.db", "--json", *flags))


def state(name, source, flags):
    """NAME.db has read SOURCE.first.jsonl. The release then went on, to SOURCE.jsonl's end."""
    shutil.copy(f"{source}.first.jsonl", "in.jsonl")
    release("run", "in.jsonl", "--state", "s.db", *flags)
    shutil.copy("s.db", f"{name}.db")
    facts = {"source": source, "first": inspected(), "answers": answers("s.db")}
    if "--entity" in flags:
        facts["entity"] = inspected("--entity", "user=u3")
    if "--per" in flags:
        facts["key"] = inspected("--key", "s1")
    shutil.copy(f"{source}.jsonl", "in.jsonl")
    facts["rest"] = parsed(release("run", "in.jsonl", "--state", "s.db", "--output", "-"))
    Path(f"{name}.json").write_text(json.dumps(facts | {"last": inspected()}))
    for leftover in ("in.jsonl", "s.db", "s.db.lock"):
        Path(leftover).unlink()


def published():
    """publisher.db has published to published.db. Another learner did the same to a topic."""
    shutil.copy("apart.first.jsonl", "in.jsonl")
    release("run", "in.jsonl", "--state", "publisher.db", "--publish", "published.db", *PUBLISHING)
    with any_broker() as address:
        kafka = Cluster(address)
        name = kafka.name()
        release("run", "in.jsonl", "--publish", kafka.url(name), *PUBLISHING)
        topic = [
            (m.key().decode(), m.value() and base64.b64encode(m.value()).decode())
            for m in kafka.messages(name)
        ]
    facts = {"answers": answers("published.db"), "topic": topic}
    Path("published.json").write_text(json.dumps(facts))
    for leftover in ("in.jsonl", "publisher.db.lock"):
        Path(leftover).unlink()


if __name__ == "__main__":
    target, whole = Path(__file__).absolute().with_name("2.tar.xz"), list(records())
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for source, lines in {"whole": whole, "apart": list(apart(whole))}.items():
            write_lines(f"{source}.jsonl", lines)
            write_lines(f"{source}.first.jsonl", [x for x in lines if x["t"] < whole[CUT]["t"]])
        asked = [{name: x[name] for name in ("t", "x", "user", "shop")} for x in whole[CUT:][:20]]
        write_lines("asked.jsonl", asked)
        for name, (source, flags) in STATES.items():
            state(name, source, flags)
        published()
        with tarfile.open(target, "w:xz") as archive:
            for path in sorted(Path().iterdir()):
                archive.add(path)

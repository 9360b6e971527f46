"""What the release of format 2 stored opens whole. engine/formats/make_2.py made the files."""

import json
import shutil
import signal
import sqlite3
import sys
import tarfile
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import pytest
from support import crashing
from support.commands import inspect, read_lines, refusal, run
from support.data import ROOT

from streamnb import Engine
from streamnb.state import storage
from streamnb.state.rollback import roll_back

# These two learn otherwise than that release did.
CHANGED = ["auto", "default"]
SAME = ["history", "relabel", "held", "held_ids", "per", "isolate", "flag_rate", "trees"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-2")
    with tarfile.open(ROOT / "tests/engine/formats/2.tar.xz") as archive:
        for member in archive:
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


@pytest.fixture
def released(folder):
    """Puts a state here as s.db, with the whole of its input, and gives what the release said."""

    def put_here(name):
        facts = json.loads((folder / f"{name.replace('publisher', 'published')}.json").read_text())
        shutil.copy(folder / f"{name}.db", "s.db")
        shutil.copy(folder / f"{facts.get('source', 'apart')}.jsonl", "in.jsonl")
        return facts | {"asked": read_lines(folder / "asked.jsonl")}

    return put_here


def version(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def assert_within(theirs, ours):
    """All that the release said is still said."""
    if isinstance(theirs, dict):
        for name, value in theirs.items():
            assert_within(value, ours[name])
    elif isinstance(theirs, list):
        for pair in zip(theirs, ours, strict=True):
            assert_within(*pair)
    else:
        assert ours == (pytest.approx(theirs, abs=1e-9) if isinstance(theirs, float) else theirs)


def only(facts, *names):
    return {name: facts[name] for name in names if name in facts}


def assert_holds(theirs):
    names = "events_learned", "classes", "counts", "waiting", "keys", "metrics"
    assert_within(only(theirs, *names), inspect("s.db"))


def assert_answers(facts, state="s.db"):
    with Engine(state=state, read_only=True) as scorer:
        ours = [scorer.process(record) for record in facts["asked"]]
    assert_within([only(x, "prediction", "probabilities", "score") for x in facts["answers"]], ours)


def assert_whole(facts):
    assert_holds(facts["first"])
    assert_answers(facts)
    if "entity" in facts:
        found = run("inspect", "s.db", "--json", "--entity", "user=u3").stdout
        assert_within(facts["entity"], json.loads(found))
    if "key" in facts:
        found = run("inspect", "s.db", "--json", "--key", "s1").stdout
        assert_within(only(facts["key"], "events_learned", "classes", "metrics"), json.loads(found))


@pytest.mark.parametrize("name", SAME + CHANGED)
def test_a_state_is_whole_for_readers_and_once_migrated_and_runs_on(released, name):
    facts, before = released(name), Path("s.db").read_bytes()
    assert_whole(facts)
    assert (version("s.db"), Path("s.db").read_bytes()) == (2, before)
    with Engine(state="s.db") as learner:
        learner.process_many([])
    assert version("s.db") == storage.FORMAT_VERSION
    assert_whole(facts)

    with Engine(state="s.db") as learner:
        learner.run("in.jsonl", output="out.jsonl")
    if name in SAME:
        assert_within(facts["rest"], read_lines("out.jsonl"))
        assert_holds(facts["last"])
    else:
        assert_within([only(x, "id", "source") for x in facts["rest"]], read_lines("out.jsonl"))
        counts = only(facts["last"]["counts"], "records", "repeated", "defaulted")
        waiting = only(facts["last"]["waiting"], "features", "labels")
        assert_within({"counts": counts, "waiting": waiting}, inspect("s.db"))


def test_an_altered_page_is_refused_and_not_given_a_new_checksum(released):
    released("history")
    with closing(sqlite3.connect("s.db")) as database, database:
        database.execute("UPDATE pages_history SET body = zeroblob(length(body))")
    assert "is damaged" in refusal("inspect", "s.db", "--entity", "user=u3")
    assert "is damaged" in run("run", "in.jsonl", "--state", "s.db", status=2).stderr
    assert version("s.db") == 2


def test_a_kill_in_the_migration_leaves_the_old_format_whole(released, start):
    facts, crash = released("history"), [sys.executable, crashing.__file__]
    killed = start("within the first commit", "run", "in.jsonl", "--state", "s.db", command=crash)
    assert killed.wait() == -signal.SIGKILL
    assert version("s.db") == 2
    assert_whole(facts)
    run("run", "in.jsonl", "--state", "s.db")
    assert_holds(facts["last"])


def test_a_copy_of_format_2_is_rolled_back_to(released):
    facts = released("history")
    shutil.copy("s.db", "s.db.2024-01-01T00")
    run("run", "in.jsonl", "--state", "s.db")
    roll_back("s.db", float("inf"))
    assert_whole(facts)
    run("run", "in.jsonl", "--state", "s.db")
    assert_holds(facts["last"])


@pytest.mark.parametrize(
    ("place", "with_state"), [("file", True), ("file", False), ("topic", False)]
)
def test_what_was_published_is_followed_and_published_to(
    released, folder, request, place, with_state
):
    facts, address = released("publisher"), str(shutil.copy(folder / "published.db", "p.db"))
    if place == "topic":
        kafka, (keys, values) = request.getfixturevalue("kafka"), zip(*facts["topic"], strict=True)
        topic = kafka.topic(config={"cleanup.policy": "compact"})
        kafka.produce(topic, [v and b64decode(v) for v in values], key=lambda index: keys[index])
        address = kafka.url(topic)
    assert_answers(facts, address)
    if not with_state:
        Path("s.db").unlink()
    with Engine(state="s.db", publish=address) as learner:
        learner.process_many([])
    assert_answers(facts, address)
    with Engine(state="s.db", publish=address) as learner:
        learner.process(facts["asked"][0] | {"id": "new", "label": "b"})
        answers = [learner.predict(record) for record in facts["asked"]]
    assert answers[0]["model_version"] == facts["answers"][0]["model_version"] + 1
    assert_answers(facts | {"answers": answers}, address)

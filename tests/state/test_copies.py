"""Files that are made from a state: who may read them, what they hold, and the room they take."""

import math
import os
import sqlite3
import stat
from contextlib import closing, suppress
from pathlib import Path

import pytest
from support.commands import inspect, until, write_lines
from support.records import made_up, model_of

from streamnb import Engine
from streamnb.api import Hooks
from streamnb.engine.wall import Wall
from streamnb.state import copies
from streamnb.state.rollback import copies_of, roll_back

START, DAY = 1_700_006_400, 86400


class Calendar(Wall):
    now = START + 400 * DAY

    def time(self):
        return self.now


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes():
    found = {}
    for path in Path().iterdir():
        with suppress(FileNotFoundError):  # a draft has got its name meanwhile
            found[path.name] = stat.S_IMODE(path.stat().st_mode)
    return {name: mode for name, mode in found.items() if not name.endswith(".lock")}


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_no_file_is_more_open_than_its_state(mode, monkeypatch):
    model_of(made_up(10)).save("s.db")
    os.chmod("s.db", mode)
    seen, settle = {}, copies.settle
    monkeypatch.setattr(copies, "settle", lambda *given: seen.update(modes()) or settle(*given))
    with Engine(state="s.db", keep=2, publish="p.db", entity=["colour"]) as engine:
        engine.process_many(made_up(10))
        until(lambda: copies_of("s.db"))
    roll_back("s.db", math.inf)
    model_of(made_up(10)).save("p.db")  # what replaces a file is no more open than that was
    seen |= modes()
    assert {
        "s.db-wal",
        "s.db.compacting",
        "s.db.copying",
        "s.db.before-rollback",
        "p.db",
    } < seen.keys()
    assert seen == dict.fromkeys(seen, mode)


@pytest.mark.parametrize(("state", "copy"), [(0o600, 0o644), (0o644, 0o600), (None, 0o400)])
def test_a_rollback_keeps_to_the_stricter_of_the_state_and_the_copy(state, copy):
    with Engine(state="s.db", keep=1) as engine:
        engine.process_many(made_up(10))
    copies_of("s.db")[0].path.chmod(copy)
    if state:
        os.chmod("s.db", state)
    else:
        os.unlink("s.db")
    roll_back("s.db", math.inf)
    assert modes()["s.db"] == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a file of any group")
@pytest.mark.parametrize("allowed", [True, False])
def test_a_copy_is_not_opened_to_another_group(allowed, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    model_of(made_up(10)).save("s.db")
    os.chmod("s.db", 0o640)
    os.chown("s.db", -1, 12345)
    if not allowed:
        monkeypatch.setattr(os, "chown", refuse)
    with Engine(state="s.db", keep=1) as engine:
        engine.process_many(made_up(10))
    status = copies_of("s.db")[0].path.stat()
    expected = (12345, 0o640) if allowed else (os.getegid(), 0o600)
    assert (status.st_gid, stat.S_IMODE(status.st_mode)) == expected


def payments(name, count, day):
    """Nothing is learned of `note`, as no label comes."""
    fields = {"t": START + day * DAY, "x": 1}
    return [fields | {"id": f"{name}-{i}", "note": f"{i:0300} {name}!"} for i in range(count)]


def test_room_is_given_back_once_waiting_records_expire():
    def size():
        return sum(path.stat().st_size for path in Path().glob("s.db*"))

    with Engine(state="s.db", id="id", time="t", label_wait="1d") as engine:
        engine.run(write_lines("old.jsonl", payments("gone", 30_000, 0)))
        assert size() > 10_000_000
        engine.run(write_lines("new.jsonl", payments("here", 10, 2) + payments("next", 10, 2.1)))
        assert size() < 500_000
        engine.process({"id": "here-3", "label": "a"})
    assert inspect("s.db")["waiting"]["features"] == 19


def test_a_copy_holds_only_what_is_alive_and_all_of_that():
    wall, lesson = Calendar(), {"id": "lesson", "t": START, "x": 0, "label": "a"}
    settings = {"id": "id", "time": "t", "label_wait": "2d", "entity": ["user"], "memory": "1d"}
    with Engine(state="s.db", **settings) as engine:
        engine.process(lesson)
        engine.process_many([x | {"user": f"u{x['id'][-1]}"} for x in payments("gone", 500, 0)])
        engine.process_many(payments("here", 50, 1))  # in one page with the last of those
    with Engine(state="s.db") as engine:
        engine.process({"id": "here-0", "t": START + 1.5 * DAY, "label": "b"})
        engine.process_many(payments("next", 1, 2.5) + payments("last", 1, 2.6))
    with Engine(state="s.db", keep=1, _hooks=Hooks(wall=wall)) as engine:
        engine.process_many([])
    (copy,) = copies_of("s.db")
    assert b"gone!" in Path("s.db").read_bytes()
    assert b"gone!" not in copy.path.read_bytes()
    assert copy.path.stat().st_size < Path("s.db").stat().st_size
    with closing(sqlite3.connect(copy.path)) as database:
        assert database.execute("PRAGMA freelist_count").fetchone() == (0,)

    later = [{"id": f"here-{i}", "t": START + 2.7 * DAY, "label": "ab"[i % 2]} for i in range(30)]
    later += [x | {"user": "u3"} for x in payments("more", 2, 4) + payments("most", 2, 5)]
    outcomes = []
    for state in ("s.db", str(copy.path)):
        with Engine(state=state) as engine:
            answers = engine.process_many(later)
        facts = inspect(state)
        outcomes.append((answers, facts["counts"], facts["waiting"], facts["classes"]))
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][1]["learned"] == 31


def test_a_backfill_leaves_a_copy_each_time_that_it_has_doubled():
    records = [record | {"t": START + 3600 * i} for i, record in enumerate(made_up(5000))]
    ends = [3, 900, 1100, 2000, 2300, 4000, 4700, 5000]
    for start, end in zip([0, *ends], ends, strict=False):
        with Engine(state="s.db", keep=3, time="t", _hooks=Hooks(wall=Calendar())) as engine:
            engine.process_many(records[start:end])
    assert [copy.learned for copy in copies_of("s.db")] == [1100, 2300, 4700]
    outcome = roll_back("s.db", START + 3600 * 4000)
    assert (outcome.restored.learned, len(outcome.undone)) == (2300, 1)

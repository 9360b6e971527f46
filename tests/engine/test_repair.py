"""`streamnb rollback`, --skip-labels, and the copies that --keep makes."""

import itertools
import os
import random
import shutil
import signal
import threading
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support.commands import read_lines, refusal, run, until, write_lines
from support.data import full_only
from support.records import assert_holds, made_up

import streamnb
from streamnb.api import Hooks
from streamnb.engine.wall import Wall
from streamnb.state import copies, storage
from streamnb.state.rollback import copies_of, roll_back

START, DAY, A_DAY = 1_700_006_400, 86400, 48  # a midnight; seconds; records


def day(number):
    return datetime.fromtimestamp(START + number * DAY, UTC).strftime("%Y-%m-%d")


def days(count):
    chance = random.Random(0)
    return [
        record | {"id": i, "t": START + i * DAY // A_DAY, "shop": chance.randrange(9)}
        for i, record in enumerate(made_up(count * A_DAY))
    ]


def with_labels(records, number, change):
    """With the labels of that day's records changed."""
    return [
        record | {"label": change(record["label"])} if i // A_DAY == number else record
        for i, record in enumerate(records)
    ]


class Calendar(Wall):
    now = START

    def time(self):
        return self.now


def learn_day_by_day(records, first=0, **settings):
    """Each day's run begins with a copy of the days before."""
    wall = Calendar()
    for start in range(first * A_DAY, len(records), A_DAY):
        wall.now = START + (start // A_DAY + 1) * DAY
        write_lines("in.jsonl", records[start : start + A_DAY], "a")
        hooks = Hooks(wall=wall)
        with streamnb.Engine(state="s.db", keep=10, time="t", _hooks=hooks, **settings) as engine:
            engine.run("in.jsonl")


def model_in(state):
    return storage.pack(storage.read(state)["model"])


def without_sources(path):
    return [prediction | {"source": None} for prediction in read_lines(path)]


@pytest.mark.parametrize(
    ("settings", "late"),
    [
        ({}, 0),
        ({"id": "id", "label_delay": "1d"}, 1),
        ({"id": "id", "label_delay": "1d", "entity": ["shop"], "model": "auto"}, 1),
    ],
)
def test_the_model_is_as_if_the_flipped_labels_had_never_come(settings, late):
    records = days(8)
    flipped = with_labels(records, 3, {"a": "b", "b": "c", "c": "a"}.get)
    learn_day_by_day(flipped, output="out.jsonl", **settings)
    spoiled = model_in("s.db")
    with streamnb.Engine(state="never.db", time="t", output="never.jsonl", **settings) as engine:
        engine.run(write_lines("blank.jsonl", with_labels(records, 3, lambda label: None)))

    outcome = roll_back("s.db", START + (3 + late) * DAY)
    assert outcome.restored.clock == START + (3 + late) * DAY - DAY // A_DAY
    assert model_in(outcome.aside) == spoiled
    skipped = f"{day(3 + late)}..{day(4 + late)}"
    with streamnb.Engine(state="s.db", skip_labels=skipped, output="out.jsonl") as engine:
        assert engine.run("in.jsonl")["counts"]["skipped_labels"] == A_DAY
    assert model_in("s.db") == model_in("never.db") != spoiled
    assert without_sources("out.jsonl") == without_sources("never.jsonl")


def test_labels_that_come_apart_are_skipped_by_their_own_time():
    labels = [{"id": i, "t": t, "label": "abcd"[i]} for i, t in enumerate([99, 100, 199, 200])]
    features = [{"id": i, "t": i, "x": i} for i in range(4)]
    with streamnb.Engine(state="s.db", id="id", time="t", skip_labels="100..200") as engine:
        engine.process_many(features)
    with streamnb.Engine(state="s.db") as engine:  # the range is stored
        counts = engine.run(labels=write_lines("labels.jsonl", labels))["counts"]
        assert set(engine.model.predict_proba_one({})) == {"a", "d"}
    assert (counts["learned"], counts["skipped_labels"]) == (2, 2)


def test_a_range_that_was_skipped_stays_so_after_a_rollback_to_before_it_was_given():
    records = days(5)
    learn_day_by_day(records[: 3 * A_DAY])
    learn_day_by_day(records, 3, skip_labels=f"{day(3)}..{day(4)}")
    roll_back("s.db", START + 2 * DAY)
    with streamnb.Engine(state="s.db") as engine:
        assert engine.run("in.jsonl")["counts"]["skipped_labels"] == A_DAY


def test_the_command_lists_refuses_and_says_what_it_did():
    assert "--keep" in refusal("rollback", "s.db")
    learn_day_by_day(days(4), output="out.jsonl")
    before, listing = Path("s.db").read_bytes(), run("rollback", "s.db").stdout
    assert f"s.db.{day(3)}T00   {day(1)}T23:30:00Z" in listing
    early = run("rollback", "s.db", "--to", day(0), status=2)
    assert early.stdout == listing
    assert "no copy whose clock is before" in early.stderr
    assert "expected a time" in refusal("rollback", "s.db", "--to", "yesterday")
    with streamnb.Engine(state="s.db"), pytest.raises(streamnb.StateError, match="in use"):
        roll_back("s.db", START + 2 * DAY)
    assert Path("s.db").read_bytes() == before

    log = run("rollback", "s.db", "--to", day(2)).stderr
    for words in (f"s.db.{day(3)}T00", "s.db.before-rollback", "/learn", "out.jsonl back"):
        assert words in log
    assert copies_of("s.db")[-1].learned == streamnb.load("s.db")._events == 2 * A_DAY


def test_a_damaged_state_and_a_damaged_copy_are_passed_over():
    learn_day_by_day(days(4))
    for name in ("s.db", f"s.db.{day(3)}T00"):
        Path(name).write_bytes(b"rubbish")
    outcome = roll_back("s.db", START + 2 * DAY)
    assert outcome.aside.read_bytes() == b"rubbish"
    assert streamnb.load("s.db")._events == A_DAY


def killed(work, step):
    """Does the work in a child that dies before that change to a file's name. False if none did."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return bool(status)
    steps = itertools.count()

    def fatal(function):
        def wrapped(*arguments):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments)

        return wrapped

    try:
        os.replace, os.rename, os.unlink = map(fatal, (os.replace, os.rename, os.unlink))
        work()
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_step_loses_nothing(monkeypatch, tmp_path):
    (tmp_path / "start").mkdir()
    monkeypatch.chdir("start")
    learn_day_by_day(days(4))
    with streamnb.Engine(state="s.db") as engine:  # a killed learner leaves commits in its log
        engine.process({"x": 1, "label": "a"})
        shutil.copytree(".", tmp_path / "crashed")
    assert (tmp_path / "crashed/s.db-wal").stat().st_size
    present, wanted = model_in("s.db"), model_in(f"s.db.{day(3)}T00")
    for step in itertools.count():
        monkeypatch.chdir(shutil.copytree(tmp_path / "crashed", tmp_path / str(step)))
        died = killed(lambda: roll_back("s.db", START + 2 * DAY), step)
        assert model_in("s.db") in (present, wanted)
        roll_back("s.db", START + 2 * DAY)
        assert model_in("s.db") == wanted
        assert model_in("s.db.before-rollback") == present
        assert len(list(Path().glob("s.db.2*T00")) + list(Path().glob("*.undone"))) == 4
        if not died:
            break
    assert step >= 6


@pytest.mark.parametrize("place", ["state", pytest.param("file", marks=full_only), "topic"])
def test_a_scorer_follows(place, request, start):
    address = {"state": "s.db", "file": "published.db"}.get(place)
    if not address:
        kafka = request.getfixturevalue("kafka")
        address = kafka.url(kafka.name())
    publish = {} if place == "state" else {"publish": address}
    records, asked = days(4), {"x": 97, "shop": 3, "t": START + 5 * DAY}
    learn_day_by_day(records[: 3 * A_DAY], entity=["shop"])
    learn_day_by_day(records, 3, **publish)  # so the copy is from before it first published
    scorer = start("predict", address, "--listen", "127.0.0.1:0").ready()

    def answer():
        return scorer.http.post("/predict", json=asked).json() | {"source": None}

    assert answer()["model_version"] == 4 * A_DAY
    roll_back("s.db", START + 2 * DAY)
    with streamnb.Engine(state="s.db", skip_labels=f"{day(2)}..{day(3)}", **publish) as engine:
        engine.run("in.jsonl")
        expected = engine.predict(asked) | {"source": None}
    scorer.until(lambda: answer()["model_version"] == 3 * A_DAY)
    assert answer() == expected


def test_a_slow_copy_holds_no_learner_up_and_has_the_commit_that_it_began_at(monkeypatch):
    records, go_on, copied = made_up(200), threading.Event(), copies.copied
    monkeypatch.setattr(copies, "copied", lambda *given: go_on.wait(90) and copied(*given))
    with streamnb.Engine(state="s.db", keep=1, _hooks=Hooks(wall=Calendar())) as engine:
        engine.process_many(records[:100])
        engine.run(write_lines("in.jsonl", records[100:]))
        assert_holds("s.db", records)
        assert not copies_of("s.db")
        go_on.set()
        (copy,) = until(lambda: copies_of("s.db"))
    assert_holds(copy.path, records[:100])
    assert {path.name for path in Path().glob("s.db*")} == {"s.db", "s.db.lock", copy.path.name}


def test_a_copy_that_fails_is_an_error():
    Path("s.db.copying").mkdir()
    with pytest.raises(streamnb.StateError, match=r"s\.db"):  # noqa: SIM117
        with streamnb.Engine(state="s.db", keep=1) as engine:
            engine.process_many(made_up(10))
    assert_holds("s.db", made_up(10))

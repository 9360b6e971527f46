import random
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from support import crashing, timed
from support.commands import inspect, learned, read_lines, write_lines
from support.data import full_only, sized
from support.records import assert_holds, features, made_up

SIZE = 200_000


def crasher(step="-"):
    return [sys.executable, crashing.__file__, step]


def kill_twenty_times(start, arguments, size=SIZE):
    """Each kill comes a seeded moment after a commit, or during start-up."""
    chance, reached = random.Random(7), []
    while len(reached) < 20:
        before = learned("s.db")
        process = start(*arguments, command=crasher())
        if chance.random() < 0.8:
            process.until(lambda: learned("s.db") > before)  # noqa: B023
            time.sleep(chance.uniform(0, 0.01))
        else:
            time.sleep(chance.uniform(0, 0.6))
        process.kill()
        reached.append(learned("s.db"))
        yield
    assert len(set(reached)) > 10
    assert reached[-1] < size
    yield from [None] * 5
    assert start(*arguments).wait() == 0


def in_slices(records):
    """The input grows between kills, so that no run can finish it early on a fast machine."""
    step = len(records) // 25
    return [records[start : start + step] for start in range(0, len(records), step)]


def test_twenty_kills_on_a_file(start):
    records = made_up(SIZE)
    slices = in_slices([*records[:5000], {"x": "bad"}, *records[5000:-1]])
    arguments = ["run", "in.jsonl", "--state", "s.db", "--output", "out.jsonl"]
    write_lines("in.jsonl", slices.pop(0))
    for _ in kill_twenty_times(start, [*arguments, "--dead-letter", "dead.jsonl", "--threads", 2]):
        write_lines("in.jsonl", slices.pop(0) if slices else records[-1:], "a")
    assert_holds("s.db", records)
    assert start(*arguments[:2], "--output", "unbroken.jsonl").wait() == 1
    assert Path("out.jsonl").read_bytes() == Path("unbroken.jsonl").read_bytes()
    assert [letter["source"] for letter in read_lines("dead.jsonl")] == ["in.jsonl:5001"]


@pytest.mark.parametrize("model", ["auto", pytest.param("nb", marks=full_only)])
def test_twenty_kills_with_held_labels_and_history(start, model):
    """With `auto`, the model and history are on the worker."""
    size = sized(100_000)
    records, _ = timed.stream(0, size, "delayed")
    slices = in_slices(records)
    flags = ["--id", "id", "--time", "t", "--label-delay", "1h", "--entity", "who"]
    flags += ["--model", model]
    arguments = ["run", "in.jsonl", *flags, "--state", "s.db", "--output", "out.jsonl"]
    write_lines("in.jsonl", slices.pop(0))
    for _ in kill_twenty_times(start, [*arguments, "--threads", 2], size):
        write_lines("in.jsonl", slices.pop(0) if slices else [], "a")
    flags += ["--threads", 1]
    assert start("run", "in.jsonl", *flags, "--output", "unbroken.jsonl").wait() == 0
    assert Path("out.jsonl").read_bytes() == Path("unbroken.jsonl").read_bytes()
    due = Counter(r["label"] for r in records if r["t"] + 3600 < records[-1]["t"])
    facts = inspect("s.db")
    assert facts["classes"] == due
    assert facts["waiting"]["held"] == size - due.total()


@full_only
def test_twenty_kills_on_a_topic(start, kafka, client):
    records, topic, out = made_up(SIZE), kafka.topic(3), kafka.topic(2)
    slices = in_slices(records)
    kafka.produce(topic, slices.pop(0))
    arguments = ["run", kafka.url(topic), "--state", "s.db", "--output", kafka.url(out), *client]
    for _ in kill_twenty_times(start, [*arguments, "--until-end"]):
        kafka.produce(topic, slices.pop(0) if slices else [])
    assert_holds("s.db", records)
    places = {f"{topic}:{p}:{at}" for p, end in kafka.ends(topic).items() for at in range(end)}
    assert {prediction["source"] for prediction in kafka.read(out)} == places


@pytest.mark.parametrize("step", list(crashing.STEPS)[:5])
def test_a_crash_at_each_step_of_the_checkpoint(start, kafka, step):
    records = [record | {"id": index} for index, record in enumerate(made_up(20_000))]
    events, labels = kafka.topic(2), kafka.topic()
    now = {"timestamp": int(1000 * time.time())}  # so that no label is held for slower ones
    kafka.produce(events, [features(r) | {"id": r["id"]} for r in records] + [b"bad"], **now)
    kafka.produce(labels, [{"id": r["id"], "label": r["label"]} for r in reversed(records)], **now)
    dead = kafka.topic()
    arguments = ["run", kafka.url(events), "--labels", kafka.url(labels), "--id", "id"]
    arguments += ["--state", "s.db", "--until-end", "--output", "out.jsonl"]
    arguments += ["--dead-letter", kafka.url(dead)]
    for _ in range(2):
        assert start(*arguments, command=crasher(step)).wait() == -signal.SIGKILL
    assert start(*arguments).wait() == 0
    assert_holds("s.db", records)
    assert sorted(int(p["id"]) for p in read_lines("out.jsonl")) == list(range(20_000))
    assert {message.value() for message in kafka.messages(dead)} == {b"bad"}
    assert inspect("s.db")["waiting"] == {"features": 0, "labels": 0, "learned": 20_000}

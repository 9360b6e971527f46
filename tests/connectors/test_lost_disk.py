"""The model topic holds the whole state, so a learner can lose its disk."""

import random
import sys
import time

import pytest
from support import crashing
from support.commands import read_lines, refusal, run
from support.data import full_only
from support.failover import Payments, contents, counts, lose

from streamnb import Engine
from streamnb.runtime.succession import all_stores
from streamnb.state import storage, stores

SLOWLY = [sys.executable, crashing.__file__, "slowly"]


@pytest.mark.parametrize(
    ("name", "flags", "losses"),
    [
        ("confluent", [], 2),
        pytest.param("kafka-python", [], 20, marks=full_only),
        pytest.param("confluent", ["--exactly-once"], 20, marks=full_only),
    ],
)
def test_a_run_that_loses_its_disk_equals_an_unbroken_one(kafka, start, name, flags, losses):
    stream, chance = Payments(kafka), random.Random(losses)
    stream.add(1000 * losses + 1000)
    out, dead, models = kafka.topic(2), kafka.topic(), kafka.url(kafka.name())
    plain = [*stream.arguments, "--until-end", "--kafka-client", name]
    arguments = [*plain, *flags, "--state", "s.db", "--publish", models]
    arguments += ["--output", kafka.url(out), "--dead-letter", kafka.url(dead)]
    arguments += ["--examples", kafka.url(examples := kafka.topic())]
    reached = [0]
    for loss in range(losses):
        process, goal = start(*arguments, command=SLOWLY), reached[-1] + chance.randrange(200, 600)
        process.until(lambda: counts("s.db")["scored"] > goal)  # noqa: B023
        time.sleep(chance.uniform(0, 0.05))
        process.kill()
        reached.append(counts("s.db")["scored"])
        lose("s.db")
        if loss % 5 == 4:  # and it is killed again while it restores
            process = start(*arguments, command=SLOWLY)
            process.says("restoring")
            time.sleep(chance.uniform(0, 0.3))
            process.kill()
    assert reached[-1] < stream.count
    assert "lost" not in run(*arguments).stderr
    run(*plain, "--state", "unbroken.db", "--dead-letter", "dead.jsonl", "--examples", "all.jsonl")
    assert contents("s.db") == contents("unbroken.db")
    found = counts("s.db")
    assert sum(example["label"] == "bad" for example in read_lines("all.jsonl")) > stream.bad / 2
    assert not found["expired_labels"] + found["after_default"]
    if flags:
        stream.assert_each_once(out, dead)
        settled = kafka.read(examples)
        assert len(settled) == len({example["id"] for example in settled}) >= found["learned"]
        assert all("who.age" in example for example in settled)
    else:
        assert {p["id"] for p in kafka.read(out)} == set(map(str, range(stream.count)))


def test_learn_is_answered_once_it_would_survive_the_disk(kafka, start):
    arguments = ["run", "--id", "id", "--publish", kafka.url(kafka.name()), "--listen", "0"]
    learner = start(*arguments, "--state", "s.db").ready()
    for n in range(5):  # nothing has been learned yet
        assert learner.http.post("/learn", json={"id": n, "x": n}).status_code == 200
    learner.kill()
    lose("s.db")
    with Engine(publish=arguments[4], state="s.db") as engine:
        assert engine.process_many([{"id": n, "label": "a"} for n in range(5)]) == [None] * 5
    assert counts("s.db")["learned"] == 5


def live_records(kafka, topic):
    """What the broker's cleaner leaves in the end."""
    last = {message.key().decode(): message.value() for message in kafka.messages(topic)}
    return {key: value for key, value in last.items() if value is not None}


def test_erased_and_expired_records_leave_the_topic_and_never_reach_a_scorer(kafka):
    topic, notes = kafka.name(), [f"note-{n:04}" * 20 for n in range(400)]
    settings = {"id": "id", "time": "t", "label_wait": "1h", "state": "s.db", "entity": ["who"]}
    settings |= {"publish": kafka.url(topic)}

    def published():
        return b"".join(live_records(kafka, topic).values())

    with Engine(**settings) as engine:
        engine.process_many([{"id": n, "t": n, "who": n, "note": notes[n]} for n in range(400)])
    assert all(note.encode() in published() for note in (notes[7], notes[8]))
    with Engine(state=kafka.url(topic), read_only=True) as scorer:
        assert scorer._session.pipeline.stores.saved["logs"].keys() == {"history"}
    with Engine(**settings) as engine:
        engine.erase("id", 7)
    assert notes[7].encode() not in published()
    assert notes[8].encode() in published()
    for hour in (1, 2, 3):  # rows leave one snapshot late, and a restart does not forget them
        with Engine(**settings) as engine:
            engine.process({"id": f"h{hour}", "t": 3600 * hour + 500, "who": 1})
    assert b"note-" not in published()
    rows = {key[4:] for key in live_records(kafka, topic) if key.startswith("row/")}
    assert len(rows - {*stores.row_keys(all_stores(storage.read("s.db")))}) <= 2


@pytest.mark.parametrize("flag", ["--standby", "--exactly-once"])
@pytest.mark.parametrize("more", [[], ["--publish", "model.db"]])
def test_the_flags_need_a_model_topic(flag, more):
    assert f"{flag} needs --publish to a topic" in refusal("run", "-", flag, *more)

"""One learner publishes snapshots, and scorers follow them."""

import os
import random
import re
import signal
import sys
from pathlib import Path

import pytest
from confluent_kafka import admin
from support import crashing
from support.commands import learned, parsed, refusal, run, write_lines
from support.data import fast_client, sized
from support.records import assert_holds, features, made_up, model_of

from streamnb.connectors.kafka.client import Fetched
from streamnb.connectors.kafka.gaps import OffsetGaps

RECORDS = made_up(600)
LISTEN = ["--listen", "127.0.0.1:0"]


def version(process):
    return process.http.post("/predict", json={}).json().get("model_version")


@fast_client
def test_three_scorers_share_a_topic_while_one_dies_and_another_joins(kafka, client, start):
    training, requests, out = kafka.topic(), kafka.topic(6), kafka.topic(2)
    size, step = sized(200_000), sized(2000)
    models, work = kafka.url(kafka.name()), [features(record) for record in made_up(size, 1)]
    arguments = ["predict", models, kafka.url(requests), "--group", kafka.name(), *client, *LISTEN]
    arguments += ["--output", kafka.url(out), "-X", "session.timeout.ms=6000"]
    scorers = [start(*arguments) for _ in range(3)]
    scorers[0].says("waiting for a model")
    assert scorers[0].http.get("/readyz").status_code == 503
    kafka.produce(training, RECORDS[:300])
    learner = start("run", kafka.url(training), "--publish", models, "--state", "s.db", *client)

    def scored(scorer):
        return scorer.ready().http.get("/model").json()["counts"].get("scored", 0)

    for first in range(0, size // 2, step):
        kafka.produce(requests, work[first : first + step])
        if all(map(scored, scorers)):
            break
        scorers[0].until(lambda: sum(kafka.ends(out).values()) >= first)  # noqa: B023
    assert all(scorer.until(lambda: scored(scorer)) for scorer in scorers)  # noqa: B023
    kafka.produce(requests, work[first + step :])
    scorers.pop().kill()
    scorers.append(start(*arguments))
    kafka.produce(training, RECORDS[300:])
    for scorer in scorers:
        scorer.until(lambda: version(scorer) == 600)  # noqa: B023
    scorers[0].until(lambda: not any(scorers[0].http.get("/model").json()["lag"].values()))
    assert scorers[0].http.post("/learn", json=RECORDS[0]).status_code == 403
    for process in [learner, *scorers]:
        process.stop()
    predictions = kafka.read(out)
    assert len({prediction["source"] for prediction in predictions}) == size
    assert min(prediction["model_version"] for prediction in predictions) > 0


def test_until_end_in_a_group_scores_each_record_once_across_runs(kafka, client):
    model_of(RECORDS).save("m.db")
    topic = kafka.topic(3)
    arguments = ["predict", "m.db", kafka.url(topic), "--group", kafka.name(), "--until-end"]
    for count in (50, 2, 0):
        kafka.produce(topic, RECORDS[:count])
        assert len(parsed(run(*arguments, "--output", "-", *client).stdout)) == count


def test_a_group_says_what_it_lost_and_nothing_else(kafka, client):
    model_of(RECORDS).save("m.db")
    topic = kafka.topic()
    arguments = ["predict", "m.db", kafka.url(topic), "--group", kafka.name(), "--until-end"]

    def scored_and_lost():
        result = run(*arguments, "--output", "-", *client)
        return len(parsed(result.stdout)), re.findall(r"(\d+) records were deleted", result.stderr)

    kafka.produce(topic, RECORDS[:50])
    kafka.abort(topic, 9)
    kafka.produce(topic, RECORDS[:40])
    kafka.expire(topic, 20)  # before the group began
    assert scored_and_lost() == (70, [])
    kafka.produce(topic, RECORDS[:100])
    kafka.expire(topic, 170)
    assert scored_and_lost() == (30, ["70"])
    kafka.produce(topic, RECORDS[:5])
    kafka.expire(topic, 205)
    assert scored_and_lost() == (0, ["5"])


def test_a_gap_is_a_loss_only_where_it_lies_before_the_start():
    def lost(offsets, position, start, committed):
        gaps.note([Fetched(0, offsets, [], None, None, None)], {0: position})
        return gaps.lost(lambda _: {0: start}, lambda _: {0: committed})

    gaps = OffsetGaps()
    assert lost([10, 11, 14], 16, start=10, committed=10) == 0
    assert lost([16, 17, 40, 41, 50], 51, start=40, committed=16) == 22
    assert lost([90], 91, start=80, committed=75) == 5  # a peer had the partition meanwhile


@fast_client
def test_a_large_model_passes_and_survives_a_crash_in_mid_snapshot(kafka, client, start):
    chance, name, size = random.Random(0), kafka.name(), sized(1000)
    large = [
        {"t": [chance.randbytes(100).hex() for _ in range(200)], "label": "a"} for _ in range(size)
    ]
    arguments = ["run", "in.jsonl", "--feature", "t=multinomial", "--state", "s.db", *client]
    write_lines("in.jsonl", large)
    run(*arguments)
    arguments += ["--publish", kafka.url(name)]
    run(*arguments)
    assert sum(len(message.value()) for message in kafka.messages(name)) > sized(20_000_000)
    resource = admin.ConfigResource("topic", name)
    assert (
        kafka.admin.describe_configs([resource])[resource].result()["cleanup.policy"].value
        == "compact"
    )

    def published():
        result = run("predict", kafka.url(name), "-", "--output", "-", *client, stdin="{}")
        return parsed(result.stdout)[0]["model_version"]

    write_lines("in.jsonl", [{"t": "more", "label": "b"}], "a")
    run(*arguments[:-2])
    crash = [sys.executable, crashing.__file__, "within a snapshot"]
    assert start(*arguments, command=crash).wait() == -signal.SIGKILL
    assert kafka.messages(name)[-1].key() != b"manifest"
    assert published() == size
    run(*arguments)
    assert published() == size + 1


def test_a_learner_that_lost_its_volume_takes_over(kafka, client):
    topic, models = kafka.topic(2), kafka.url(kafka.name())
    arguments = ["run", kafka.url(topic), "--publish", models, "--until-end", *client, "--state"]
    kafka.produce(topic, RECORDS[:300])
    run(*arguments, "s.db")
    os.rename("s.db", "old.db")
    kafka.produce(topic, RECORDS[300:])
    log = run(*arguments, "s.db").stderr
    assert "taking over as its writer" in log
    assert "lost" not in log
    assert_holds("s.db", RECORDS)
    before = Path("old.db").read_bytes()
    assert "another learner has published" in refusal(*arguments, "old.db")
    assert Path("old.db").read_bytes() == before


def test_a_running_learner_stops_on_seeing_another_writer(kafka, start):
    models = kafka.name()
    arguments = ["run", write_lines("in.jsonl", RECORDS), "--publish", kafka.url(models)]
    first = start(*arguments, "--state", "s.db", *LISTEN)
    first.until(lambda: learned("s.db") == 600)
    assert first.http.post("/learn", json=RECORDS[0]).status_code == 200  # so it has published
    second = start(*arguments, "--state", "other.db", *LISTEN)
    assert first.wait() == 2
    first.says("another learner has published")
    second.kill()


@pytest.mark.parametrize("partitions", [1, 2])
def test_an_ordinary_topic_is_not_taken_for_a_model_topic(kafka, partitions):
    topic = kafka.topic(partitions)
    kafka.produce(topic, RECORDS)
    line = refusal("run", write_lines("in.jsonl", RECORDS), "--publish", kafka.url(topic))
    assert ("not snapshots" if partitions == 1 else "one partition") in line
    assert sum(kafka.ends(topic).values()) == 600


def test_a_replica_follows_a_live_state_file(start):
    learner = start("run", "--state", "s.db", *LISTEN).ready()
    replica = start("predict", "s.db", *LISTEN).ready()
    learner.http.post("/learn", json=RECORDS)
    replica.until(lambda: version(replica) == 600)


def test_scorers_pick_up_added_partitions(kafka, client, start):
    model_of(RECORDS).save("m.db")
    topic, out = kafka.topic(1), kafka.topic(1)
    ends = [kafka.url(topic), "--output", kafka.url(out), "-X", "metadata.max.age.ms=500"]
    scorer = start("predict", "m.db", *ends, "--group", kafka.name(), *client)
    for count in (1, 2):
        if count > 1:
            kafka.admin.create_partitions([admin.NewPartitions(topic, count)])[topic].result()
        scorer.until(lambda: len(kafka.ends(topic)) == count)  # noqa: B023
        kafka.produce(topic, RECORDS[:1], partition=count - 1)
        scorer.until(lambda: len({p["source"] for p in kafka.read(out)}) == count)  # noqa: B023

"""The contract that both clients keep, on a real broker."""

import json
import time

import confluent_kafka as ck
import pytest
from broker import free_port
from confluent_kafka import admin
from support.commands import inspect, learned, refusal, run, until, write_lines
from support.data import fast_client, stream
from support.records import assert_holds, features, made_up

from streamnb import NaiveBayes

RECORDS = made_up(600)
STATE = ["--state", "s.db"]


@fast_client
def test_a_real_stream_goes_through_while_predict_answers(kafka, client, start):
    events = stream("bank")
    topic, out = kafka.topic(3), kafka.name()
    flags = ["--output", kafka.url(out), "--listen", "127.0.0.1:0", *client]
    kafka.produce(topic, [x | {"label": y} for x, y in events[:30_000]])
    learner = start("run", kafka.url(topic), *flags).ready()
    kafka.produce(topic, [x | {"label": y} for x, y in events[30_000:]])
    versions = []

    def answers():
        response = learner.http.post("/predict", json=events[0][0])
        assert response.status_code == 200
        versions.append(response.json()["model_version"])
        return versions[-1] == len(events)

    learner.until(answers)
    learner.stop()
    assert versions == sorted(versions)
    predictions = sorted(kafka.read(out), key=lambda p: p["model_version"])
    assert [p["model_version"] for p in predictions] == list(range(45_211))
    model = NaiveBayes()
    for prediction in predictions:
        _, partition, offset = prediction["source"].split(":")
        x, y = events[3 * int(offset) + int(partition)]
        assert prediction["probabilities"] == model.predict_proba_one(x)
        assert prediction["prediction"] == model.predict_one(x)
        model.learn_one(x, y)


def test_mistakes_get_one_line(kafka, client):
    assert "the topic does not exist" in refusal("run", kafka.url("absent"), *client)
    assert "absent" not in kafka.topics()
    nowhere = f"kafka://127.0.0.1:{free_port()}/events"
    assert f"{nowhere}: cannot reach the broker" in refusal("run", nowhere, *client)
    topic = kafka.url(kafka.topic())
    assert "would be read back" in refusal("run", topic, "--output", topic, *client)
    assert "0 records" in run("run", topic, "--until-end", *client).stderr


def test_a_csv_warm_up_carries_on_from_a_topic_with_either_client(kafka):
    with open("warm.csv", "w") as file:
        file.write("x,colour,label\n")
        file.writelines(f"{r['x']},{r['colour']},{r['label']}\n" for r in RECORDS[:150])
    run("run", "warm.csv", *STATE)
    topic = kafka.topic(3)
    for step, name in enumerate(["kafka-python", "confluent", "kafka-python"], 1):
        kafka.produce(topic, RECORDS[150 * step : 150 * step + 150])
        run("run", kafka.url(topic), *STATE, "--until-end", "--kafka-client", name)
    assert_holds("s.db", RECORDS)


def test_offsets_are_reported_but_never_resumed_from(kafka, client):
    topic, group = kafka.topic(2), kafka.name()
    kafka.produce(topic, RECORDS)
    for state in ("s.db", "again.db"):
        run("run", kafka.url(topic), "--state", state, "--until-end", "--group", group, *client)
        assert_holds(state, RECORDS)
    assert kafka.committed(group, topic) == [300, 300]


def test_added_partitions_are_picked_up(kafka, client, start):
    topic = kafka.topic()
    kafka.produce(topic, RECORDS[:300])
    learner = start("run", kafka.url(topic), *STATE, *client)
    learner.until(lambda: learned("s.db") == 300)
    kafka.admin.create_partitions([admin.NewPartitions(topic, 3)])[topic].result()
    until(lambda: len(kafka.ends(topic)) == 3)
    kafka.produce(topic, RECORDS[300:])
    learner.until(lambda: learned("s.db") == 600)
    learner.stop()
    assert_holds("s.db", RECORDS)


def test_aborted_and_open_transactions_are_not_learned(kafka, client):
    topic = kafka.topic(2)
    producer = ck.Producer(kafka.config | {"transactional.id": topic})
    producer.init_transactions(60)

    def transact(records):
        producer.begin_transaction()
        for index, record in enumerate(records):
            producer.produce(topic, json.dumps(record), partition=index % 2)
        producer.flush()

    transact(RECORDS[:100])
    producer.commit_transaction()
    transact(RECORDS[200:300])
    producer.abort_transaction()
    transact(RECORDS[100:200])
    run("run", kafka.url(topic), *STATE, "--until-end", *client)
    assert_holds("s.db", RECORDS[:100])
    producer.commit_transaction()
    until(lambda: sum(kafka.ends(topic).values()) == 306)
    run("run", kafka.url(topic), *STATE, "--until-end", *client)
    assert_holds("s.db", RECORDS[:200])


def test_a_recreated_topic_stops_a_restart(kafka, client):
    topic = kafka.topic()
    arguments = ["run", kafka.url(topic), *STATE, "--until-end", *client]
    kafka.produce(topic, RECORDS[:100])
    run(*arguments)
    kafka.delete(topic)
    kafka.produce(kafka.topic(name=topic), RECORDS[100:])
    assert "has been recreated" in refusal(*arguments)
    assert_holds("s.db", RECORDS[:100])
    run(*arguments, "--accept-reset")
    assert_holds("s.db", RECORDS)


def test_a_recreated_topic_stops_a_running_learner(kafka, client, start):
    topic = kafka.topic()
    kafka.produce(topic, RECORDS[:100])
    learner = start("run", kafka.url(topic), *STATE, *client)
    learner.until(lambda: learned("s.db") == 100)
    kafka.delete(topic)
    kafka.produce(kafka.topic(name=topic), RECORDS[100:])
    assert learner.wait() == 2
    learner.says("error: .*(recreated|deleted|does not exist)")
    assert_holds("s.db", RECORDS[:100])


@pytest.mark.parametrize("deleted", ["input", "output"])
def test_a_deleted_topic_stops_the_run_and_stays_deleted(kafka, client, start, deleted):
    topics = {"input": kafka.topic(), "output": kafka.topic()}
    kafka.produce(topics["input"], RECORDS[:100])
    output = ["--output", kafka.url(topics["output"])]
    learner = start("run", kafka.url(topics["input"]), *output, *STATE, *client)
    learner.until(lambda: learned("s.db") == 100)
    kafka.delete(topics[deleted])
    if deleted == "output":
        kafka.produce(topics["input"], RECORDS[100:])
    learner.says(f"error: .*/{topics[deleted]}: the topic has been deleted")
    assert learner.wait() == 2
    assert topics[deleted] not in kafka.topics()
    assert_holds("s.db", RECORDS[:100])


def test_records_lost_to_retention_are_counted(kafka, client):
    topic = kafka.topic()
    arguments = ["run", kafka.url(topic), *STATE, "--until-end", *client]
    kafka.produce(topic, RECORDS[:100])
    run(*arguments)
    kafka.produce(topic, RECORDS[100:])
    kafka.expire(topic, 250)
    assert "up to 150 records were deleted by retention" in refusal(*arguments)
    run(*arguments, "--accept-reset")
    assert_holds("s.db", RECORDS[:100] + RECORDS[250:])


def test_an_aborted_transaction_that_a_run_has_passed_may_expire(kafka, client):
    topic = kafka.topic()
    arguments = ["run", kafka.url(topic), *STATE, "--until-end", *client]
    kafka.produce(topic, RECORDS[:100])
    kafka.abort(topic, 10)
    run(*arguments)
    kafka.produce(topic, RECORDS[100:])
    kafka.expire(topic, 111)
    run(*arguments)
    assert_holds("s.db", RECORDS)


def test_a_refused_send_stops_the_run_before_its_checkpoint(kafka, client):
    keyed_only = kafka.topic(config={"cleanup.policy": "compact"})
    write_lines("in.jsonl", RECORDS)
    result = run("run", "in.jsonl", *STATE, "--output", kafka.url(keyed_only), *client, status=2)
    assert "a record was refused" in result.stderr
    assert learned("s.db") == 0


def test_poison_records_keep_their_bytes_and_cause_no_crash_loop(kafka, client):
    poison = [b"{", b"\xff\xfe", b"[1]", b"", b"[" * 10_000 + b"]" * 10_000, b'{"x": "word"}']
    oversize = b'{"t": "' + b"x" * 1_500_000 + b'"}'
    topic = kafka.topic(config={"max.message.bytes": "4000000"})
    dead = kafka.topic(config={"max.message.bytes": "100000"})
    values = [*RECORDS[:10], *poison, oversize, None, *RECORDS[10:]]
    kafka.produce(topic, values, key=b"\x00k", headers=[("null", None)])
    arguments = ["run", kafka.url(topic), *STATE, "--until-end", *client]
    assert "7 rejected, 1 skipped" in run(*arguments, "--dead-letter", kafka.url(dead)).stderr
    assert "0 records" in run(*arguments, "--dead-letter", kafka.url(dead)).stderr
    assert_holds("s.db", RECORDS)
    *letters, cut = kafka.messages(dead)
    assert [(letter.key(), letter.value()) for letter in letters] == [(b"\x00k", v) for v in poison]
    headers = dict(cut.headers())
    assert oversize.startswith(cut.value())
    assert headers["streamnb.truncated"] == f"from {len(oversize) + 2} bytes".encode()
    place = [headers[f"__connect.errors.{name}"] for name in ("topic", "partition", "offset")]
    assert place == [topic.encode(), b"0", b"16"]
    assert b"over the limit" in headers["__connect.errors.exception.message"]


def test_an_oversize_record_is_kept_whole_where_the_topic_allows(kafka, client):
    roomy = {"max.message.bytes": "4000000"}
    topic, dead, value = kafka.topic(config=roomy), kafka.topic(config=roomy), b"x" * 2_000_000
    kafka.produce(topic, [value])
    run("run", kafka.url(topic), "--until-end", "--dead-letter", kafka.url(dead), *client)
    assert [letter.value() for letter in kafka.messages(dead)] == [value]


def test_a_catch_up_expires_nothing_that_has_a_label(kafka, client):
    """Days of old records, with a wait of an hour: only event time can get this right."""
    records = [record | {"id": index} for index, record in enumerate(made_up(12_000))]
    events, labels = kafka.topic(3), kafka.topic(2)
    start_ms = int(time.time() - 6 * 86400) * 1000
    padded = [features(r) | {"id": r["id"], "pad": "x" * 500} for r in records]
    kafka.produce(events, padded, timestamp=lambda i: start_ms + 30_000 * i)
    late = [{"id": r["id"], "label": r["label"]} for r in records]
    kafka.produce(labels, late, timestamp=lambda i: start_ms + 30_000 * i + 600_000)
    flags = ["--id", "id", "--label-wait", "1h", "--ignore", "pad", "--default-label", "none"]
    run(
        "run",
        kafka.url(events),
        "--labels",
        kafka.url(labels),
        *flags,
        *STATE,
        "--until-end",
        *client,
    )
    assert_holds("s.db", records)
    assert inspect("s.db")["waiting"]["learned"] == 121


def test_half_life_follows_the_records_timestamps(kafka, client):
    topic, now_ms = kafka.topic(), int(time.time()) * 1000
    kafka.produce(
        topic, [{"label": "new"}, {"label": "old"}], timestamp=lambda i: now_ms - 7_200_000 * i
    )
    run("run", kafka.url(topic), "--half-life", "1h", *STATE, "--until-end", *client)
    assert inspect("s.db")["classes"] == pytest.approx({"new": 1, "old": 0.25})

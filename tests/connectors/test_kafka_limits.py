"""Topics, quotas and properties that are not the defaults, and one topic under two names."""

import random
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from support.cluster import opening
from support.commands import until

from streamnb.connectors.kafka import sink
from streamnb.connectors.kafka.sink import open_sink
from streamnb.connectors.kafka.snapshots import open_snapshots
from streamnb.connectors.kafka.source import open_source
from streamnb.engine.errors import RunError
from streamnb.engine.protocols import DeadLetter

NOISE = random.Random(0).randbytes(1_048_400)
OPENERS = {"records": open_source, "publish": open_snapshots, "score": open_snapshots}


@pytest.fixture
def end(client):
    """Opens the ends of one run."""
    run = opening(client)

    def opened(address, role, properties=None):
        given = replace(run, role=role, settings=opening(client, role, properties).settings)
        return cleanup.enter_context(closing(OPENERS.get(role, open_sink)(address, given)))

    with ExitStack() as cleanup:
        yield opened


@pytest.mark.parametrize(
    ("config", "properties"),
    [
        *(({"compression.type": codec}, {}) for codec in ("gzip", "snappy", "lz4", "zstd")),
        ({}, {"compression.codec": "snappy", "batch.size": 5_000_000}),
        ({"segment.bytes": str(1 << 20), "max.message.bytes": "4000000"}, {}),
        ({"cleanup.policy": "compact", "max.message.bytes": "2000"}, {}),
    ],
)
def test_a_dead_letter_is_cut_to_what_its_topic_takes(kafka, end, config, properties):
    topic = kafka.topic(config=config)
    dead = end(kafka.url(topic), "dead-letter", properties)
    dead.reject(DeadLetter("in:0:7", "é" * 1000 * ("cleanup.policy" in config), None, NOISE))
    dead.flush()
    (letter,) = kafka.messages(topic)
    assert len(letter.value()) > (1000 if "cleanup.policy" in config else 1_000_000)
    assert NOISE.startswith(letter.value())
    assert "streamnb.truncated" in dict(letter.headers())


@pytest.mark.parametrize("policy", ["delete", "compact,delete", "compact"])
def test_a_model_topic_is_kept_from_expiring(kafka, end, caplog, policy):
    topic = kafka.topic(config={"cleanup.policy": policy, "retention.ms": "3600000"})
    snapshots = end(kafka.url(topic), "publish")
    snapshots.latest()
    assert kafka.setting(topic, "cleanup.policy") == policy
    snapshots.publish({"model": 1})
    until(lambda: kafka.setting(topic, "cleanup.policy") == "compact")
    assert kafka.setting(topic, "retention.ms") == "3600000"
    assert ("retention can delete the model" in caplog.text) == (policy != "compact")


def test_flat_records_go_to_a_topic_as_json(kafka, end):
    topic, records = kafka.topic(), [{"id": "é", "x": 1.5, "y": None}, {"id": "b"}]
    examples = end(kafka.url(topic), "examples")
    examples.write_records(records)
    examples.flush()
    assert kafka.read(topic) == records


def test_the_last_snapshot_waits_out_a_quota(kafka, client, monkeypatch, caplog):
    monkeypatch.setattr(sink, "_PATIENCE_SECONDS", 0.4)
    address, parts = kafka.url(kafka.name()), {"model": random.Random(0).randbytes(3_900_000)}
    run = opening(client, "publish", {"client.id": kafka.throttled(300_000)})
    with closing(open_snapshots(address, run)) as snapshots:
        snapshots.latest()
        run.stopping.set()
        snapshots.publish(parts)
    assert "a quota holds it back" in caplog.text
    with closing(open_snapshots(address, opening(client, "score"))) as snapshots:
        assert snapshots.latest() == parts


def test_a_batch_that_is_refused_in_a_flush_gets_our_message(kafka, end):
    """kafka-python splits such a batch, and its flush then loses track of it."""
    topic = kafka.topic()
    dead = end(kafka.url(topic), "dead-letter", {"linger.ms": 1000})
    kafka.configure(topic, "max.message.bytes", "1000")
    for _ in range(4):
        dead.reject(DeadLetter("in:0:7", "bad", None, NOISE[:2000]))
    with pytest.raises(RunError, match=f"{topic}: a record was refused"):
        dead.flush()


@pytest.mark.parametrize(
    "properties",
    [
        {"connections.max.idle.ms": 0, "fetch.max.bytes": 500_000, "reconnect.backoff.ms": 1100},
        {"connections.max.idle.ms": 2000, "fetch.max.bytes": 0, "max.partition.fetch.bytes": 1},
        {"fetch.wait.max.ms": 100_000, "batch.size": 0, "metadata.max.age.ms": 86_400_000},
    ],
)
def test_a_property_means_the_same_to_both_clients(kafka, client, end, properties):
    address = kafka.url(kafka.topic())
    with closing(open_sink(address, opening(client, "dead-letter", properties))) as writer:
        writer.reject(DeadLetter("in:0:7", "bad", None, NOISE[:900_000]))
        writer.flush()
    (batch,) = until(end(address, "records", properties).poll)
    assert batch.original(0) == (None, NOISE[:900_000])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("records", "output", "would be read back"),
        ("publish", "records", "would be read back"),
        ("score", "dead-letter", "snapshots would be mixed"),
        ("output", "dead-letter", "both the output and the dead-letter topic"),
        ("records", "records", "given twice"),
    ],
)
def test_a_topic_has_one_use_however_it_is_spelled(kafka, end, first, second, message):
    topic, port = kafka.topic(), kafka.address.rpartition(":")[2]
    end(kafka.url(topic), first)
    with pytest.raises(RunError, match=message):
        end(f"KAFKA://localhost:{port},{kafka.address}/{topic}/", second)
    assert kafka.ends(topic) == {0: 0}

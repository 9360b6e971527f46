"""Rows on the model topic."""

import random
from contextlib import ExitStack, closing

import pytest
from support.cluster import opening

from streamnb.connectors.kafka.client import Unreachable
from streamnb.connectors.kafka.rows import RowWriter, read_rows
from streamnb.connectors.kafka.snapshots import TopicSnapshots
from streamnb.engine.protocols import RowSnapshots

LIMITED = {"cleanup.policy": "compact", "max.message.bytes": "20000"}
ROWS = {
    f"w/history/{index}": random.Random(index).randbytes(size)
    for index, size in enumerate([16_384, 0, 70_000, 5, 19_700, 16_384])
}


@pytest.fixture
def topic(kafka):
    return kafka.topic(config=LIMITED)


@pytest.fixture
def join(kafka, client):
    def opened(topic, role):
        snapshots = TopicSnapshots(kafka.url(topic), opening(client, role))
        cleanup.enter_context(closing(snapshots))
        return snapshots, snapshots.latest()

    with ExitStack() as cleanup:
        yield opened


def compacted(messages):
    """The last record of each key, without tombstones: what Kafka's cleaner leaves in the end."""
    last = {message.key(): message for message in messages}
    return [m for m in messages if last[m.key()] is m and m.value() is not None]


def offsets_read(snapshots, monkeypatch, limit=None):
    """Notes what its consumer gives from now on. After `limit` polls with records, it fails."""
    seen, poll = [], snapshots._consumer.poll

    def noting(seconds):
        if limit is not None and len(seen) >= limit:
            raise Unreachable("down")
        polled = poll(seconds)
        seen.extend(fetched.offsets[0] for fetched in polled)
        return polled

    monkeypatch.setattr(snapshots._consumer, "poll", noting)
    return seen


def test_rows_arrive_and_new_ones_cost_no_scan(kafka, topic, join, monkeypatch):
    learner, _ = join(topic, "publish")
    assert isinstance(learner, RowSnapshots)
    learner.publish_rows(iter(ROWS.items()))
    learner.publish({"n": 1})
    scorer, parts = join(topic, "score")
    assert parts == {"n": 1}
    assert dict(scorer.rows(ROWS)) == ROWS
    end, seen = kafka.ends(topic)[0], offsets_read(scorer, monkeypatch)
    learner.publish_rows([("w/history/0", None), ("new", b"row")])
    learner.publish({"n": 2})
    assert kafka.messages(topic)[-1].key() == b"manifest"
    assert scorer.latest() == {"n": 2}
    assert list(scorer.rows(["new"])) == [("new", b"row")]
    assert min(seen) >= end
    assert list(scorer.rows(["new", "never published"])) == [("new", b"row")]
    assert dict(scorer.rows(["w/history/2"])) == {"w/history/2": ROWS["w/history/2"]}


def test_a_restarted_learner_removes_every_piece(kafka, topic, join, monkeypatch):
    learner, _ = join(topic, "publish")
    learner.publish_rows(ROWS.items())
    learner.publish({"n": 1})
    learner.publish_rows([("w/history/4", None)])
    with monkeypatch.context() as patch:  # it dies between the manifest and the tombstones
        patch.setattr(RowWriter, "remove", lambda _: False)
        learner.publish({"n": 2})
    learner, parts = join(topic, "publish")
    assert parts == {"n": 2}
    learner.publish_rows((key, None) for key in ROWS if key[-1] in "0123")
    learner.publish({"n": 3})
    left = [message.key() for message in compacted(kafka.messages(topic))]
    assert left == [b"row/w/history/5", b"1/0", b"0/0", b"manifest"]


def test_what_a_crash_or_a_larger_snapshot_left_behind_is_removed(kafka, topic, join):
    learner, _ = join(topic, "publish")
    for _ in range(2):
        learner.publish({"large": ROWS["w/history/2"]})
    learner.publish_rows(ROWS.items())  # and it dies
    learner, _ = join(topic, "publish")
    learner.publish_rows([("w/history/3", b"again")])
    for n in range(2):
        learner.publish({"n": n})
    left = {message.key() for message in compacted(kafka.messages(topic))}
    assert left == {b"row/w/history/3", b"0/0", b"1/0", b"manifest"}


def test_a_reading_that_is_cut_short_never_looks_complete():
    def scan(start, stop):
        yield from [(0, b"row/a", b"left by a crash"), (1, b"row/b", b"2")]
        raise Unreachable("before the true one")

    found = {}
    with pytest.raises(Unreachable):
        found.update(read_rows(scan, ["a", "b"], [(0, 3)]))
    assert found.keys() == {"a"}


def test_a_crash_before_the_manifest_leaves_the_last_snapshot_whole(kafka, topic, join):
    learner, _ = join(topic, "publish")
    learner.publish_rows(ROWS.items())
    learner.publish({"n": 1})
    again = [(key, ROWS[key]) for key in ("w/history/0", "w/history/2")]
    learner.publish_rows([("w/history/3", None), ("orphan", b"x"), *again])
    messages = kafka.messages(topic)[:-2]  # it dies amid the pieces of a row
    kept = {message.offset() for message in compacted(messages)}
    cleaned = kafka.topic(config={"cleanup.policy": "compact"})
    # A chunk of no snapshot stands in for each record that is gone, so that offsets stay.
    keys = [message.key() if message.offset() in kept else b"1/99" for message in messages]
    kafka.produce(cleaned, [message.value() for message in messages], key=keys.__getitem__)
    scorer, parts = join(cleaned, "score")
    assert parts == {"n": 1}
    assert dict(scorer.rows(ROWS)) == ROWS


def test_an_outage_ends_the_rows_and_the_rest_come_later(topic, join, monkeypatch):
    rows = {str(index): b"%d" % index for index in range(1000)}
    learner, _ = join(topic, "publish")
    learner.publish_rows(rows.items())
    learner.publish({})
    scorer, _ = join(topic, "score")
    with monkeypatch.context() as patch:
        offsets_read(scorer, patch, limit=1)
        some = dict(scorer.rows(rows))
    assert 0 < len(some) < len(rows)
    assert some | dict(scorer.rows(rows.keys() - some)) == rows

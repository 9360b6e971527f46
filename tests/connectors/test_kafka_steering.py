"""What the timeline needs of a topic: pausing, positions inside what was polled, and `behind`."""

import random
import time
from collections import defaultdict
from contextlib import ExitStack, closing

import confluent_kafka as ck
import pytest
from support.cluster import opening
from support.commands import until

from streamnb.connectors.kafka.source import open_source
from streamnb.engine.errors import RunError
from streamnb.engine.protocols import SteeredSource


class Reader:
    def __init__(self, source):
        self.source, self.places = source, defaultdict(list)

    def poll(self):
        for batch in self.source.poll():
            self.places[int(batch.lane.rpartition(":")[2])] += batch.places

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            self.poll()
            time.sleep(0.001)

    def idle(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)


@pytest.fixture
def read(kafka, client):
    def opened(topic, position=None, **settings):
        given = opening(client, **settings)
        given.positions.update({f"kafka:{topic}": position})
        return Reader(cleanup.enter_context(closing(open_source(kafka.url(topic), given))))

    with ExitStack() as cleanup:
        yield opened


def test_pausing_neither_loses_nor_repeats(kafka, read):
    topic, chance = kafka.topic(4), random.Random(0)
    kafka.produce(topic, [{"x": "x" * 100}] * 9000, partition=lambda i: i % 3)
    reader = read(topic)
    assert isinstance(reader.source, SteeredSource)
    reader.source.pause(f"{topic}:0", True)  # before it has given anything
    reader.until(lambda: reader.places[1])
    assert not reader.places[0]

    def flipped():
        if chance.random() < 0.1:
            reader.source.pause(f"{topic}:{chance.randrange(4)}", chance.random() < 0.5)
        return not reader.source.status().behind

    reader.until(flipped)
    assert [reader.places[p] for p in range(4)] == [list(range(3000))] * 3 + [[]]


def test_a_position_lies_inside_what_was_polled(kafka, read):
    topic, group = kafka.topic(2), kafka.name()
    kafka.produce(topic, [{"x": 1}] * 20)
    reader = read(topic, until_end=True, state="s.db", group=group)
    reader.until(lambda: reader.source.status().ended)
    position = reader.source.position_at({f"{topic}:1": 4})
    reader.source.committed()
    until(lambda: kafka.committed(group, topic) == [10, 4])
    again = read(topic, position, until_end=True)
    kafka.produce(topic, [{"x": 1}] * 2)
    again.source.pause(f"{topic}:0", True)
    again.source.pause(f"{topic}:0", False)
    again.until(lambda: again.source.status().ended)
    assert again.places == {1: [4, 5, 6, 7, 8, 9]}
    assert again.source.position()["offsets"] == [[0, 10], [1, 10]]


def test_places_in_a_topic_that_is_gone_are_never_stored(kafka, read):
    topic = kafka.topic()
    kafka.produce(topic, [{"x": 1}] * 10)
    strict, lenient = read(topic, until_end=True), read(topic, until_end=True, accept_reset=True)
    for reader in (strict, lenient):
        reader.until(lambda: reader.source.status().ended)  # noqa: B023
    kafka.delete(topic)
    kafka.produce(kafka.topic(name=topic), [{"x": 2}] * 20)
    with pytest.raises(RunError, match="recreated"):
        strict.source.position_at({f"{topic}:0": 5})
    for place in (5, 7):
        assert lenient.source.position_at({f"{topic}:0": place})["offsets"] == [[0, 0]]
        lenient.idle(0.1)
    lenient.source.position_at({})
    lenient.until(lambda: lenient.source.status().ended)
    assert lenient.places[0] == [*range(10), *range(20)]
    assert lenient.source.position_at({f"{topic}:0": 5})["offsets"] == [[0, 5]]


def test_only_committed_records_put_a_lane_behind(kafka, read):
    topic = kafka.topic(3)
    producer = ck.Producer(kafka.config | {"transactional.id": topic})
    producer.init_transactions(60)
    for end in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(topic, b"{}", partition=0)
        producer.flush()
        end()
    producer.begin_transaction()
    producer.produce(topic, b"{}", partition=1)
    producer.flush()
    reader = read(topic)
    assert reader.source.status().behind == [f"{topic}:0"]
    reader.until(lambda: reader.source.position()["offsets"][0] == [0, 4])
    for _ in range(30):
        reader.idle(0.01)
        assert not reader.source.status().behind
    reader.source.pause(f"{topic}:1", True)
    producer.commit_transaction()
    reader.until(lambda: reader.source.status().behind == [f"{topic}:1"])
    reader.source.pause(f"{topic}:1", False)
    reader.until(lambda: not reader.source.status().behind)
    assert reader.places == {0: [0], 1: [0]}

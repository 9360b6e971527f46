"""Brokers that stop and start, in a cluster that no other module uses."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest
from support.cluster import Cluster, local_broker
from support.commands import learned, read_lines, refusal, run, until
from support.data import sized
from support.records import assert_holds, made_up

from streamnb.connectors.kafka.client import Unreachable
from streamnb.connectors.kafka.confluent_client import ConfluentClient
from streamnb.connectors.kafka.python_client import PythonClient

CLIENTS = ("kafka-python", "confluent")
RECORDS = made_up(600)
# A run asks about its group only now and then. This is sure to be asking when the broker hangs.
ASKS_ABOUT_A_GROUP = """
import sys, time
from streamnb.connectors.kafka.client import Unreachable
from streamnb.connectors.kafka.confluent_client import ConfluentClient

address, method, topic = sys.argv[1:]
ask = getattr(ConfluentClient([address], {}), method)
while True:
    try:
        ask("asked", topic, {0: 1})
        print("answered", file=sys.stderr)
    except Unreachable as error:
        print("unreachable:", error, file=sys.stderr)
    time.sleep(0.1)
"""


@pytest.fixture(scope="module")
def broker():
    with local_broker() as broker:
        yield broker


@pytest.fixture
def own(broker):
    if not broker.listening():
        broker.start()
    return Cluster(broker.address)


def test_offsets_from_another_cluster_are_refused(kafka, own):
    topic, flags = kafka.topic(), ["--state", "s.db", "--output", "out.jsonl"]
    kafka.produce(topic, RECORDS)
    run("run", kafka.url(topic), *flags, "--until-end")
    own.produce(own.topic(name=topic), RECORDS * 2)
    assert "another cluster" in refusal("run", own.url(topic), *flags)
    assert len(read_lines("out.jsonl")) == 600


def test_the_broker_restarts_in_mid_stream(broker, own, start):
    records, before = made_up(sized(60_000)), sized(40_000)
    topic, learners = own.topic(3), {}
    own.produce(topic, records[:before])
    for name in CLIENTS:
        flags = ["--state", name, "--output", own.url(name), "--listen", "127.0.0.1:0"]
        learners[name] = start("run", own.url(topic), *flags, "--kafka-client", name).ready()
    broker.stop()
    for learner in learners.values():
        learner.says("is unreachable")
        learner.until(lambda: learner.http.get("/readyz").status_code == 503)  # noqa: B023
        assert learner.http.post("/predict", json={"x": 1}).status_code == 200
    broker.start()
    own.produce(topic, records[before:])
    for name, learner in learners.items():
        learner.until(lambda: learned(name) == len(records))  # noqa: B023
        learner.says("is reachable again")
        assert 'streamnb_lag_records{partition="2"' in learner.ready().http.get("/metrics").text
        learner.stop()
        assert_holds(name, records)
        assert len({p["source"] for p in own.read(name)}) == len(records)


def test_one_broker_of_two_restarts(broker, own, start):
    """The other keeps answering, and says that some partitions have no leader."""
    own.committed("any", own.topic())  # which puts the groups' own topic on the broker that stays

    def learner(source, state, name, *flags):
        return start("run", own.url(source), "--state", state, "--kafka-client", name, *flags)

    with local_broker(joins=broker) as second:
        until(lambda: len(own.admin.list_topics(timeout=30).brokers) == 2)
        spread, near, far = own.topic(2, nodes=[1, 2]), own.topic(nodes=[1]), own.topic(nodes=[2])
        near_out = own.topic(nodes=[1])
        own.produce(spread, RECORDS[:200])
        own.produce(near, RECORDS[:200])
        readers = {f"{n}.in": learner(spread, f"{n}.in", n) for n in CLIENTS}
        output = ["--output", own.url(far)]
        writers = {f"{n}.out": learner(near, f"{n}.out", n, *output) for n in CLIENTS}
        for state, process in (readers | writers).items():
            process.until(lambda: learned(state) == 200)  # noqa: B023

        second.stop()
        own.produce(near, RECORDS[200:])
        for process in readers.values():
            process.says("is unreachable")  # for want of a leader, or of a connection to it
        for process in writers.values():
            process.says("is unreachable or refusing")
            process.popen.terminate()
        for state, process in writers.items():
            assert process.wait() == 2
            process.says("error: .* records undelivered")
            assert_holds(state, RECORDS[:200])

        second.start()
        own.produce(spread, RECORDS[200:])
        for state, process in readers.items():
            process.until(lambda: learned(state) == 600)  # noqa: B023
            process.says("is reachable again")
            process.stop()
            assert_holds(state, RECORDS)

        second.stop(signal.SIGKILL)  # so the cluster goes on listing it for some seconds
        ends = ["--output", own.url(near_out), "--until-end"]
        again = learner(near, "kafka-python.out", "kafka-python", *ends)
        assert again.wait() == 0, again.log
        assert_holds("kafka-python.out", RECORDS)
    until(lambda: len(own.admin.list_topics(timeout=30).brokers) == 1)


def test_clients_turn_from_a_broker_that_has_left(broker, own):
    """Each client is told of a controller at random, so there are several of each kind."""
    own.committed("any", own.topic())

    def answer(request):
        """The second try must get through, or the watcher would call it an outage."""
        with suppress(Unreachable):
            return request()
        return request()

    def describes(client):
        assert answer(lambda: client.describe(near)).partitions == [0]

    def finds_the_ends(client):
        with pytest.raises(Unreachable):  # and not an offset of -1001
            client.offsets(spread, [0, 1], end=True)
        assert answer(lambda: client.offsets(moved, [0], end=True)) == {0: 600}
        with pytest.raises(Unreachable):
            client.offsets(spread, [0, 1], end=True)
        assert answer(lambda: client.describe("absent")) is None

    with local_broker(joins=broker) as second, ExitStack() as stack:
        until(lambda: len(own.admin.list_topics(timeout=30).brokers) == 2)
        spread, near = own.topic(2, nodes=[1, 2]), own.topic(nodes=[1])
        moved = own.topic(nodes=[[2, 1]])
        own.produce(moved, RECORDS)
        asked = []
        for kind in (ConfluentClient, PythonClient):
            for check in [describes] * 8 + [finds_the_ends]:
                client = stack.enter_context(closing(kind([own.address], {})))
                assert client.offsets(spread, [0, 1], end=True) == {0: 0, 1: 0}
                until(lambda: client.offsets(moved, [0], end=True) == {0: 600})  # noqa: B023
                asked.append((check, client))
        second.stop()
        until(lambda: len(own.admin.list_topics(timeout=30).brokers) == 1)
        with ThreadPoolExecutor(len(asked)) as pool:
            for checked in [pool.submit(*pair) for pair in asked]:
                checked.result()
        # Topics are made in turn, so wait for a later one. `own` may still ask the second broker.
        Cluster(own.address).topic()
        assert "absent" not in own.topics()  # looking for the brokers again creates nothing


def test_the_broker_hangs_and_then_dies(broker, own, start):
    topic = own.topic()
    own.produce(topic, RECORDS)
    run("run", own.url(topic), "--state", "s.db", "--until-end")
    scorers = [
        start("predict", "s.db", own.url(topic), "--group", name, "--kafka-client", name)
        for name in CLIENTS
    ]
    askers = [
        start(own.address, method, topic, command=[sys.executable, "-c", ASKS_ABOUT_A_GROUP])
        for method in ("report", "group_offsets")
    ]
    for name, scorer in zip(CLIENTS, scorers, strict=True):
        scorer.until(lambda: own.committed(name, topic) == [600])  # noqa: B023
    for asker in askers:
        asker.says("answered")
    try:
        broker.freeze()
        for scorer in scorers:
            scorer.popen.terminate()
        assert [scorer.wait() for scorer in scorers] == [0, 0]
        for asker in askers:
            asker.says(r"unreachable: .*\n\Z")
    finally:
        broker.stop(signal.SIGKILL)
    for asker in askers:  # the second line from now is about a request made after the kill
        lines = asker.log.count("unreachable:")
        asker.until(lambda: asker.log.count("unreachable:") >= lines + 2)  # noqa: B023
    answers = [asker.log.count("answered\n") for asker in askers]
    broker.start()  # librdkafka's admin calls abort only once the broker is back
    for asker, before in zip(askers, answers, strict=True):
        asker.until(lambda: asker.log.count("answered\n") >= before + 10)  # noqa: B023

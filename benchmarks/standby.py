"""What publishing and --exactly-once cost, and the time to restore, on simulated payments.

`python -m benchmarks.standby 0.01` runs it at a hundredth of the size.
"""

import json
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import confluent_kafka as ck
from support.cluster import Cluster, any_broker
from support.commands import Process
from support.failover import Payments, counts

from .timing import STREAMNB, print_table, race, usage

RECORDS = {"confluent": 1_000_000, "kafka-python": 100_000}
WAITING, PROBES, FEW = 1_000_000, 100, 300  # a run over so few measures the start-up
WAYS = ("--state", "--publish", "--exactly-once")


def _flags(kafka, way, output):
    flags = ["--state", "state.db", "--output", kafka.url(output)]
    if way != "--state":
        flags += ["--publish", kafka.url(kafka.name())]
    return [*flags, way] if way == "--exactly-once" else flags


def _stream(kafka, size):
    stream = Payments(kafka, unreadable=False)
    stream.add(size)
    return stream


def _seconds(stream, client, way):
    kafka, output = stream.kafka, stream.kafka.topic(2)
    command = [*STREAMNB, *stream.arguments, *_flags(kafka, way, output), "--until-end"]
    with tempfile.TemporaryDirectory() as folder:
        seconds = usage(*command, "--kafka-client", client, cwd=folder).seconds
    kafka.delete(output)
    return seconds


def throughput(kafka, client, size, rounds):
    """By the wall clock, as most of the cost is waiting for the broker."""
    runs = {count: _stream(kafka, count) for count in (FEW, size)}
    best = race(
        {
            (way, count): lambda way=way, stream=stream: _seconds(stream, client, way)
            for way in WAYS
            for count, stream in runs.items()
        },
        rounds,
    )
    rates = [(size - FEW) / (best[way, size] - best[way, FEW]) for way in WAYS]
    for way, rate, before in zip(WAYS, rates, [None, *rates], strict=False):
        cost = before and 100 * (1 - rate / before)
        yield {"client": client, "adding": way, "records a second": rate, "cost, %": cost}


def latency(kafka, way, probes):
    """From a record's sending until a read_committed consumer has its prediction."""
    events, output, waits = kafka.topic(), kafka.topic(), []
    producer = ck.Producer(kafka.config | {"linger.ms": 0})
    consumer = ck.Consumer(kafka.config | {"group.id": kafka.name(), "fetch.wait.max.ms": 10})
    consumer.assign([ck.TopicPartition(output, 0, 0)])
    with tempfile.TemporaryDirectory() as folder, closing(consumer):
        arguments = ["run", kafka.url(events), "--id", "id", *_flags(kafka, way, output)]
        learner = Process(*arguments, cwd=folder)
        try:
            for index in range(probes + 1):  # the first waits for the start-up
                time.sleep(index * 0.618 % 1)  # so that they fall anywhere between two checkpoints
                began = time.monotonic()
                producer.produce(events, json.dumps({"id": index, "x": index, "label": "a"}))
                assert json.loads(consumer.poll(120).value())["id"] == str(index)
                waits.append(1000 * (time.monotonic() - began))
        finally:
            learner.kill()
    return {"with": way, "median ms": statistics.median(waits[1:]), "longest ms": max(waits[1:])}


def restoring(kafka, size):
    """A whole command with nothing new to read, beside one that still has its state file."""
    stream, models = Payments(kafka, unreadable=False), kafka.url(kafka.name())
    stream.add(size, labelled=False)
    command = [*STREAMNB, *stream.arguments, "--label-wait", "365d", "--until-end"]
    command += ["--publish", models, "--state", "state.db", "--kafka-client"]
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder, "state.db")
        usage(*command, "confluent", cwd=folder)
        for client in RECORDS:
            kept = usage(*command, client, cwd=folder).seconds
            state.unlink()
            lost = usage(*command, client, cwd=folder).seconds
            assert counts(state)["scored"] == size
            row = {"client": client, "waiting": size, "MB": state.stat().st_size / 1e6}
            yield row | {"seconds to restore": lost, "with the file": kept}


def tables(share=1.0):
    rounds = 3 if share == 1 else 1
    with any_broker() as address:
        kafka = Cluster(address)
        sizes = {client: max(2 * FEW, int(share * size)) for client, size in RECORDS.items()}
        yield [row for pair in sizes.items() for row in throughput(kafka, *pair, rounds)]
        yield [latency(kafka, way, max(3, int(share * PROBES))) for way in WAYS[1:]]
        yield list(restoring(kafka, int(share * WAITING)))


if __name__ == "__main__":
    for rows in tables(float(sys.argv[1])):
        print_table(rows)

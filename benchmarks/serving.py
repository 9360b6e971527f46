"""/predict at 200 requests a second, idle and with the learner flat out."""

import os
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import confluent_kafka
import numpy as np
from broker import free_port
from support.cluster import Cluster, local_broker
from support.commands import Process
from support.data import stream

from . import records
from .load import Client
from .timing import STREAMNB, peer

RATE, SECONDS, ROUNDS = 200, 5, 3
FEW, MANY = 1000, 6_000_000  # the long input must outlast a measurement


@contextmanager
def serving(command, learned):
    """A client for a server that has learned so many events."""
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        process = Process(command=list(map(str, command(port))), cwd=folder)
        client = Client(port, stream("elec2")[0][0])

        def warm():
            with suppress(ConnectionError):
                return client.version() >= learned

        try:
            process.until(warm)
            yield client
        finally:
            process.kill()


def ours(source, *flags):
    stored = ["--state", "state.db", "--output", "out.jsonl"]
    return lambda port: [*STREAMNB, "run", source, *stored, "--listen", f"127.0.0.1:{port}", *flags]


def theirs(source):
    return lambda port: [*peer("fastapi_river"), source, port]


def ingest(client, work):
    """What `work` gives, and the events learned each second meanwhile."""
    first, began = client.version(), time.perf_counter()
    result = work()
    last = client.version()
    assert last < MANY
    return result, (last - first) / (time.perf_counter() - began)


def measured(server, few, many):
    with serving(server(few), FEW) as client:
        idle, requests = client.paced(RATE, SECONDS), client.flat_out(2)
    with serving(server(many), FEW) as client:
        _, alone = ingest(client, lambda: time.sleep(3))
        busy, shared = ingest(client, lambda: client.paced(RATE, SECONDS))
    return {
        "idle p50, ms": 1e3 * np.median(idle),
        "idle p99, ms": 1e3 * np.quantile(idle, 0.99),
        "ingesting p50, ms": 1e3 * np.median(busy),
        "ingesting p99, ms": 1e3 * np.quantile(busy, 0.99),
        "events a second": alone,
        "% kept under load": 100 * shared / alone,
        "idle requests a second": requests,
    }


def freshness(cluster, kafka_client):
    """From producing an event on a quiet topic until /predict has it."""
    topic, delays = cluster.topic(3), []
    producer = confluent_kafka.Producer(cluster.config | {"linger.ms": 0})
    with serving(ours(cluster.url(topic), "--kafka-client", kafka_client), 0) as client:
        for index, value in enumerate(records.encoded(41)):
            time.sleep(0.15 + 0.013 * (index % 7))
            began = time.perf_counter()
            producer.produce(topic, value)
            while client.version() <= index:
                assert time.perf_counter() < began + 60
                time.sleep(0.001)
            delays.append(1e3 * (time.perf_counter() - began))
    delays = delays[1:]  # the first includes the producer's connecting
    return {"client": kafka_client, "median, ms": np.median(delays), "worst, ms": max(delays)}


def tables():
    lines = list(records.encoded(40_000))
    with tempfile.TemporaryDirectory() as folder, local_broker() as broker:
        cluster = Cluster(broker.address)
        yield [freshness(cluster, name) for name in ("confluent", "kafka-python")]
        files = [
            records.write(Path(folder, "few.jsonl"), lines[:FEW]),
            records.write(Path(folder, "many.jsonl"), lines * (MANY // len(lines))),
        ]
        few, many = cluster.topic(3), cluster.topic(3)
        cluster.produce(few, lines[:FEW])
        for _ in range(MANY // len(lines)):
            cluster.produce(many, lines)
        os.sync()  # or writing all that back would disturb the first round
        jobs = {
            "streamnb, from a file": (ours, *files),
            "streamnb, from a topic": (ours, cluster.url(few), cluster.url(many)),
            "FastAPI and River, from a file": (theirs, *files),
        }
        rounds = [{name: measured(*job) for name, job in jobs.items()} for _ in range(ROUNDS)]
    yield [
        {f"median of {ROUNDS} rounds": figure}
        | {name: np.median([found[name][figure] for found in rounds]) for name in jobs}
        for figure in rounds[0]["streamnb, from a file"]
    ]

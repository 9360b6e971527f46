"""Sends made-up orders to the topic `events`, and a little later their outcomes to `labels`."""

import argparse
import json
import random
import signal
import sys
import time
import uuid
from collections import deque
from contextlib import closing, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer, errors

TOPICS = ("events", "labels")
LABEL_DELAY_SECONDS = 2.0
BROKER_WAIT_SECONDS = 120


def create_topics(servers: str) -> None:
    deadline = time.monotonic() + BROKER_WAIT_SECONDS
    while True:
        try:
            with closing(KafkaAdminClient(bootstrap_servers=servers)) as admin:
                for topic in TOPICS:
                    with suppress(errors.TopicAlreadyExistsError):
                        admin.create_topics({topic: {"num_partitions": 6, "replication_factor": 1}})
            return
        except errors.KafkaError as error:
            if time.monotonic() > deadline:
                sys.exit(f"cannot create the topics on {servers}: {error}")
            time.sleep(1)


def order() -> tuple[dict[str, Any], str]:
    returned = random.random() < 0.3
    departments = {"shoes": 6 if returned else 2, "books": 1 if returned else 4, "garden": 2}
    features = {
        "id": uuid.uuid4().hex,
        "department": random.choices(list(departments), list(departments.values()))[0],
        "price": round(abs(random.gauss(85 if returned else 50, 22)), 2),
        "days_to_deliver": round(abs(random.gauss(5 if returned else 3, 1.2)), 1),
        "several_sizes": random.random() < (0.5 if returned else 0.05),
    }
    return features, "returned" if returned else "kept"


def produce(servers: str, orders_per_second: float) -> None:
    outcomes: deque[tuple[float, dict[str, Any]]] = deque()
    with closing(KafkaProducer(bootstrap_servers=servers, linger_ms=20)) as producer:

        def send(topic: str, record: dict[str, Any]) -> None:
            producer.send(topic, json.dumps(record).encode(), record["id"].encode())

        while True:
            (features, label), now = order(), time.monotonic()
            send("events", features)
            outcomes.append((now + LABEL_DELAY_SECONDS, {"id": features["id"], "label": label}))
            while outcomes[0][0] <= now:
                send("labels", outcomes.popleft()[1])
            time.sleep(1 / orders_per_second)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("servers", metavar="HOST:PORT")
    parser.add_argument("--orders-per-second", type=float, default=200)
    parser.add_argument("--topics-only", action="store_true", help="create the topics, and end")
    arguments = parser.parse_args()
    if not arguments.orders_per_second > 0:
        parser.error("--orders-per-second must be above 0")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        create_topics(arguments.servers)
        if not arguments.topics_only:
            produce(arguments.servers, arguments.orders_per_second)


if __name__ == "__main__":
    main()

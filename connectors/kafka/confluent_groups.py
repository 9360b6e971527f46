"""A group's offsets, read and stored by a consumer that never joins it.

librdkafka's admin calls for this crash the process when the group's coordinator moves or hangs.
"""

import time
from typing import Any

from confluent_kafka import Consumer, KafkaException, TopicPartition

from .client import REQUEST_SECONDS, Unreachable


def _checked(answers: list[TopicPartition]) -> list[TopicPartition]:
    for where in answers:
        if where.error:
            raise KafkaException(where.error)
    return answers


class GroupOffsets:
    def __init__(self, config: dict[str, Any], group: str) -> None:
        self._answers: list[tuple[Any, list[TopicPartition]]] = []
        self._asked, answers = 0, self._answers
        own = {
            "group.id": group,
            "enable.auto.commit": False,
            "on_commit": lambda error, offsets: answers.append((error, offsets)),
        }
        self._consumer: Any = Consumer(config | own)

    def read(self, partitions: list[TopicPartition]) -> list[TopicPartition]:
        self._consumer.poll(0)  # or its notices of lost connections would pile up
        return _checked(self._consumer.committed(partitions, REQUEST_SECONDS))

    def store(self, offsets: list[TopicPartition]) -> None:
        # A synchronous commit would wait for as long as an outage lasts.
        self._consumer.commit(offsets=offsets, asynchronous=True)
        self._asked += 1
        deadline = time.monotonic() + REQUEST_SECONDS
        while len(self._answers) < self._asked:
            if time.monotonic() > deadline:
                raise Unreachable("the group's coordinator did not answer")
            self._consumer.poll(0.02)
        error, stored = self._answers[-1]
        self._answers.clear()
        self._asked = 0
        if error:
            raise KafkaException(error)
        _checked(stored)

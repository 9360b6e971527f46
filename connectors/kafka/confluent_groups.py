"""A group's offsets, read and stored by a consumer that never joins it.

librdkafka's admin calls for this crash the process when the group's coordinator moves or hangs.
"""

import time
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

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
        self._refusal: Any = None

    def _poll(self, seconds: float) -> None:
        """A refusal of the group is told once, and requests then only time out."""
        notice = self._consumer.poll(seconds)
        if notice is not None and notice.error().code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            self._refusal = notice.error()
        if self._refusal:
            raise KafkaException(self._refusal)

    def read(self, partitions: list[TopicPartition]) -> list[TopicPartition]:
        self._poll(0)  # or its notices of lost connections would pile up
        return _checked(self._consumer.committed(partitions, REQUEST_SECONDS))

    def store(self, offsets: list[TopicPartition]) -> None:
        self._poll(0)
        # A synchronous commit would wait for as long as an outage lasts.
        self._consumer.commit(offsets=offsets, asynchronous=True)
        self._asked += 1
        deadline = time.monotonic() + REQUEST_SECONDS
        while len(self._answers) < self._asked:
            if time.monotonic() > deadline:
                raise Unreachable("the group's coordinator did not answer")
            self._poll(0.02)
        error, stored = self._answers[-1]
        self._answers.clear()
        self._asked = 0
        if error:
            raise KafkaException(error)
        _checked(stored)

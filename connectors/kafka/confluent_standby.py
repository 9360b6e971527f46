"""Transactions and a group's membership, with confluent-kafka."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from confluent_kafka import OFFSET_END, Consumer, KafkaException, TopicPartition

from .client import REQUEST_SECONDS, KafkaFault, Producer, one_line


def _done(call: Callable[..., None], *seconds: float) -> bool:
    try:
        call(*seconds)
    except KafkaException as exception:
        if exception.args[0].retriable():
            return False
        raise KafkaFault(one_line(exception.args[0].str())) from None
    return True


class ConfluentTransactions:
    def __init__(
        self, producer: Any, batch_bytes: int, for_topic: Callable[[str, Sequence[int]], Producer]
    ) -> None:
        self._producer, self.batch_bytes, self._for_topic = producer, batch_bytes, for_topic

    def producer(self, topic: str, partitions: Sequence[int]) -> Producer:
        return self._for_topic(topic, partitions)

    def fence(self, seconds: float) -> bool:
        return _done(self._producer.init_transactions, seconds)

    def begin(self) -> None:
        _done(self._producer.begin_transaction)

    def commit(self, seconds: float) -> bool:
        return _done(self._producer.commit_transaction, seconds)


class ConfluentMember:
    def __init__(
        self, config: dict[str, Any], topic: str, is_passing: Callable[[Any], bool]
    ) -> None:
        self._consumer = Consumer(config | {"partition.assignment.strategy": "cooperative-sticky"})
        self._is_passing, self._holds = is_passing, False
        self._consumer.subscribe([topic], on_assign=self._given, on_revoke=self._taken)

    def _given(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        ends = [TopicPartition(each.topic, each.partition, OFFSET_END) for each in partitions]
        consumer.incremental_assign(ends)
        consumer.pause(ends)
        self._holds |= bool(partitions)

    def _taken(self, _: Any, partitions: list[TopicPartition]) -> None:
        self._holds &= not partitions

    def holds(self, seconds: float) -> bool:
        notice = self._consumer.poll(seconds)
        if notice is not None and (error := notice.error()) and not self._is_passing(error):
            raise KafkaFault(one_line(error.str()))
        return self._holds

    def close(self) -> None:
        closing = threading.Thread(target=self._consumer.close, name="kafka-close", daemon=True)
        closing.start()
        closing.join(REQUEST_SECONDS)

"""Transactions and a group's membership, with kafka-python."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import kafka
from kafka import errors
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

from .client import KafkaFault, Producer, one_line


@contextmanager
def _fatal() -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        raise KafkaFault(one_line(error)) from None


def _is_ready(await_ready: Callable[..., bool], node: Any, timeout_ms: int) -> bool:
    """Where the client's own raises, its sender forgets the request and waits for it for ever."""
    try:
        return await_ready(node, timeout_ms)
    except errors.KafkaError:
        time.sleep(0.05)
        return False


class PythonTransactions:
    def __init__(
        self, producer: Any, batch_bytes: int, for_topic: Callable[[str, Sequence[int]], Producer]
    ) -> None:
        self._producer, self.batch_bytes, self._for_topic = producer, batch_bytes, for_topic
        self._committing: Any = None
        network = producer._sender._client
        network.await_ready = partial(_is_ready, network.await_ready)
        # When a send finds that it has been fenced, the client would take a new epoch, and so fence
        # the learner that took over.
        manager = producer._transaction_manager
        manager.bump_producer_id_and_epoch = partial(
            manager.transition_to_fatal_error,
            errors.ProducerFencedError("its epoch is out of date"),
        )

    def producer(self, topic: str, partitions: Sequence[int]) -> Producer:
        return self._for_topic(topic, partitions)

    def fence(self, seconds: float) -> bool:
        with _fatal(), suppress(errors.KafkaTimeoutError):  # after the producer's max_block_ms
            self._producer.init_transactions()
            return True
        return False

    def begin(self) -> None:
        with _fatal():
            self._producer.begin_transaction()

    def commit(self, seconds: float) -> bool:
        """The client's own method would wait for as long as an outage lasts."""
        with _fatal():
            if not self._committing:
                self._committing = self._producer._transaction_manager.begin_commit()
                self._producer._sender.wakeup()
            if not self._committing.wait(seconds * 1000):
                return False
        self._committing = None
        return True


class PythonMember(kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, config: dict[str, Any], topic: str) -> None:
        self._assignor, self._holds = CooperativeStickyAssignor(), False
        self._consumer = kafka.KafkaConsumer(
            **config, partition_assignment_strategy=[self._assignor]
        )
        self._consumer.subscribe([topic], listener=self)
        self._consumer.partitions_for_topic(topic)  # or its first assignment would be empty

    def on_partitions_assigned(self, assigned: Any) -> None:
        self._consumer.pause(*assigned)
        self._holds = True

    def on_partitions_revoked(self, revoked: Any) -> None:
        self._holds = False
        self._assignor.member_assignment = None  # or it would claim what another has been given

    def holds(self, seconds: float) -> bool:
        coordinator = self._consumer._coordinator
        if coordinator.rejoining:  # the client drops a join that ends between two polls
            coordinator.request_rejoin()
            seconds = max(seconds, 1)
        with _fatal(), suppress(errors.RetriableError):
            self._consumer.poll(seconds * 1000)
        return self._holds

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)

"""The transaction in which a run writes a snapshot, and with --exactly-once its output."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Fenced, Opening

from .address import Address, patiently
from .client import REQUEST_SECONDS, Client, KafkaFault, Producer

logger = logging.getLogger("streamnb")

# The ends of one run share the event that stops it.
_runs: WeakKeyDictionary[threading.Event, "Transaction"] = WeakKeyDictionary()


class Transaction:
    """One after another. Each begins with its first record, and ends with a snapshot."""

    def __init__(self, client: Client, address: Address, opening: Opening, limit: int) -> None:
        self._address, self._stopping, self.limit = address, opening.stopping, limit
        self._cluster = patiently(client.cluster_id)
        self._transactions = client.transactions(address.writers, limit)
        self._is_open = False

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Shuts out all earlier learners, and aborts what they left open. Sinks may then join."""
        self._wait(self._transactions.fence)
        _runs[self._stopping] = self
        try:
            yield
        finally:
            del _runs[self._stopping]

    def admit(self, client: Client, limit: int) -> None:
        """Refuse a sink's topic that cannot take part."""
        if patiently(client.cluster_id) != self._cluster:
            raise KafkaFault(f"--exactly-once needs it on the cluster of {self._address.text}")
        if self._transactions.batch_bytes > limit // 2:
            raise KafkaFault(
                f"its size limit is too small for the batches of --exactly-once: raise it, or set "
                f"-X batch.size={limit // 2}"
            )

    def producer(self, topic: str, partitions: Sequence[int]) -> Producer:
        return self._transactions.producer(topic, partitions)

    @contextmanager
    def writing(self, address: Address) -> Iterator[None]:
        try:
            if not self._is_open:
                self._transactions.begin()
                self._is_open = True
            yield
        except KafkaFault as fault:
            raise Fenced(
                f"{address.text}: the transaction failed: {fault}. Another learner may have taken "
                "over. If none has, restart: nothing is lost"
            ) from None

    def commit(self) -> None:
        with self.writing(self._address):
            self._wait(self._transactions.commit)
        self._is_open = False

    def _wait(self, step: Callable[[float], bool]) -> None:
        due, said = time.monotonic() + REQUEST_SECONDS, False
        while not step(0.5):
            if time.monotonic() < due:
                continue
            if self._stopping.is_set():
                raise KafkaFault("stopped while waiting for the transaction's coordinator")
            if not said:
                said = True
                logger.warning("%s: waiting for the transaction's coordinator", self._address.text)


def transaction_of(opening: Opening) -> Transaction:
    if opening.stopping not in _runs:
        raise RunError("--exactly-once needs --publish to a topic, to commit the output with")
    return _runs[opening.stopping]

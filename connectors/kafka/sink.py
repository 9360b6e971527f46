"""A topic as a sink."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Any

import msgspec

from streamnb.engine.protocols import BatchSink, DeadLetter, Opening, PredictionBatch, Record
from streamnb.records._block import Block

from .address import Address, patiently
from .claims import MODELS
from .client import QUOTA_SECONDS, Headers, KafkaFault, Unreachable
from .properties import checked
from .transaction import Transaction, transaction_of

logger = logging.getLogger("streamnb")

_MAX_PENDING = 50_000  # records; past this the run waits for the broker
_PATIENCE_SECONDS = 5.0  # before saying so, and before giving up when told to stop
_DEFAULT_MESSAGE_BYTES = 1_000_000
_OVERHEAD_BYTES = 256  # of a batch and a record, beside key, value and headers
_AS_SENT = ("producer", "uncompressed")  # as a topic's compression.type


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # a file's name need not be Unicode


class Writer:
    """Sends to one topic, which is created if it is missing, and waits out an outage."""

    def __init__(
        self,
        text: str,
        opening: Opening,
        use: str,
        partitions: int = -1,
        config: Mapping[str, str] = {},
    ) -> None:
        self.address, self._stopping = Address(text, opening), opening.stopping
        with ExitStack() as cleanup, self.address.explained():
            self.client = self.address.connect()
            cleanup.callback(self.client.close)
            cleanup.enter_context(self.address.claim(self.client, use))
            self.topic = self.address.ensure(self.client, partitions, config)
            self.config = self._config()
            limit = int(self.config.get("max.message.bytes", _DEFAULT_MESSAGE_BYTES))
            limit = min(limit, int(self.config.get("segment.bytes", limit)))
            self.transaction = self._transaction(opening, use, limit)
            where = self.address.topic, self.topic.partitions
            if self.transaction:
                self._producer = self.transaction.producer(*where)
                limit = min(limit, self.transaction.limit)
            else:
                self._producer = self.client.producer(*where, limit)
            cleanup.callback(self._producer.close)
            if self.transaction and use == MODELS:
                cleanup.enter_context(self.transaction.shared())
            # The limit applies after compression, which makes random bytes a little longer.
            self.room = limit - _OVERHEAD_BYTES - (limit // 32 if self._compresses() else 0)
            self.sent = 0  # records
            self._cleanup = cleanup.pop_all()

    def _transaction(self, opening: Opening, use: str, limit: int) -> Transaction | None:
        settings = opening.settings
        if use == MODELS and (settings.standby or settings.exactly_once):
            return Transaction(self.client, self.address, opening, limit)
        if not settings.exactly_once:
            return None
        transaction = transaction_of(opening)
        transaction.admit(self.client, limit)
        return transaction

    def _writing(self) -> AbstractContextManager[None]:
        if self.transaction:
            return self.transaction.writing(self.address)
        return self.address.explained()

    def _config(self) -> dict[str, str]:
        try:
            return patiently(lambda: self.client.config(self.address.topic))
        except Unreachable:
            raise
        except KafkaFault:  # the user may not be allowed to ask
            return {}

    def _compresses(self) -> bool:
        own = checked(self.address.properties()).get("compression.type", "none")
        return own != "none" or self.config.get("compression.type") not in _AS_SENT

    def send(
        self, values: Sequence[bytes | None], keys: Sequence[bytes | None], headers: Headers = ()
    ) -> None:
        with self._writing():
            self._producer.send(values, keys, headers)
            self.sent += len(values)
            if self._producer.pending(0) > _MAX_PENDING:
                self.deliver()

    def deliver(self) -> None:
        fewest, moved_at, said = math.inf, 0.0, False
        with self._writing():
            while left := self._producer.pending(0.5):
                if left < fewest:
                    fewest, moved_at = left, time.monotonic()
                still = time.monotonic() - moved_at
                if still < _PATIENCE_SECONDS:
                    continue
                if self._stopping.is_set() and (still > QUOTA_SECONDS or not self._has_leaders()):
                    raise KafkaFault(
                        f"stopped with records undelivered ({left:,}): they will be redone"
                    )
                if not said:
                    said = True
                    logger.warning(
                        "%s is unreachable or refusing, or a quota holds it back: waiting for it",
                        self.address.text,
                    )
                with suppress(Unreachable):
                    if not self.client.describe(self.address.topic):
                        time.sleep(2)  # a broker that has just started may not know it yet
                        if not self.client.describe(self.address.topic):
                            raise KafkaFault("the topic has been deleted")
        if said:
            logger.info("%s is taking records again", self.address.text)

    def _has_leaders(self) -> bool:
        with suppress(KafkaFault):
            return bool(self.client.offsets(self.address.topic, self.topic.partitions, end=True))
        return False

    def close(self) -> None:
        self._cleanup.close()


class KafkaSink(BatchSink):
    def __init__(self, text: str, opening: Opening) -> None:
        use = "the output" if opening.role == "output" else f"the {opening.role} topic"
        self._writer = Writer(text, opening, use)
        self.name = f"sink:{text}"

    def write_batch(self, predictions: PredictionBatch) -> None:
        self._writer.send(Block(predictions.lines()).bare_lines(), predictions.keys())

    def write_records(self, records: list[Record], names: Sequence[str] = ()) -> None:
        self._writer.send(list(map(msgspec.json.encode, records)), [None] * len(records))

    def reject(self, letter: DeadLetter) -> None:
        lane, _, offset = letter.source.rpartition(":")
        topic, _, partition = lane.rpartition(":")
        fields = {"exception.message": letter.reason[: min(1000, self._writer.room // 16)]}
        if topic and partition.isdigit():
            fields |= {"topic": topic, "partition": partition, "offset": offset}
        headers = [(f"__connect.errors.{name}", _utf8(text)) for name, text in fields.items()]
        headers.append(("streamnb.source", _utf8(letter.source)))
        # A record that the topic refused would stop the run again at every restart.
        room = max(0, self._writer.room - sum(len(name) + len(text) + 8 for name, text in headers))
        key, value = letter.key, letter.value
        if key is None and "compact" in self._writer.config.get("cleanup.policy", ""):
            key = _utf8(letter.source)  # such a topic takes no record without one
        size = len(key or b"") + len(value)
        if size > room:
            key = key and key[: room // 2]
            value = value[: room - len(key or b"")]
            headers.append(("streamnb.truncated", f"from {size} bytes".encode()))
        self._writer.send([value], [key], headers)

    def alert(self, alert: Mapping[str, Any]) -> None:
        """The key keeps an alert's firing and resolving in one partition, and so in order."""
        self._writer.send(
            [msgspec.json.encode(alert)], [_utf8(f"{alert['kind']}:{alert['field'] or ''}")]
        )

    def flush(self) -> Any:
        self._writer.deliver()

    def close(self) -> None:
        self._writer.close()


def open_sink(address: str, opening: Opening) -> BatchSink:
    return KafkaSink(address, opening)

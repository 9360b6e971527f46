"""A topic as a sink."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import msgspec

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import DeadLetter, Opening, Prediction, Sink

from .address import Address, patiently
from .client import Headers, KafkaFault, Unreachable

logger = logging.getLogger("streamnb")

_MAX_PENDING = 50_000  # records; past this the run waits for the broker
_PATIENCE_SECONDS = 5.0  # before saying so, and before giving up when told to stop
_DEFAULT_MESSAGE_BYTES = 1_000_000
_OVERHEAD_BYTES = 256  # of a batch and a record, beside key, value and headers
_encode = msgspec.json.Encoder().encode


class Writer:
    """Sends to one topic, which is created if it is missing, and waits out an outage."""

    def __init__(
        self, text: str, opening: Opening, partitions: int = -1, config: Mapping[str, str] = {}
    ) -> None:
        self.address, self._stopping = Address(text, opening), opening.stopping
        with ExitStack() as cleanup, self.address.explained():
            self.client = self.address.connect()
            cleanup.callback(self.client.close)
            self.topic = self.address.ensure(self.client, partitions, config)
            limit = self._message_limit()
            self.room = limit - _OVERHEAD_BYTES
            self._producer = self.client.producer(self.address.topic, self.topic.partitions, limit)
            cleanup.callback(self._producer.close)
            self._cleanup = cleanup.pop_all()

    def _message_limit(self) -> int:
        try:
            return patiently(lambda: self.client.max_message_bytes(self.address.topic))
        except Unreachable:
            raise
        except KafkaFault:  # the user may not be allowed to ask
            return _DEFAULT_MESSAGE_BYTES

    def send(
        self, values: Sequence[bytes | None], keys: Sequence[bytes | None], headers: Headers = ()
    ) -> None:
        with self.address.explained():
            self._producer.send(values, keys, headers)
            if self._producer.pending(0) > _MAX_PENDING:
                self.deliver()

    def deliver(self) -> None:
        began, said = time.monotonic(), False
        with self.address.explained():
            while left := self._producer.pending(0.5):
                if time.monotonic() - began < _PATIENCE_SECONDS:
                    continue
                if self._stopping.is_set():
                    raise KafkaFault(
                        f"stopped with records undelivered ({left:,}): they will be redone"
                    )
                if not said:
                    said = True
                    logger.warning(
                        "%s is unreachable or refusing: waiting for it", self.address.text
                    )
                with suppress(Unreachable):
                    if not self.client.describe(self.address.topic):
                        time.sleep(2)  # a broker that has just started may not know it yet
                        if not self.client.describe(self.address.topic):
                            raise KafkaFault("the topic has been deleted")
        if said:
            logger.info("%s is taking records again", self.address.text)

    def close(self) -> None:
        self._cleanup.close()


class KafkaSink:
    def __init__(self, text: str, opening: Opening) -> None:
        self._writer = Writer(text, opening)
        self.name = f"sink:{text}"
        topic = self._writer.address.topic
        if text in opening.reading:
            self._writer.close()
            raise RunError(f"{topic} is a source too, so results would be read back: use another")

    def write(self, predictions: list[Prediction]) -> None:
        keys = [None if p.id is None else p.id.encode() for p in predictions]
        self._writer.send(list(map(_encode, predictions)), keys)

    def reject(self, letter: DeadLetter) -> None:
        lane, _, offset = letter.source.rpartition(":")
        topic, _, partition = lane.rpartition(":")
        fields = {"exception.message": letter.reason[:1000]}
        if topic and partition.isdigit():
            fields |= {"topic": topic, "partition": partition, "offset": offset}
        headers = [(f"__connect.errors.{name}", text.encode()) for name, text in fields.items()]
        headers.append(("streamnb.source", letter.source.encode()))
        # A record that the topic refused would stop the run again at every restart.
        room = max(0, self._writer.room - sum(len(name) + len(text) + 8 for name, text in headers))
        key, value = letter.key, letter.value
        size = len(key or b"") + len(value)
        if size > room:
            key = key and key[: room // 2]
            value = value[: room - len(key or b"")]
            headers.append(("streamnb.truncated", f"from {size} bytes".encode()))
        self._writer.send([value], [key], headers)

    def flush(self) -> Any:
        self._writer.deliver()

    def close(self) -> None:
        self._writer.close()


def open_sink(address: str, opening: Opening) -> Sink:
    return KafkaSink(address, opening)

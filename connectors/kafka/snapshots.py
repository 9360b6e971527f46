"""Snapshots on a compacted topic. docs/internals/state.md describes the records.

A snapshot is compressed and cut into chunks, and its manifest goes last. Chunks alternate between
two sets of keys, so that compaction never removes those of the latest complete snapshot.
"""

import hashlib
import logging
import re
import time
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import zip_longest
from typing import Any

import msgspec

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import FORMAT_VERSION, Election, Opening, Snapshots, pack, unpack

from .address import Address, patiently
from .claims import MODELS
from .client import (
    QUOTA_SECONDS,
    REQUEST_SECONDS,
    Consumer,
    KafkaFault,
    OffsetGone,
    Topic,
    Unreachable,
)
from .election import GroupElection
from .rows import ROW_KEY, RowWriter, backward, read_rows
from .sink import Writer

logger = logging.getLogger("streamnb")

_TOPIC_CONFIG = {
    "cleanup.policy": "compact",
    "segment.bytes": str(64 << 20),
    "segment.ms": str(10 * 60 * 1000),
    "min.cleanable.dirty.ratio": "0.1",
    "max.compaction.lag.ms": str(60 * 60 * 1000),  # however little has been erased
}
_MANIFEST = b"manifest"
_CHUNK_KEY = re.compile(rb"[01]/\d+")
_CHUNK_BYTES = 900_000
_LEDGER = "@rows"  # a part of our own, which the engine never sees


class Manifest(msgspec.Struct):
    format: int
    slot: int
    chunks: int
    offset: int  # its chunks are at or after this one
    sha256: str
    spare: int = 0  # how many chunks the other slot has


def _check_shape(topic: Topic) -> None:
    if len(topic.partitions) != 1:
        raise KafkaFault("a model topic must have one partition: let streamnb create it")


class TopicSnapshots:
    def __init__(self, text: str, opening: Opening) -> None:
        self._address = Address(text, opening)
        self._stopping, self._writer = opening.stopping, None
        with ExitStack() as cleanup, self._address.explained():
            if opening.role == "score":
                self._client = cleanup.enter_context(closing(self._address.connect()))
                cleanup.enter_context(self._address.claim(self._client, MODELS))
            else:
                writer = Writer(text, opening, MODELS, 1, _TOPIC_CONFIG)
                self._writer, self._client = cleanup.enter_context(closing(writer)), writer.client
            self._consumer = self._new_consumer()
            cleanup.callback(lambda: self._consumer.close())
            self._cleanup = cleanup.pop_all()
        self._manifest: Manifest | None = None
        self._scanned = 0  # no manifest before this offset is news
        self._topic_id: str | None = None
        self._started = False
        self._spare = 0  # how many chunks the slot of the next snapshot has
        self._chunk_bytes = min(_CHUNK_BYTES, self._writer.room) if self._writer else 0
        self._row_writer = RowWriter(self._writer, self._chunk_bytes) if self._writer else None

    def _keep_from_expiring(self, writer: Writer) -> None:
        """A row is sent once, so retention would take it from every later snapshot."""
        address, policy = self._address, writer.config.get("cleanup.policy", "")
        if "delete" not in policy:
            return
        danger = f"{address.text} has cleanup.policy={policy}, so retention can delete the model"
        try:
            patiently(lambda: self._client.configure(address.topic, "cleanup.policy", "compact"))
        except KafkaFault as fault:
            raise RunError(
                f"{danger}: set it to compact, as streamnb could not ({fault})"
            ) from None
        writer.config["cleanup.policy"] = "compact"
        logger.warning("%s: it is now set to compact", danger)

    def _new_consumer(self) -> Consumer:
        return self._client.consumer(self._address.topic, self._address.group)

    def election(self) -> Election:
        with self._address.explained():
            topic = self._address.ensure(self._client, 1, _TOPIC_CONFIG)
            _check_shape(topic)
            return GroupElection(self._client, self._address)

    def _offset(self, end: bool, committed: bool = True) -> int:
        return self._client.offsets(self._address.topic, [0], end, committed)[0]

    def _records(self, start: int, stop: int) -> Iterator[tuple[int, bytes, bytes | None]]:
        self._consumer.assign({0: start})
        moved_at = time.monotonic()
        while self._consumer.positions().get(0, start) < stop:
            for fetched in self._consumer.poll(0.1):
                for i, offset in enumerate(fetched.offsets):
                    key = fetched.key(i) or b""
                    if not (key == _MANIFEST or _CHUNK_KEY.fullmatch(key) or ROW_KEY.match(key)):
                        raise KafkaFault("the topic holds records that are not snapshots")
                    if offset < stop:
                        yield offset, key, fetched.values[i]
                moved_at = time.monotonic()
            still = time.monotonic() - moved_at
            # While the broker answers and has the records, it is a quota that holds them back.
            if still > REQUEST_SECONDS and (
                still > QUOTA_SECONDS or self._stopping.is_set() or self._offset(end=True) < stop
            ):
                raise Unreachable("a snapshot stopped arriving")
        self._consumer.pause(0, True)  # or it would fetch all that comes, wanted or not

    def _newest_manifest(self, first: int, end: int) -> tuple[int, Manifest] | None:
        """Look back from the end in growing steps, as the topic may hold many old snapshots."""
        for span in backward(max(first, self._scanned), end, 2):
            found = None
            after: list[bytes] = []
            for offset, key, value in self._records(*span):
                if key == _MANIFEST:
                    found, after = (offset, value or b""), []
                elif value is not None:
                    after.append(key)
            self._disown(after)
            if found:
                at, body = found
                try:
                    if msgspec.json.decode(body)["format"] > FORMAT_VERSION:
                        raise KafkaFault("its snapshots have a newer format: upgrade streamnb")
                    return at, msgspec.json.decode(body, type=Manifest)
                except (msgspec.DecodeError, KeyError, TypeError):
                    raise KafkaFault(f"the manifest at offset {at} is damaged") from None
        return None

    def _disown(self, keys: list[bytes]) -> None:
        """No manifest has followed these records, so the next learner must remove them."""
        if self._row_writer and not self._manifest:
            for key in keys:
                self._row_writer.disown(key)
                if _CHUNK_KEY.fullmatch(key):
                    self._spare = max(self._spare, int(key[2:]) + 1)

    def _fetch(self) -> dict[str, Any] | None:
        topic = self._client.describe(self._address.topic)
        if topic is None:
            return None
        _check_shape(topic)
        if topic.id != self._topic_id:
            self._topic_id, self._scanned = topic.id, 0
        end = self._offset(end=True)
        if end == self._scanned or (self._writer and end < self._scanned):  # its marker is due
            return None
        first = self._offset(end=False)
        at, manifest = self._newest_manifest(first, end) or (0, self._manifest)
        parts = None
        if manifest and manifest != self._manifest:
            records = self._records(max(first, manifest.offset), at)
            chunks = {key: body or b"" for _, key, body in records if _CHUNK_KEY.fullmatch(key)}
            keys = (f"{manifest.slot}/{index}".encode() for index in range(manifest.chunks))
            body = b"".join(chunks.get(key, b"") for key in keys)
            if hashlib.sha256(body).hexdigest() == manifest.sha256:
                parts = unpack(zlib.decompress(body))
                self._spare = max(self._spare, manifest.spare)
                if (ledger := parts.pop(_LEDGER, None)) and self._row_writer:
                    self._row_writer.adopt(ledger)
            elif self._offset(end=True) > end:
                raise Unreachable("the snapshot was replaced while it was read")
            elif self._writer:
                raise KafkaFault("its latest snapshot is damaged: publish to a new topic")
            else:
                logger.warning(
                    "%s: the latest snapshot is damaged, and is skipped", self._address.text
                )
        self._manifest, self._scanned = manifest, end
        return parts

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Gives up in silence on whatever may pass, as the caller will ask again."""
        with self._address.explained():
            try:
                yield
            except OffsetGone:
                self._consumer.close()
                self._consumer = self._new_consumer()
            except Unreachable:
                pass

    def latest(self) -> dict[str, Any] | None:
        if not self._started:  # a learner must not take silence for an empty topic
            self._started = True
            with self._address.explained():
                return patiently(self._fetch)
        with self._reading():
            return self._fetch()
        return None

    def rows(self, keys: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """New rows lie just before the chunks. One that came again may lie past the manifest."""
        if keys and self._manifest:
            with self._reading():
                first, end = self._offset(end=False), self._offset(end=True)
                chunks = self._manifest.offset
                spans = [*backward(first, chunks, len(keys)), (max(first, chunks), end)]
                yield from read_rows(self._records, keys, spans)

    def publish_rows(self, rows: Iterable[tuple[str, bytes | None]]) -> None:
        assert self._row_writer
        self._row_writer.publish(rows)

    def publish(self, parts: dict[str, Any]) -> None:
        writer, last = self._writer, self._manifest
        assert writer
        assert self._row_writer
        self._keep_from_expiring(writer)
        ledger, offset, sent = self._row_writer.ledger(), self._scanned, writer.sent
        body = zlib.compress(pack(parts | {_LEDGER: ledger} if ledger else parts), 1)
        with self._address.explained(), suppress(Unreachable):
            offset = self._offset(end=True, committed=False)  # where the rows end
        slot, size = 1 - last.slot if last else 0, self._chunk_bytes
        chunks = [body[start : start + size] for start in range(0, len(body), size)]
        for index, chunk in zip_longest(range(max(len(chunks), self._spare)), chunks):
            writer.send([chunk], [f"{slot}/{index}".encode()])  # None ends a larger snapshot's
        writer.deliver()
        checksum, self._spare = hashlib.sha256(body).hexdigest(), last.chunks if last else 0
        self._manifest = Manifest(FORMAT_VERSION, slot, len(chunks), offset, checksum, self._spare)
        self._send_manifest(writer)
        if self._row_writer.remove():
            self._send_manifest(writer)  # readers look for it from the end
        if writer.transaction:
            writer.transaction.commit()
        self._scanned = offset + writer.sent - sent + bool(writer.transaction)  # with its marker

    def _send_manifest(self, writer: Writer) -> None:
        writer.send([msgspec.json.encode(self._manifest)], [_MANIFEST])
        writer.deliver()

    def close(self) -> None:
        self._cleanup.close()


def open_snapshots(address: str, opening: Opening) -> Snapshots:
    return TopicSnapshots(address, opening)

"""Rows on the model topic, beside the snapshots that name them.

A row is one record with the key `row/KEY`. One that is too large for that is cut into records with
the keys `piece/DIGEST/INDEX/COUNT/KEY`. The digest keeps two cuttings of a row apart, as a crash
and compaction may leave some pieces of each, in any order.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from .sink import Writer

ROW_KEY = re.compile(rb"(?:row|piece/([0-9a-f]+)/(\d+)/(\d+))/(.*)", re.DOTALL)
_PIECE_KEY_BYTES = 64  # beside the row's own key
_UNDELIVERED_BYTES = 16 << 20

Scan = Callable[[int, int], Iterator[tuple[int, bytes, bytes | None]]]


class RowWriter:
    """Removals wait for the next manifest, since until then the previous one names their rows."""

    def __init__(self, writer: Writer, record_bytes: int) -> None:
        self._writer, self._record_bytes = writer, record_bytes
        self._pieces: dict[str, list[bytes]] = {}  # the record keys of each row that was cut
        self._removed: set[str] = set()

    def ledger(self) -> dict[str, Any]:
        """What a later learner needs to remove rows. It travels in the snapshot."""
        ledger = {"pieces": self._pieces, "removed": sorted(self._removed)}
        return ledger if any(ledger.values()) else {}

    def adopt(self, ledger: dict[str, Any]) -> None:
        self._pieces |= ledger["pieces"]
        self._removed.update(ledger["removed"])  # again, as a crash may have cut that short

    def disown(self, record_key: bytes) -> None:
        """A learner died between this record and its manifest. It goes, unless it comes again."""
        if match := ROW_KEY.fullmatch(record_key):
            self._removed.add(key := match[4].decode(errors="replace"))
            if match[1]:
                self._pieces[key] = sorted({*self._pieces.get(key, ()), record_key})

    def publish(self, rows: Iterable[tuple[str, bytes | None]]) -> None:
        undelivered = 0
        for key, value in rows:
            if value is None:
                self._removed.add(key)
                continue
            self._removed.discard(key)
            for record_key, piece in self._records(key, value):
                self._writer.send([piece], [record_key])
                undelivered += len(piece)
                if undelivered > _UNDELIVERED_BYTES:
                    self._writer.deliver()
                    undelivered = 0
        self._writer.deliver()

    def _records(self, key: str, value: bytes) -> Iterator[tuple[bytes, bytes]]:
        size = max(1, self._record_bytes - len(key.encode()) - _PIECE_KEY_BYTES)
        if len(value) <= size:
            yield f"row/{key}".encode(), value
            return
        digest = hashlib.blake2b(value, digest_size=8, salt=b"%d" % size).hexdigest()
        starts = range(0, len(value), size)
        keys = [f"piece/{digest}/{i}/{len(starts)}/{key}".encode() for i in range(len(starts))]
        self._pieces[key] = sorted({*self._pieces.get(key, ()), *keys})
        for record_key, start in zip(keys, starts, strict=True):
            yield record_key, value[start : start + size]

    def remove(self) -> bool:
        """Write the tombstones that were waiting. True if there were any."""
        if not self._removed:
            return False
        for key in sorted(self._removed):
            keys = [f"row/{key}".encode(), *self._pieces.pop(key, ())]
            self._writer.send([None] * len(keys), keys)
        self._writer.deliver()
        self._removed.clear()
        return True


def backward(first: int, end: int, step: int) -> Iterator[tuple[int, int]]:
    """Growing spans of offsets, the latest first."""
    while end > first:
        yield max(first, end - step), end
        end, step = end - step, step * 4


def read_rows(
    scan: Scan, keys: Collection[str], spans: Iterable[tuple[int, int]]
) -> Iterator[tuple[str, bytes]]:
    """Each row from the first span that has it, and no span is read once none is lacking.

    A row that a crash left behind may be followed by the true one. So the last key is kept back
    until the end, and a reading that is cut short never looks complete.
    """
    lacking, (*_, last), kept = set(keys), keys, None
    partial: dict[tuple[str, bytes], dict[int, bytes]] = {}
    for span in spans:
        wanted = lacking.copy()
        for _offset, record_key, value in scan(*span):
            if value is None or not (match := ROW_KEY.fullmatch(record_key)):
                continue
            digest, index, count, key = *match.groups()[:3], match[4].decode(errors="replace")
            if key not in wanted:
                continue
            pieces = partial.setdefault((key, digest), {})
            pieces[int(index or 0)] = value
            if len(pieces) == int(count or 1):
                del partial[key, digest]
                lacking.discard(key)
                body = b"".join(pieces[i] for i in sorted(pieces))
                if key == last:
                    kept = body
                else:
                    yield key, body
        if not lacking:
            break
    if kept is not None:
        yield last, kept

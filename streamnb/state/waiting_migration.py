"""Rewrites the waiting records of formats 1 and 2 in the layout of labels/_waiting.pyx.

It happens within the transaction of the first checkpoint, so a crash leaves the old ones whole.
"""

import math
import sqlite3
import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from typing import Any, NamedTuple

import msgspec

from .stores import Stores

_STAGES = ("features", "labels", "learned", "held")
_FEATURES, _LABEL, _LEARNED, _HELD = range(4)
_JOINED, _ORIGIN, _WHOLE = 2, 16, 32
_NUMERAL, _OBJECT, _SHORT = 4, 6, 16


def _count(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _count(number >> 7)


def _text(text: str | bytes | None) -> bytes:
    data = text.encode() if isinstance(text, str) else text or b""
    return _count(len(data)) + data


def _numbers(*numbers: float | None) -> bytes:
    present = {i: n for i, n in enumerate(numbers) if n is not None and not math.isnan(n)}
    return _count(sum(1 << i for i in present)) + struct.pack(f"{len(present)}d", *present.values())


class _OldEntry(NamedTuple):
    """Names and cells are as they are written."""

    stage: int
    label: str | bytes | None
    time: float  # of its timer
    owner: bytes = b""
    origin: bytes = b""
    awaited: bytes = b""
    scored_at: float | None = None
    w: float | None = None
    t: float | None = None
    named: bytes = b"\0"
    cells: bytes = b""  # with their count; none if only the id is kept
    verdict: bytes = b""

    def rewritten(self) -> bytes:
        flags = _ORIGIN * bool(self.origin) | _WHOLE * bool(self.cells)
        flags |= _JOINED * (self.stage == _FEATURES)
        head = bytes([self.stage, flags]) + _text(self.label) + _text(self.owner)
        if not self.origin:
            return head
        learned = self.stage == _LEARNED
        head += _text(self.label if learned else self.awaited) + _count(learned)
        known = self.time if self.stage in (_LEARNED, _HELD) else None
        head += _numbers(min(self.time, self.scored_at or self.time), known)
        body = self.origin + b"\0\0" + _numbers(self.w, self.t) + self.named
        return head + body + (self.cells and b"\0" + self.cells + b"\0" + self.verdict)


class _Format2Reader(BytesIO):
    def count(self) -> int:
        (byte,) = self.read(1)
        return byte if byte < 0x80 else byte & 0x7F | self.count() << 7

    def text(self) -> bytes:
        return self.read(self.count())

    def name(self, names: list[str]) -> str:
        number = self.count()
        return names[number - 1] if number else self.text().decode()

    def cells(self) -> bytes:
        start = self.tell()
        for _ in range(self.count()):
            if not self.count():
                self.text()
            kind = self.count()
            self.read(4 if kind >= _SHORT else 8 if kind <= _NUMERAL else 0)
            if _NUMERAL <= kind < _SHORT:
                self.text()
        return self.getvalue()[start : self.tell()]

    def entry(self, time: float, names: list[str]) -> _OldEntry:
        stage, label = self.count(), self.text()
        rest = self.getvalue()[self.tell() :]
        if stage == _LEARNED and rest[:2] in (b"", b"\0\0"):
            return _OldEntry(stage, label, time, owner=rest[2:])
        origin = b"\0" + _text(self.name(names)) + _count(self.count())
        if stage == _LABEL:
            awaited = self.text() if self.tell() < len(self.getvalue()) else b""
            return _OldEntry(stage, label, time, origin=origin, awaited=awaited)
        w, t, scored_at = struct.unpack("3d", self.read(24))
        verdict = _count(self.count()) + _count(classes := self.count())
        for _ in range(classes):
            verdict += b"\0" + _text(self.name(names)) + self.read(8)
        verdict += _text(self.text())
        return _OldEntry(
            stage,
            label,
            time,
            b"",
            origin,
            b"",
            scored_at,
            w,
            t,
            self.cells(),
            self.cells(),
            verdict,
        )


class _Format1Row(NamedTuple):
    stage: str
    since: float
    timed: bool
    y: str | None = None
    w: float | None = None
    source: str = ""
    x: dict[str, Any] | None = None
    t: float | None = None
    prediction: str | None = None
    probabilities: dict[str, float] | None = None
    memo: bytes | None = None

    def entry(self) -> _OldEntry:
        entry = _OldEntry(_STAGES.index(self.stage), self.y, self.since, w=self.w, t=self.t)
        lane, _, place = self.source.rpartition(":")
        lane, number = (lane, int(place) + 1) if lane and place.isdigit() else (self.source, 0)
        origin = b"\0" + _text(lane) + _count(number)
        if self.x is None:
            return entry._replace(origin=origin if entry.stage == _LABEL else b"")
        cells = _count(len(self.x)) + b"".join(
            b"\0" + _text(name) + _count(_OBJECT) + _text(msgspec.json.encode(value))
            for name, value in self.x.items()
        )
        said = self.probabilities or {}
        verdict = _count([*said].index(self.prediction) + 1 if self.prediction in said else 0)
        verdict += _count(len(said))
        verdict += b"".join(b"\0" + _text(y) + struct.pack("d", p) for y, p in said.items())
        return entry._replace(origin=origin, cells=cells, verdict=verdict + _text(self.memo))


def _format_1_rows(database: sqlite3.Connection) -> Iterator[tuple[bytes, _OldEntry]]:
    """The oldest first. The table is dropped after the last."""
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'waiting'").fetchall():
        return
    decode = msgspec.json.Decoder(_Format1Row).decode
    for id_, checksum, body in database.execute(
        "SELECT id, checksum, body FROM waiting ORDER BY since"
    ):
        if type(body) is not bytes or zlib.crc32(body, zlib.crc32(id_.encode())) != checksum:
            raise sqlite3.DatabaseError("the checksum of a waiting record does not match")
        yield id_.encode(), decode(body).entry()
    database.execute("DROP TABLE waiting")


def migrate(run: dict[str, Any], stores: Stores, database: sqlite3.Connection) -> dict[str, Any]:
    """`run` is what `migrations.current` gave. Gives the one to go on from."""
    if "layout" not in run.get("labels", {}):
        return run
    names, sizes = run["labels"]["names"], Counter[str]()

    def rewritten(key: bytes, entry: _OldEntry) -> tuple[float, bytes]:
        sizes[_STAGES[entry.stage if key else _HELD]] += 1
        return entry.time, entry.rewritten()

    for store in (stores.open("held", 1 << 25), stores.open("waiting")):
        store.rewrite(
            lambda key, time, value: rewritten(key, _Format2Reader(value).entry(time, names))
        )
    for key, entry in _format_1_rows(database):
        store.set(key, *rewritten(key, entry))
    return run | {"labels": {"names": names, "sizes": dict(sizes)}}

"""Brings what an earlier format stored up to the present one. The manual describes both.

Parts are migrated in memory. Rows are moved within the transaction of the first checkpoint, so a
crash leaves the file whole, in one format or the other.
"""

import math
import sqlite3
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec


class Waiting(NamedTuple):
    """A row of format 1's table `waiting`."""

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


def current(run: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had a clock for each lane, and ended waits by the slowest."""
    if "clock" not in run:
        return run
    run = dict(run)
    now = min(run.pop("clock").values(), default=-math.inf)
    return run | {"time": {"now": now, "latest": now, "timed": now > -math.inf}}


def has_waiting_rows(database: sqlite3.Connection) -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = 'waiting'").fetchall())


def waiting_rows(database: sqlite3.Connection) -> Iterator[tuple[str, Waiting]]:
    """Each id with its row, the oldest first. The table is dropped after the last."""
    decode = msgspec.json.Decoder(Waiting).decode
    query = "SELECT id, checksum, body FROM waiting ORDER BY since"
    for id_, checksum, body in database.execute(query):
        if type(body) is not bytes or zlib.crc32(body, zlib.crc32(id_.encode())) != checksum:
            raise sqlite3.DatabaseError("the checksum of a waiting record does not match")
        yield id_, decode(body)
    database.execute("DROP TABLE waiting")

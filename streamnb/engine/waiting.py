"""What is known about each id, on disk: features or a label that waits, or that it was learned."""

import sqlite3
import zlib
from collections import Counter
from collections.abc import Collection

import msgspec

from .protocols import Record

FEATURES, LABEL, LEARNED = "features", "labels", "learned"
_SWEEP_ROWS = 500


class Entry(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    stage: str
    since: float  # when the wait began
    timed: bool  # `since` is event time, not the time of arrival
    y: str | None = None
    w: float | None = None
    source: str = ""
    x: Record | None = None
    t: float | None = None
    prediction: str | None = None
    probabilities: dict[str, float] | None = None
    memo: bytes | None = None  # what the model wants back when the label comes


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Entry).decode


def _entry(id_: str, checksum: int, body: bytes) -> Entry:
    if type(body) is not bytes or zlib.crc32(body, zlib.crc32(id_.encode())) != checksum:
        raise sqlite3.DatabaseError("the checksum of a waiting record does not match")
    return _decode(body)


class Waiting:
    """Works a batch at a time: `load` its ids, `get` and `put` them, then `save`.

    Writes join the connection's open transaction, so they are committed with the model.
    """

    def __init__(self, database: sqlite3.Connection, sizes: Counter[str]) -> None:
        self._database = database
        self.sizes = sizes  # by stage
        self._loaded: dict[str, Entry] = {}
        self._changed: dict[str, Entry | None] = {}
        database.execute(
            "CREATE TABLE IF NOT EXISTS waiting"
            " (id TEXT UNIQUE, since REAL, checksum INTEGER, body BLOB)"
        )
        database.execute("CREATE INDEX IF NOT EXISTS waiting_since ON waiting (since)")
        self.get = self._loaded.get

    def load(self, ids: Collection[str]) -> None:
        ids = list(ids)
        for start in range(0, len(ids), 500):
            some = ids[start : start + 500]
            marks = ",".join("?" * len(some))
            query = f"SELECT id, checksum, body FROM waiting WHERE id IN ({marks})"
            self._loaded.update(
                (row[0], _entry(*row)) for row in self._database.execute(query, some)
            )

    def load_older(self, time: float) -> list[tuple[str, Entry]]:
        """Some of the entries that began before this time, the oldest first."""
        query = "SELECT id, checksum, body FROM waiting WHERE since < ? ORDER BY since LIMIT ?"
        rows = self._database.execute(query, [time, _SWEEP_ROWS])
        entries = [(row[0], _entry(*row)) for row in rows]
        self._loaded.update(entries)
        return entries

    def put(self, id_: str, entry: Entry | None) -> None:
        if old := self._loaded.pop(id_, None):
            self.sizes[old.stage] -= 1
        if entry:
            self.sizes[entry.stage] += 1
            self._loaded[id_] = entry
        self._changed[id_] = entry

    def save(self) -> None:
        rows, gone = [], []
        for id_, entry in self._changed.items():
            if entry:
                body = _encode(entry)
                rows.append((id_, entry.since, zlib.crc32(body, zlib.crc32(id_.encode())), body))
            else:
                gone.append((id_,))
        self._database.executemany("INSERT OR REPLACE INTO waiting VALUES (?, ?, ?, ?)", rows)
        self._database.executemany("DELETE FROM waiting WHERE id = ?", gone)
        self._loaded.clear()
        self._changed.clear()

"""A keyed store's pages, in a table of the state file."""

import sqlite3

import xxhash

from . import _format2_checksum


def _checksum(number: int, body: bytes) -> int:
    """Each page that is read pays for this, and zlib's CRC-32 takes five times as long or more."""
    return xxhash.xxh3_64_intdigest(body, number) >> 1  # SQLite's integers are signed


def store_names(database: sqlite3.Connection) -> list[str]:
    query = "SELECT substr(name, 7) FROM sqlite_master WHERE type = 'table' AND name GLOB 'pages_*'"
    return [name for (name,) in database.execute(query).fetchall()]


class Pages:
    """Writes join the connection's open transaction, so they are committed with the model."""

    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self._database, self._table = database, f"pages_{name}"
        is_old = database.execute("PRAGMA user_version").fetchone() == (2,)
        self._checksum = _format2_checksum.checksum if is_old else _checksum

    def create(self) -> "Pages":
        self._database.execute(
            f"CREATE TABLE IF NOT EXISTS {self._table}"
            " (number INTEGER PRIMARY KEY, checksum INTEGER, body BLOB)"
        )
        return self

    def numbers(self) -> list[int]:
        return [number for (number,) in self._database.execute(f"SELECT number FROM {self._table}")]

    def read(self, number: int) -> bytes:
        query = f"SELECT checksum, body FROM {self._table} WHERE number = ?"
        for checksum, body in self._database.execute(query, [number]).fetchall():
            if type(body) is bytes and self._checksum(number, body) == checksum:
                return body
        raise sqlite3.DatabaseError(f"page {number} of {self._table} is missing or altered")

    def write(self, number: int, body: bytes) -> None:
        row = number, self._checksum(number, body), body
        self._database.execute(f"INSERT OR REPLACE INTO {self._table} VALUES (?, ?, ?)", row)

    def drop(self, before: int) -> None:
        self._database.execute(f"DELETE FROM {self._table} WHERE number < ?", [before])

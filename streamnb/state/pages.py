"""A keyed store's pages, in a table of the state file."""

import sqlite3

from ._format2_checksum import checksum as _checksum


class Pages:
    """Writes join the connection's open transaction, so they are committed with the model."""

    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self._database, self._table = database, f"pages_{name}"

    def create(self) -> "Pages":
        self._database.execute(
            f"CREATE TABLE IF NOT EXISTS {self._table}"
            " (number INTEGER PRIMARY KEY, checksum INTEGER, body BLOB)"
        )
        return self

    def read(self, number: int) -> bytes:
        query = f"SELECT checksum, body FROM {self._table} WHERE number = ?"
        for checksum, body in self._database.execute(query, [number]).fetchall():
            if type(body) is bytes and _checksum(number, body) == checksum:
                return body
        raise sqlite3.DatabaseError(f"page {number} of {self._table} is missing or altered")

    def write(self, number: int, body: bytes) -> None:
        row = number, _checksum(number, body), body
        self._database.execute(f"INSERT OR REPLACE INTO {self._table} VALUES (?, ?, ?)", row)

    def drop(self, before: int) -> None:
        self._database.execute(f"DELETE FROM {self._table} WHERE number < ?", [before])

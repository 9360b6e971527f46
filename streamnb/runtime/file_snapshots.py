"""A saved model or a state file, as a place to publish to and to follow."""

import os
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ..engine.protocols import Opening, Snapshots
from ..state import storage, stores
from .succession import scoring_stores

_LOOK_SECONDS = 1.0


class FileSnapshots:
    def __init__(self, path: str, opening: Opening) -> None:
        self._path, self._must_exist = path, opening.role == "score"
        self._state = opening.settings.state
        self._seen: list[tuple[int, int, int]] | None = None
        self._due = 0.0
        self._reader: sqlite3.Connection | None = None  # sees the file as `latest` gave it
        self._rows: dict[str, bytes | None] = {}  # for the next snapshot

    def _stamp(self) -> list[tuple[int, int, int]]:
        stamps = []
        for path in (self._path, f"{os.path.realpath(self._path)}-wal"):
            try:
                status = os.stat(path)
            except OSError:
                continue
            stamps.append((status.st_ino, status.st_mtime_ns, status.st_size))
        return stamps

    def latest(self) -> dict[str, Any] | None:
        if time.monotonic() < self._due:
            return None
        self._due = time.monotonic() + _LOOK_SECONDS
        self.close()  # a reader keeps a learner's log from being reused
        stamp, first = self._stamp(), self._seen is None
        if stamp == self._seen:
            return None
        self._seen = stamp
        if not (stamp or (first and self._must_exist)):
            return None
        with storage.explained(self._path):
            self._reader = storage.reader(self._path)
            parts = storage.parts_in(self._reader, self._path, False)
        if not scoring_stores(parts):
            self.close()
        return parts

    def rows(self, keys: Collection[str]) -> Iterator[tuple[str, bytes]]:
        try:
            with storage.explained(self._path):
                yield from stores.Stores(self._reader).rows(keys) if self._reader else ()
        finally:
            self.close()

    def publish_rows(self, rows: Iterable[tuple[str, bytes | None]]) -> None:
        self._rows.update(rows)

    def publish(self, parts: dict[str, Any]) -> None:
        """The file is replaced whole, so the rows that stay are copied from the last one."""
        self.close()
        saved = scoring_stores(parts)

        def rows(keys: Collection[str]) -> Iterator[tuple[str, bytes]]:
            if old := [key for key in keys if key not in self._rows]:
                self._reader = storage.reader(self._path)
                yield from self.rows(old)
            yield from ((key, body) for key in keys if (body := self._rows.get(key)) is not None)

        def fill(database: sqlite3.Connection) -> None:
            assert saved
            stores.Stores(database).fetch(saved, None, rows)

        storage.write(self._path, parts, fill if saved else None, self._state)
        self._seen, self._rows = self._stamp(), {}

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = None


def open_snapshots(address: str, opening: Opening) -> Snapshots:
    return FileSnapshots(address.removeprefix("file://"), opening)

"""A saved model or a state file, as a place to publish to and to follow."""

import os
import time
from typing import Any

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Opening, Snapshots
from streamnb.state import storage

_LOOK_SECONDS = 1.0


class FileSnapshots:
    def __init__(self, path: str, opening: Opening) -> None:
        state = opening.settings.state
        if state and os.path.realpath(state) == os.path.realpath(path):
            raise RunError(f"{path} is the state file: publish to another")
        self._path, self._must_exist = path, opening.role == "score"
        self._seen: list[tuple[int, int, int]] | None = None
        self._due = 0.0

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
        stamp, first = self._stamp(), self._seen is None
        if stamp == self._seen:
            return None
        self._seen = stamp
        return storage.read(self._path) if stamp or (first and self._must_exist) else None

    def publish(self, parts: dict[str, Any]) -> None:
        storage.write(self._path, parts)
        self._seen = self._stamp()

    def close(self) -> None:
        pass


def open_snapshots(address: str, opening: Opening) -> Snapshots:
    return FileSnapshots(address.removeprefix("file://"), opening)

"""A file or standard input as a source."""

import math
import os
import time
from collections.abc import Callable, Mapping
from typing import Any

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Batch, Opening, Source, Status

from .errors import about
from .formats import Batches, reader_for
from .recognition import Recognition

_PATIENCE_SECONDS = 0.5
_PATIENCE_PER_RECORD = 0.001


class Stream:
    """What can be read only once, such as a pipe.

    An empty pipe may be live, or its writer may be a moment behind. Each record earns it a little
    patience, so one that pours is waited for, and one that trickles holds nobody back.
    """

    def __init__(self, path: str, name: str, reader: Batches) -> None:
        self._path, self.name, self._reader = path, name, reader
        self._awaited_until: float | None = None

    def poll(self) -> list[Batch]:
        with about(self._path):
            while not self._reader.ended:
                if batch := self._reader.read():
                    self._wait_longer(len(batch.places) * _PATIENCE_PER_RECORD)
                    return [batch]
                if self._reader.starved:
                    break
        self._wait_longer(0)
        return []

    def _wait_longer(self, seconds: float) -> None:
        now = time.monotonic()
        until = max(now, self._awaited_until or math.inf) + seconds
        self._awaited_until = min(until, now + _PATIENCE_SECONDS)

    def status(self) -> Status:
        live = self._reader.starved and time.monotonic() >= (self._awaited_until or 0)
        return Status(self._reader.ended, () if self._reader.ended or live else [self._path])

    def position(self) -> Any:
        return None

    def committed(self) -> None:
        pass

    def close(self) -> None:
        self._reader.close()


class FileSource(Stream):
    """`position` is as a reader's."""

    def __init__(
        self, path: str, name: str, reader: Batches, position: Callable[[int | None], Any]
    ) -> None:
        super().__init__(path, name, reader)
        self._position = position

    def position(self) -> Any:
        return self._position(None)

    def position_at(self, places: Mapping[str, int]) -> Any:
        return self._position(places[self._path])

    def pause(self, lane: str, paused: bool) -> None:
        """A source of one lane is polled only once its last batch has been used."""


def open_source(address: str, opening: Opening) -> Source:
    path = address.removeprefix("file://")
    name = "-" if path == "-" else f"file:{os.path.realpath(path)}"
    if name in opening.taken:
        raise RunError(f"{path} is given twice: name each source once")
    with about(path):
        if path == "-" or not (os.path.isfile(path) or os.path.isdir(path)):
            return Stream(path, name, reader_for(path, opening))
        if os.path.isdir(path):
            from .parquet_folder import ParquetFolder  # its libraries would slow every other start

            folder = ParquetFolder(path, opening)
            return FileSource(path, name, folder, folder.position)
        known = Recognition(path, opening)
        return FileSource(path, name, known.reader, known.position)

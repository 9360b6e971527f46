"""A file or standard input as a source."""

import logging
import math
import os
import pkgutil
import time
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Batch, Opening, Source, Status

from .errors import about

logger = logging.getLogger("streamnb")

_PATIENCE_SECONDS = 0.5
_PATIENCE_PER_RECORD = 0.001


class Reader(Protocol):
    """One file format. To add one, write a reader and name it in FORMATS."""

    resumable: bool

    @property
    def ended(self) -> bool: ...

    @property
    def starved(self) -> bool: ...

    def read(self) -> Batch | None: ...

    def position(self, place: int | None = None) -> dict[str, Any]:
        """Past all that has been read, or before the record at a place in the last batch."""

    def seek(self, position: dict[str, Any]) -> bool:
        """Go to a stored position. False if this is no longer the file that it was taken in."""

    def close(self) -> None: ...


# The module and class of each. Only the one in use is imported.
FORMATS = {
    "jsonl": "jsonl:JsonLines",
    "csv": "delimited:Delimited",
    "parquet": "parquet:Parquet",
    "arff": "weka:Arff",
}
_EXTENSIONS = {"ndjson": "jsonl", "json": "jsonl", "tsv": "csv", "tab": "csv", "pq": "parquet"}


def format_of(path: str) -> str | None:
    extension = os.path.splitext(path.lower().removesuffix(".gz"))[1][1:]
    return extension if extension in FORMATS else _EXTENSIONS.get(extension)


class Stream:
    """What can be read only once, such as a pipe.

    An empty pipe may be live, or its writer may be a moment behind. Each record earns it a little
    patience, so one that pours is waited for, and one that trickles holds nobody back.
    """

    def __init__(self, path: str, name: str, reader: Reader) -> None:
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
    def __init__(self, path: str, name: str, reader: Reader, opening: Opening) -> None:
        super().__init__(path, name, reader)
        self._opening = opening
        self._resume()

    def _resume(self) -> None:
        positions = self._opening.positions
        if stored := positions.get(self.name):
            if self._seek(stored):
                return
            what = f"{self._path} no longer starts with the {stored['lines']:,} lines already read"
            if not self._opening.settings.accept_reset:
                raise RunError(f"{what}: it was replaced. To learn it all, add --accept-reset")
            logger.warning("%s: reading it from its start", what)
            return
        # A file that has been moved, or whose folder has, must not be learned again.
        gone = [n for n in positions if n.startswith("file:") and not os.path.exists(n[5:])]
        for name in reversed(gone[-20:]):
            if positions[name] and positions[name]["lines"] > 1 and self._seek(positions[name]):
                logger.info("%s was %s before: carrying on from there", self._path, name[5:])
                return

    def _seek(self, position: dict[str, Any]) -> bool:
        if self._reader.seek(position):
            return True
        self._reader.close()
        self._reader = _reader_for(self._path, self._opening)
        return False

    def position(self) -> Any:
        return self._reader.position()

    def position_at(self, places: Mapping[str, int]) -> Any:
        return self._reader.position(places[self._path])

    def pause(self, lane: str, paused: bool) -> None:
        """A source of one lane is polled only once its last batch has been used."""


def _reader_for(path: str, opening: Opening) -> Reader:
    if path.lower().endswith((".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst")):
        raise RunError(f"{path}: expected CSV or JSON Lines, plain or gzipped, or Parquet")
    name = FORMATS[format_of(path) or opening.settings.format or "jsonl"]
    reader: Callable[[str, Opening], Reader] = pkgutil.resolve_name(f"{__package__}.{name}")
    return reader(path, opening)


def open_source(address: str, opening: Opening) -> Source:
    path = address.removeprefix("file://")
    name = "-" if path == "-" else f"file:{os.path.realpath(path)}"
    if name in opening.taken:
        raise RunError(f"{path} is given twice: name each source once")
    with about(path):
        reader = _reader_for(path, opening)
        if reader.resumable:
            return FileSource(path, name, reader, opening)
        return Stream(path, name, reader)

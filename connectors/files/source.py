"""A file or standard input as a source."""

import logging
import os
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Batch, Opening, Source, Status

from .delimited import Delimited
from .errors import about
from .jsonl import JsonLines
from .parquet import Parquet

logger = logging.getLogger("streamnb")


class Reader(Protocol):
    """One file format. To add one, write a reader and name it in FORMATS."""

    resumable: bool

    @property
    def ended(self) -> bool: ...

    @property
    def starved(self) -> bool: ...

    def read(self) -> Batch | None: ...

    def position(self) -> dict[str, Any]: ...

    def seek(self, position: dict[str, Any]) -> bool:
        """Go to a stored position. False if this is no longer the file that it was taken in."""

    def close(self) -> None: ...


FORMATS: dict[str, Callable[[str, Opening], Reader]] = {
    "jsonl": JsonLines,
    "csv": Delimited,
    "parquet": Parquet,
}
_EXTENSIONS = {"ndjson": "jsonl", "json": "jsonl", "tsv": "csv", "tab": "csv", "pq": "parquet"}


def format_of(path: str) -> str | None:
    extension = os.path.splitext(path.lower().removesuffix(".gz"))[1][1:]
    return extension if extension in FORMATS else _EXTENSIONS.get(extension)


class FileSource:
    def __init__(self, path: str, opening: Opening) -> None:
        self._path, self._opening = path, opening
        self.name = "-" if path == "-" else f"file:{os.path.realpath(path)}"
        if self.name in opening.taken:
            raise RunError(f"{path} is given twice: name each source once")
        kind = format_of(path) or opening.settings.format or "jsonl"
        if path.lower().endswith((".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst")):
            raise RunError(f"{path}: expected CSV or JSON Lines, plain or gzipped, or Parquet")
        self._open = partial(FORMATS[kind], path, opening)
        with about(path):
            self._reader = self._open()
            if self._reader.resumable:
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
        self._reader = self._open()
        return False

    def poll(self) -> list[Batch]:
        with about(self._path):
            while not self._reader.ended:
                if batch := self._reader.read():
                    return [batch]
                if self._reader.starved:
                    break
        return []

    def status(self) -> Status:
        waiting = self._reader.ended or self._reader.starved
        return Status(ended=self._reader.ended, behind=() if waiting else [self._path])

    def position(self) -> Any:
        return self._reader.position() if self._reader.resumable else None

    def committed(self) -> None:
        pass

    def close(self) -> None:
        self._reader.close()


def open_source(address: str, opening: Opening) -> Source:
    return FileSource(address.removeprefix("file://"), opening)

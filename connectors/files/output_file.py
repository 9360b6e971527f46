"""A file that is appended to, and on resuming is cut back to its last checkpoint."""

import gzip
import logging
import os
import shutil
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Opening, sync_folder

from .errors import about

logger = logging.getLogger("streamnb")

_TAIL_BYTES = 4096  # their checksum tells the same file from another
_REMEMBERED = 20


def sink_positions(opening: Opening) -> Iterator[tuple[str, dict[str, Any]]]:
    """Of the sinks that have had this role, by name."""
    for name, position in opening.positions.items():
        if name.startswith("sink:") and position:
            if position.get("role", opening.role) == opening.role:
                yield name, position


def not_ours(path: str, known: bool) -> RunError:
    why = "has changed since the last checkpoint" if known else "is not as this state last left it"
    return RunError(f"{path} {why}: move it away, and a new one will be started")


@contextmanager
def replacing(path: str, draft: str) -> Iterator[None]:
    """What is written to `draft` meanwhile takes the file's place, whole or not at all."""
    try:
        Path(draft).touch()
        if os.path.exists(path):
            shutil.copymode(path, draft)
        yield
        with open(draft, "rb") as file:
            os.fsync(file.fileno())
        os.replace(draft, path)
        sync_folder(Path(path))
    finally:
        Path(draft).unlink(missing_ok=True)


def beside(path: str, ending: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.{ending}")


class OutputFile:
    def __init__(self, path: str, opening: Opening) -> None:
        self.path = "standard output" if path == "-" else path
        self.real, self._opening = os.path.realpath(path), opening
        self.name = "stdout" if path == "-" else f"sink:{self.real}"
        self.compressed = path.lower().endswith(".gz")
        self.regular = path != "-" and (os.path.isfile(path) or not os.path.exists(path))
        self.durable = self.regular and bool(opening.settings.state or opening.settings.publish)
        # Its positions under other names, and those of files that were rotated away from this one.
        self._history: dict[str, list[Any]] = {"passed": [], "rotated": []}
        with about(self.path):
            self._file = os.dup(sys.stdout.fileno()) if path == "-" else self._open(path)

    def _open(self, path: str) -> int:
        access = os.O_RDWR if self.regular else os.O_WRONLY
        return os.open(path, access | os.O_CREAT | os.O_APPEND, 0o666)

    def reopen(self) -> None:
        """It has been replaced."""
        self._file, earlier = self._open(self.real), self._file
        os.close(earlier)

    @property
    def size(self) -> int:
        status = os.fstat(self._file)
        return status.st_size if stat.S_ISREG(status.st_mode) else 0

    def _mark(self, size: int) -> list[int]:
        tail = os.pread(self._file, min(size, _TAIL_BYTES), max(0, size - _TAIL_BYTES))
        return [size, zlib.crc32(tail)]

    def rewind(
        self, header_bytes: int, recover: Callable[[dict[str, Any]], bool]
    ) -> dict[str, Any]:
        """Gives the position that it goes on from. `recover` may reach one by other means.

        The file is known by its content, as it or its folder may have been moved or copied.
        """
        own, size = self._opening.positions.get(self.name) or {}, self.size
        stored = [pair for pair in sink_positions(self._opening) if "bytes" in pair[1]]
        stored += [(self.name, own)] * ("bytes" in own and (self.name, own) not in stored)
        self._history = {key: list(own.get(key, ())) for key in self._history}
        stored += [(name, each) for name, at in stored for each in at.get("rotated", ())]
        stored.sort(key=lambda pair: (pair[1]["bytes"], pair[0] == self.name), reverse=True)
        sync_folder(Path(self.real))
        if not size:
            if own.get("bytes", 0) > header_bytes:
                logger.warning("%s was moved or emptied: it goes on with new records", self.path)
                self._history["rotated"].append({k: own[k] for k in own.keys() - self._history})
            return {}
        for name, at in stored:
            mark = [at["bytes"], at["checksum"]]
            if at["bytes"] <= header_bytes and Path(name).name != Path(self.name).name:
                continue  # any file begins so
            if self._mark(at["bytes"]) != mark:
                if recover(at):
                    return at
                continue
            ahead = (later for _, later in stored if later["bytes"] > at["bytes"])
            if size > at["bytes"] and any(mark in later.get("passed", ()) for later in ahead):
                break  # what lies beyond was delivered under another name
            if name != self.name and at["bytes"] > header_bytes:
                self._history["passed"] = [*at.get("passed", ()), mark]
            os.ftruncate(self._file, at["bytes"])
            return at
        if "bytes" in own or (size > header_bytes and any(at["bytes"] for _, at in stored)):
            raise not_ours(self.path, "bytes" in own)
        os.ftruncate(self._file, 0)
        return {}

    def encoded(self, data: bytes) -> bytes:
        """Each write is a whole gzip member, so that the file can be cut after any of them."""
        return gzip.compress(data, 1, mtime=0) if self.compressed else data

    def write(self, data: bytes) -> None:
        data = self.encoded(data)
        try:
            written = os.write(self._file, data) if data else 0
            while written < len(data):
                written += os.write(self._file, memoryview(data)[written:])
        except OSError:
            with about(self.path):  # entering it would take as long as writing one record
                raise

    def flush(self) -> dict[str, Any] | None:
        if not self.durable:
            return None
        with about(self.path):
            os.fsync(self._file)
            size, checksum = self._mark(self.size)
        history = {key: kept[-_REMEMBERED:] for key, kept in self._history.items() if kept}
        return {"bytes": size, "checksum": checksum, "role": self._opening.role} | history

    def close(self) -> None:
        os.close(self._file)

"""A file or standard output as a sink. On resuming, a file is cut back to its last checkpoint."""

import base64
import csv
import gzip
import io
import logging
import os
import stat
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import DeadLetter, Opening, Prediction, Sink
from streamnb.state.storage import sync_folder

from .errors import about
from .source import format_of

logger = logging.getLogger("streamnb")

_COLUMNS = {
    "output": ["id", "prediction", "probabilities", "model_version", "source", "explanation"],
    "dead-letter": ["source", "reason", "key", "value", "key_base64", "value_base64"],
}
_TAIL_BYTES = 4096  # their checksum tells the same file from another
_encoder = msgspec.json.Encoder()


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, dict):
        return _encoder.encode(value).decode()
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return value if value[1:].replace(".", "", 1).isdigit() else f"'{value}"
    return value


class FileSink:
    def __init__(self, path: str, opening: Opening) -> None:
        self._path = "standard output" if path == "-" else path
        self.name = "stdout" if path == "-" else f"sink:{os.path.realpath(path)}"
        state = opening.settings.state
        inputs = [name.removeprefix("file:") for name in opening.taken]
        if os.path.realpath(path) in [*inputs, state and os.path.realpath(state)] or (
            path != "-" and self.name in opening.taken
        ):
            raise RunError(f"{path} is already used by this run: write to another file")
        if format_of(path) == "parquet":
            raise RunError(f"{path}: results are written as JSON Lines or CSV, not Parquet")
        self._columns = _COLUMNS[opening.role] if format_of(path) == "csv" else None
        self._separator = "\t" if ".tsv" in Path(path.lower()).suffixes else ","
        self._compressed = path.lower().endswith(".gz")
        with about(self._path):
            if path == "-":
                self._file = os.dup(sys.stdout.fileno())
            else:
                access = (
                    os.O_RDWR if os.path.isfile(path) or not os.path.exists(path) else os.O_WRONLY
                )
                self._file = os.open(path, access | os.O_CREAT | os.O_APPEND, 0o666)
            regular = path != "-" and stat.S_ISREG(os.fstat(self._file).st_mode)
            self._durable = regular and bool(state or opening.settings.publish)
            if regular:
                self._rewind(opening.positions.get(self.name))
                sync_folder(Path(os.path.realpath(path)))
            if self._columns and not os.fstat(self._file).st_size:
                self._write_rows([self._columns])

    def _position(self, size: int) -> dict[str, int]:
        tail = os.pread(self._file, min(size, _TAIL_BYTES), max(0, size - _TAIL_BYTES))
        return {"bytes": size, "checksum": zlib.crc32(tail)}

    def _rewind(self, stored: dict[str, int] | None) -> None:
        size = stored["bytes"] if stored else 0
        if size and not os.fstat(self._file).st_size:
            logger.warning("%s was moved or emptied: it goes on with new records", self._path)
            size = 0
        elif stored and self._position(size) != stored:
            raise RunError(
                f"{self._path} has changed since the last checkpoint: move it away, "
                "and a new one will be started"
            )
        os.ftruncate(self._file, size)

    def _write(self, data: bytes) -> None:
        # Each write is a whole gzip member, so that the file can be cut after any of them.
        view = memoryview(gzip.compress(data, 1) if self._compressed else data)
        with about(self._path):
            while view:
                view = view[os.write(self._file, view) :]

    def _write_rows(self, rows: Iterable[Iterable[Any]]) -> None:
        text = io.StringIO()
        csv.writer(text, delimiter=self._separator).writerows(map(_cell, row) for row in rows)
        self._write(text.getvalue().encode())

    def write(self, predictions: list[Prediction]) -> None:
        if self._columns:
            self._write_rows(map(msgspec.structs.astuple, predictions))
        else:
            self._write(_encoder.encode_lines(predictions))

    def reject(self, letter: DeadLetter) -> None:
        fields = {"source": letter.source, "reason": letter.reason}
        for name, data in (("key", letter.key), ("value", letter.value)):
            if data is not None:
                try:
                    fields[name] = data.decode()
                except UnicodeDecodeError:
                    fields[f"{name}_base64"] = base64.b64encode(data).decode()
        if self._columns:
            self._write_rows([map(fields.get, self._columns)])
        else:
            self._write(_encoder.encode_lines([fields]))

    def flush(self) -> Any:
        if not self._durable:
            return None
        with about(self._path):
            os.fsync(self._file)
            return self._position(os.fstat(self._file).st_size)

    def close(self) -> None:
        os.close(self._file)


def open_sink(address: str, opening: Opening) -> Sink:
    return FileSink(address.removeprefix("file://"), opening)

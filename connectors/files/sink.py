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
    if isinstance(value, dict | list):
        return _encoder.encode(value).decode()
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return value if value[1:].replace(".", "", 1).isdigit() else f"'{value}"
    return value


def _columns(opening: Opening) -> list[str]:
    settings, more = opening.settings, []
    if opening.role == "output":
        more += ["score"] * bool(settings.positive)
        more += ["threshold"] * (settings.threshold is not None or bool(settings.flag_rate))
        more += settings.pass_
    return list(dict.fromkeys([*_COLUMNS[opening.role], *more]))


class FileSink:
    takes_columns = True

    def __init__(self, path: str, opening: Opening) -> None:
        self._path = "standard output" if path == "-" else path
        self.name = "stdout" if path == "-" else f"sink:{os.path.realpath(path)}"
        state = opening.settings.state
        if format_of(path) == "parquet":
            raise RunError(f"{path}: results are written as JSON Lines or CSV, not Parquet")
        self._columns = _columns(opening) if format_of(path) == "csv" else None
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
            elif self._columns and regular:
                self._keep_header(path, self._columns)

    def _keep_header(self, path: str, wanted: list[str]) -> None:
        """A file that is resumed goes on with the columns that it has."""
        with (gzip.open if self._compressed else open)(path, "rt", encoding="utf-8") as file:
            header = next(csv.reader(file, delimiter=self._separator))
        names = {_cell(name): name for name in wanted}
        self._columns = [names.get(cell, cell) for cell in header]
        if lacking := [name for name in wanted if name not in self._columns]:
            logger.warning(
                "%s keeps its header, which lacks %s: move it away, and a new one will have all",
                *(path, ", ".join(lacking)),
            )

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

    def write(self, predictions: Any) -> None:
        if self._columns:
            rows = map(Prediction.as_dict, predictions.objects())
            self._write_rows(map(row.get, self._columns) for row in rows)
        else:
            self._write(predictions.lines())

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

"""A file or standard output as a sink. On resuming, a file is cut back to its last checkpoint."""

import base64
import csv
import gzip
import io
import logging
import os
import re
import stat
import sys
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import DeadLetter, Opening, Sink
from streamnb.monitor.watch import ALERT_FIELDS
from streamnb.state.storage import sync_folder

from .columns import column, names_for
from .errors import about
from .source import format_of

logger = logging.getLogger("streamnb")

_COLUMNS = {
    "dead-letter": ["source", "reason", "key", "value", "key_base64", "value_base64"],
    "alerts": list(ALERT_FIELDS),
}
_TAIL_BYTES = 4096  # their checksum tells the same file from another
_SIGNED = re.compile(r"[-+](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_encoder = msgspec.json.Encoder()


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if type(value) is str:
        if value.lstrip()[:1] in ("=", "+", "-", "@") and not _SIGNED.fullmatch(value):
            return f"'{value}"
        return value
    return _encoder.encode(value).decode() if type(value) in (dict, list, bool) else value


def _cells(values: list[Any]) -> Iterable[Any]:
    kinds = set(map(type, values))
    if kinds == {dict}:
        return _encoder.encode_lines(values).decode().split("\n")[:-1]
    return values if kinds <= {int, float, type(None)} else map(_cell, values)


def _columns(opening: Opening) -> list[str]:
    return names_for(opening.settings) if opening.role == "output" else _COLUMNS[opening.role]


class FileSink:
    takes_columns = True

    def __init__(self, path: str, opening: Opening) -> None:
        self._path = "standard output" if path == "-" else path
        self.name = "stdout" if path == "-" else f"sink:{os.path.realpath(path)}"
        state = opening.settings.state
        self._columns = _columns(opening) if format_of(path) == "csv" else None
        self._separator = "\t" if {".tsv", ".tab"} & {*Path(path.lower()).suffixes} else ","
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
                self._rewind(opening.positions.get(self.name) or self._moved(opening.positions))
                sync_folder(Path(os.path.realpath(path)))
            if self._columns and not os.fstat(self._file).st_size:
                self._write_rows([map(_cell, self._columns)])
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

    def _moved(self, positions: Mapping[str, Any]) -> dict[str, int] | None:
        """This file's position under an earlier name, if it or its folder has been moved."""
        gone = [n for n in positions if n.startswith("sink:") and not os.path.exists(n[5:])]
        stored = (positions[name] for name in reversed(gone) if positions[name])
        return next(
            (at for at in stored if at["bytes"] and self._position(at["bytes"]) == at), None
        )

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
        csv.writer(text, delimiter=self._separator).writerows(rows)
        self._write(text.getvalue().encode())

    def write(self, predictions: Any) -> None:
        if self._columns:
            rows = predictions.objects()
            self._write_rows(zip(*(_cells(column(rows, n)) for n in self._columns), strict=True))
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
        self._write_record(fields)

    def alert(self, alert: Mapping[str, Any]) -> None:
        self._write_record(alert)

    def _write_record(self, fields: Mapping[str, Any]) -> None:
        if self._columns:
            self._write_rows([[_cell(fields.get(name)) for name in self._columns]])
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
    path = address.removeprefix("file://")
    if format_of(path) != "parquet":
        return FileSink(path, opening)
    from .parquet_sink import ParquetSink  # its libraries would slow every other start

    return ParquetSink(path, opening)

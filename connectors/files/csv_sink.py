"""CSV as a sink. When a record brings a new column, the file is written anew with it."""

import csv
import gzip
import io
import logging
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any

from streamnb.engine.errors import RunError, shown
from streamnb.engine.protocols import (
    ALERT_FIELDS,
    Opening,
    PredictionBatch,
    Record,
    prediction_fields,
)

from .columns import Columns, of_predictions, of_records
from .errors import about
from .lines import KEPT_BYTES
from .output_file import beside, replacing
from .sink import FileSink, encoder

logger = logging.getLogger("streamnb")

_COLUMNS = {
    "dead-letter": ["source", "reason", "key", "value", "key_base64", "value_base64"],
    "alerts": list(ALERT_FIELDS),
    "examples": [],
}
_SIGNED = re.compile(r"[-+](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_COPIED_ROWS = 4096
csv.field_size_limit(4 * KEPT_BYTES)


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str):
        if value.lstrip()[:1] in ("=", "+", "-", "@") and not _SIGNED.fullmatch(value):
            return f"'{value}"
        return value
    if isinstance(value, date):
        return encoder.encode(value).decode().strip('"')
    return encoder.encode(value).decode() if type(value) in (dict, list, bool) else value


def _cells(values: list[Any]) -> Iterable[Any]:
    kinds = set(map(type, values))
    if kinds == {dict}:
        return encoder.encode_lines(values).decode().split("\n")[:-1]
    if kinds <= {int, float, type(None)}:
        return [None if value != value else value for value in values]
    return map(_cell, values)


def _checksum(row: Iterable[Any]) -> int:
    """Of a row, however many empty cells it has gained."""
    cells = ("" if cell is None else str(cell) for cell in row)
    return zlib.crc32("\0".join(cells).rstrip("\0").encode())


class CsvSink(FileSink):
    is_parallel = False

    def __init__(self, path: str, opening: Opening) -> None:
        self._separator = "\t" if {".tsv", ".tab"} & {*Path(path.lower()).suffixes} else ","
        role = opening.role
        self._wanted = prediction_fields(opening.settings) if role == "output" else _COLUMNS[role]
        self._first = self._wanted or opening.columns  # the columns of a new file
        self._header: list[str] = []  # as it is written
        self._rows = self._last = 0  # how many are below it, and the last one's checksum
        super().__init__(path, opening)

    def begin(self) -> None:
        wanted = list(map(_cell, self._first))
        header = self.file.encoded(self._text([wanted])) if wanted else b""
        at = self.file.rewind(len(header), self._recover) if self.file.regular else {}
        if not (self.file.regular and self.file.size):
            self._add_columns(wanted)
            return
        with closing(self._stored_rows()) as rows:
            self._header = next(rows)
            self._rows, self._last = at.get("rows", 0), at.get("last", 0)
            if "rows" not in at:  # formats 1 and 2 did not count them
                for row in rows:
                    self._rows, self._last = self._rows + 1, _checksum(row)
        if lacking := [name for name in self._wanted if _cell(name) not in self._header]:
            logger.warning(
                "%s keeps its header, which lacks %s: move it away, and a new one will have all",
                *(self.file.path, ", ".join(lacking)),
            )

    def _stored_rows(self) -> Any:
        opener: Any = gzip.open if self.file.compressed else open
        with opener(self.file.real, "rt", encoding="utf-8", newline="") as file:
            yield from csv.reader(file, delimiter=self._separator)

    def _recover(self, at: dict[str, Any]) -> bool:
        """Cut it back by rows, if it has gained columns since that position."""
        faults = ValueError, csv.Error, EOFError, gzip.BadGzipFile, StopIteration
        with suppress(*faults), closing(self._stored_rows()) as rows:
            header, count = next(rows), at.get("rows", 0)
            if len(header) > at.get("columns", math.inf):
                if not count or _checksum(next(islice(rows, count - 1, None))) == at["last"]:
                    self._write_anew(header, count)
                    return True
        return False

    def _write_anew(self, header: list[str], count: int) -> None:
        draft = beside(self.file.real, "new")
        with replacing(self.file.real, draft), open(draft, "wb") as file:
            file.write(self.file.encoded(self._text([header])))
            with closing(self._stored_rows()) as stored:
                rows: Iterator[list[str]] = islice(stored, 1, count + 1)
                while some := list(islice(rows, _COPIED_ROWS)):
                    padded = (row + [""] * (len(header) - len(row)) for row in some)
                    file.write(self.file.encoded(self._text(padded)))
        self.file.reopen()

    def _add_columns(self, names: list[str]) -> None:
        if names and not self._header:
            self.file.write(self._text([names]))
        elif names and self.file.regular:
            with about(self.file.path):
                self._write_anew(self._header + names, self._rows)
        elif names:
            raise RunError(
                f"{self.file.path} is a pipe, so its header cannot gain {shown(names[0])}: "
                "write to a file, or JSON Lines"
            )
        self._header += names

    def _text(self, rows: Iterable[Iterable[Any]]) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=self._separator).writerows(rows)
        return text.getvalue().encode()

    def _write(self, columns: Columns, count: int) -> None:
        known = {*self._header, *map(_cell, self._wanted)}
        cells = {_cell(name): values for name, values in columns.items()}
        self._add_columns([name for name in cells if name not in known])
        blank = [None] * count
        if rows := list(zip(*(_cells(cells.get(n, blank)) for n in self._header), strict=True)):
            self.file.write(self._text(rows))
            self._rows, self._last = self._rows + count, _checksum(rows[-1])

    def write_batch(self, predictions: PredictionBatch) -> None:
        self._write(of_predictions(predictions.objects(), self._header), len(predictions))

    def write_records(self, records: list[Record], names: Sequence[str] = ()) -> None:
        self._write(of_records(records, names), len(records))

    def flush(self) -> Any:
        counts = {"rows": self._rows, "last": self._last, "columns": len(self._header)}
        position = super().flush()
        return position and position | counts

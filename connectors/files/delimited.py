"""CSV and its relatives, as people save them."""

import csv
import logging
import re
from collections.abc import Iterator
from typing import Any

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Batch, Opening, Record, Unreadable
from streamnb.errors import shown
from streamnb.records.decoding import TOO_LARGE
from streamnb.records.limits import MAX_RECORD_BYTES
from streamnb.records.spelling import untyped

from .decimals import Decimals
from .header import Header, find_header
from .jsonl import TextReader

logger = logging.getLogger("streamnb")

_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_SPACE_AFTER_QUOTE = re.compile(r'(?<!")"[ ]+(?=[,;\t|\r\n]|$)')
csv.field_size_limit(MAX_RECORD_BYTES)


class Delimited(TextReader):
    def __init__(self, path: str, opening: Opening) -> None:
        super().__init__(path, opening)
        self._opening = opening
        self._header: Header | None = None
        self._blank_labels: set[str] = set()
        while self.resumable and not self._find_header():  # a bad one stops the run at once
            pass

    def _find_header(self) -> bool:
        header = find_header(self.path, self.lines.peek(), self._opening, self.lines.exhausted)
        if header:
            self._header, self._decimals = header, Decimals(self.settings.decimal, header.separator)
            self._text_fields = [n for n in (self.settings.label, self.settings.id) if n]
            self.lines.advance(header.lines)
            if "" in header.names[: len(header.names) - 1] and header.names[-1]:
                logger.info("%s: a column without a name is left out", self.path)
        return header is not None

    def position(self) -> dict[str, Any]:
        return super().position() | {"decimal": self._decimals.evident}

    def seek(self, position: dict[str, Any]) -> bool:
        self._decimals.evident = position.get("decimal")
        return super().seek(position)

    def read(self) -> Batch | None:
        if not self._header and not self._find_header():
            return None
        assert self._header
        raw, first = self.lines.peek(), self.lines.count + 1
        text = [line.decode(errors="surrogateescape") for line in raw]
        rows = list(self._rows(text, self._header.separator))
        if rows and rows[-1][1] == len(raw):
            start, _, cells = rows[-1]
            short = isinstance(cells, Unreadable) or 0 < len(cells) < len(self._header.names)
            if short and self.leaves_unfinished(raw[-1], first + start):
                rows.pop()
        if not rows:
            return None
        self.lines.advance(rows[-1][1])
        rows = [row for row in rows if any(row[2])]
        if self._decimals.active:
            self._decimals.study(cell for _, _, cells in rows for cell in cells)
        suspect = _NOT_UTF8.search("".join(text)) or sum(map(len, raw)) > MAX_RECORD_BYTES
        records = [
            (suspect and _fault(raw[start:stop])) or self._record(cells, first + start)
            for start, stop, cells in rows
        ]
        return Batch(
            self.path,
            [first + start for start, _, _ in rows],
            records,
            lambda i: (None, b"".join(raw[rows[i][0] : rows[i][1]]).rstrip(b"\r\n")),
        )

    def _rows(
        self, text: list[str], separator: str
    ) -> Iterator[tuple[int, int, list[str] | Unreadable]]:
        """Each complete row, with the range of lines that it takes."""
        start = 0
        while start < len(text):
            base = start
            rest = (text[i] for i in range(base, len(text)))
            reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    yield start, base + reader.line_num, list(map(str.strip, cells))
                    start = base + reader.line_num
            except csv.Error as error:
                last = base + reader.line_num - 1
                if "end of data" in str(error):
                    if not self.lines.exhausted and sum(map(len, text[start:])) <= MAX_RECORD_BYTES:
                        return  # a quoted cell goes on in lines that have not been read
                elif (tidied := _SPACE_AFTER_QUOTE.sub('"', text[last])) != text[last]:
                    text[last] = tidied
                    continue
                # Only the first line is given up, so that a stray quote swallows no other row.
                yield start, start + 1, Unreadable(f"the row's quotes do not match ({error})")
                start += 1

    def _record(self, cells: list[str] | Unreadable, line: int) -> Record | Unreadable | None:
        assert self._header
        names = self._header.names
        if isinstance(cells, Unreadable):
            return cells
        if len(cells) != len(names) and (
            any(cells[len(names) :]) or any(names[len(cells) :])  # empty extras do no harm
        ):
            return Unreadable(
                f"the row has {len(cells)} cells, but the header has {len(names)}: "
                f"quote any cell that holds {shown(self._header.separator)}"
            )
        record = dict(zip(names, cells, strict=False))
        record.pop("", None)
        label = record.get(self.settings.label)
        if label and label.casefold() == self.settings.label.casefold():
            if all(cell.casefold() == name.casefold() for name, cell in record.items()):
                return None  # the header again, where files were joined
        if self._decimals.active:
            self._convert_decimals(record, line)
        for name in self._text_fields:
            if cell := record.get(name):
                record[name] = self._text_field(name, cell)
        return record

    def _convert_decimals(self, record: Record, line: int) -> None:
        kinds = self._opening.features
        for name, cell in record.items():
            if cell.isalnum() or name == self.settings.id or kinds.get(name) == "categorical":
                continue
            try:
                record[name] = self._decimals.plain(cell)
            except ValueError as error:
                raise RunError(f"{self.path}:{line}: in column {shown(name)}, {error}") from None

    def _text_field(self, name: str, cell: str) -> str:
        """A cell has no type, so 1.0 and TRUE are spelled as the same JSON values would be."""
        if cell not in self.settings.missing:
            return untyped(cell)
        if cell not in self._blank_labels:
            self._blank_labels.add(cell)
            logger.warning("%r in %r is read as no value: --missing sets which are", cell, name)
        return ""


def _fault(lines: list[bytes]) -> Unreadable | None:
    row = b"".join(lines)
    if len(row) > MAX_RECORD_BYTES:
        return TOO_LARGE
    try:
        row.decode()
    except UnicodeDecodeError as error:
        return Unreadable(f"not UTF-8 at byte {error.start + 1}: give the file's --encoding")
    return None

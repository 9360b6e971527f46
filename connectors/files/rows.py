"""Splits the CSV rows that the scanner leaves, and decides where a row with odd quotes ends."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from streamnb.engine.protocols import Unreadable
from streamnb.records._block import Block
from streamnb.records.decoding import TOO_LARGE
from streamnb.records.limits import MAX_RECORD_BYTES

from .lines import KEPT_BYTES
from .strays import StrayQuotes

Cells = list[str] | Unreadable

_SPACE_AFTER_QUOTE = re.compile(r'(?<!")"[ ]+(?=[,;\t|\r\n]|$)')
_SAMPLED_LINES = 100
csv.field_size_limit(4 * KEPT_BYTES)


def _texts(block: Block, start: int, stop: int) -> Iterator[str]:
    return (block[line].decode(errors="surrogateescape") for line in range(start, stop))


class Rows:
    """`width` is how many cells a row should have."""

    def __init__(self, separator: str, width: int) -> None:
        self._separator, self._width = separator, width
        self._strays = StrayQuotes(separator, width)
        self.may_grow = False  # the block is the last, but its writer may add to it

    def _split(self, lines: Iterable[str], strict: bool) -> tuple[list[str] | csv.Error, int]:
        """The first row, and how many lines it took."""
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=strict)
        try:
            return list(map(str.strip, next(reader))), reader.line_num
        except csv.Error as error:
            return error, reader.line_num

    def _quoted(
        self, block: Block, start: int, tidy: Callable[[str], str]
    ) -> tuple[list[str] | csv.Error, int]:
        """A line without a quote cannot end a cell, so those are read only once a row has ended."""
        line = start

        def deciding() -> Iterator[str]:
            nonlocal line
            while line < len(block):
                yield from map(tidy, _texts(block, line, line + 1))
                line = block.quoting(line + 1)

        cells, count = self._split(deciding(), strict=True)
        length = min(line + 1, len(block)) - start
        if count < length and isinstance(cells, list):
            return self._split(map(tidy, _texts(block, start, line + 1)), strict=True)
        return cells, length

    def _is_row(self, line: str) -> bool:
        """Whether it has a cell for each column, if quotes are taken as text."""
        return self._width > 1 and line.count(self._separator) == self._width - 1

    def at(self, block: Block, start: int, complete: bool) -> tuple[Cells, int | None] | None:
        """The row that begins on this line, and the line after it. None if more must be read.

        There is no line after it if a cell goes on past all that may be kept: see `end_of_cell`.
        """
        cells, length = self._quoted(block, start, str)
        if isinstance(cells, csv.Error) and length > 1 and "end of data" not in str(cells):
            cells, length = self._quoted(block, start, partial(_SPACE_AFTER_QUOTE.sub, '"'))
        is_open = isinstance(cells, csv.Error) and "end of data" in str(cells)
        if is_open and self.may_grow and not self._are_rows_below(block, start):
            return None
        if isinstance(cells, list) and length > 1 and self._is_stray(block, start, length, cells):
            cells = csv.Error("a cell opens with a quote that its row never closes")
        sample = _texts(block, start, start + min(length, _SAMPLED_LINES))
        if isinstance(cells, csv.Error) and (length > 1 or is_open) and self._separator == "\t":
            if all(map(self._is_row, sample)):
                if is_open and length == 1 and not complete:
                    return None
                return self._unquoted(block, start), start + 1
        if is_open and not complete:
            if len(block.span(start, len(block))) <= KEPT_BYTES:
                return None
            below = _texts(block, start + 1, min(len(block), start + 1 + _SAMPLED_LINES))
            if 2 * sum(map(self._is_row, below)) < min(length - 1, _SAMPLED_LINES):
                return TOO_LARGE, None
        if isinstance(cells, csv.Error):
            # Only the first line is given up, so that a stray quote swallows no other row.
            return _fault(block, start, start + 1) or self._leniently(
                block, start, cells
            ), start + 1
        return _fault(block, start, start + length) or cells, start + length

    def _are_rows_below(self, block: Block, start: int) -> bool:
        stop = min(len(block), start + 1 + _SAMPLED_LINES)
        return self._strays.are_rows(list(_texts(block, start + 1, stop)))

    def _is_stray(self, block: Block, start: int, length: int, cells: list[str]) -> bool:
        """Whether the quote that opens here is closed only by chance, in a later row."""
        stop = start + length
        if not self._strays.row(next(_texts(block, start, stop))):
            return False

        def around() -> list[str]:
            above = _texts(block, max(0, start - _SAMPLED_LINES), start)
            return [*above, *_texts(block, stop, min(len(block), stop + _SAMPLED_LINES))]

        lines = _texts(block, start, min(stop - 1, start + _SAMPLED_LINES))
        return self._strays.enclose([*lines, *_texts(block, stop - 1, stop)], cells, around)

    def _unquoted(self, block: Block, line: int) -> Cells:
        """Most programs that separate with tabs give quotes no meaning."""
        (text,) = _texts(block, line, line + 1)
        return _fault(block, line, line + 1) or [cell.strip() for cell in text.split("\t")]

    def _leniently(self, block: Block, line: int, error: csv.Error) -> Cells:
        """A spreadsheet reads `"Hi" she said` as one cell."""
        (text,) = _texts(block, line, line + 1)
        cells, length = self._split([text, ""], strict=False)
        if length == 1 and isinstance(cells, list) and len(cells) >= self._width:
            return cells
        if self._separator == "\t" and self._is_row(text):
            return self._unquoted(block, line)
        return Unreadable(f"the row's quotes do not match ({error})")

    def end_of_cell(self, block: Block) -> int | None:
        """The line after a row whose open cell goes on in this block, if the row ends here."""
        opened = iter(['"', *_texts(block, 0, len(block)), ""])
        length = self._split(opened, strict=False)[1] - 1
        return length if length <= len(block) else None


def _fault(block: Block, start: int, stop: int) -> Unreadable | None:
    row = block.span(start, stop)
    if len(row) > MAX_RECORD_BYTES:
        return TOO_LARGE
    try:
        row.decode()
    except UnicodeDecodeError as error:
        return Unreadable(f"not UTF-8 at byte {error.start + 1}: give the file's --encoding")
    return None

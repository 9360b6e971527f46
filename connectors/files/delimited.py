"""CSV and its relatives, as people save them."""

import codecs
import logging
import os
import re
from contextlib import closing
from typing import Any

from streamnb.engine.protocols import Batch, Opening, Record, Unreadable
from streamnb.records._block import Block
from streamnb.records._events import Events
from streamnb.records.decoding import TOO_LARGE
from streamnb.records.spelling import is_dressed_number

from .header import find_header
from .last_row import is_cut_label, is_cut_value, last_cells
from .lines import KEPT_BYTES, Lines, is_ended
from .table import Table
from .text import TextReader

logger = logging.getLogger("streamnb")


def _has_totals(record: Record, above: Record) -> bool:
    return bool(
        re.match(r"(?i)(grand )?(totals?|sum)\b", str(next(filter(None, record.values()), "")))
    )


def _has_units(record: Record, below: Record) -> bool:
    over_numbers = [
        cell for name, cell in record.items() if is_dressed_number(str(below.get(name)))
    ]
    return any(over_numbers) and not any(is_dressed_number(str(cell)) for cell in record.values())


_ASIDES = {"totals": _has_totals, "units": _has_units}


def _reaches(events: Events, stops: dict[int, int], first: int, stop: int) -> bool:
    """Whether the last record ends where these lines of a block do."""
    places = events.places
    return bool(places) and stops.get(places[-1], places[-1] - first + 1) == stop


class Delimited(TextReader):
    def __init__(self, path: str, opening: Opening) -> None:
        super().__init__(path, opening)
        self._opening, self._begun = opening, False
        self._table: Table | None = None
        while self.lines.file and not self._find_header():  # a bad one stops the run at once
            if self.ended:
                break
        self.begin()

    def _find_header(self) -> bool:
        block, known = self.lines.peek(), f"file:{os.path.realpath(self.path)}"
        if self.ended and known in self._opening.positions:  # a log that has just been rotated
            return False
        header = find_header(self.path, block, self._opening, self.lines.exhausted)
        if header:
            self._table, self._header = Table(self.path, header, self._opening), header
            self.lines.advance(header.lines)
            if "" in header.names[: len(header.names) - 1] and header.names[-1]:
                logger.info("%s: a column without a name is left out", self.path)
        return header is not None

    def position(self, place: int | None = None) -> dict[str, Any]:
        return super().position(place) | {"decimal": self._table and self._table.decimals.evident}

    def seek(self, position: dict[str, Any]) -> bool:
        if self._table:
            self._table.decimals.evident = position.get("decimal")
        return super().seek(position)

    def read(self) -> Batch | None:
        if not self._table and not self._find_header():
            return None
        assert self._table
        block, first = self.lines.peek(), self.lines.count + 1
        if first == 1 and block.data.startswith(codecs.BOM_UTF8) and len(block.data) > 3:
            block = Block(block.data.removeprefix(codecs.BOM_UTF8))  # there is no header
        growing = self._table.rows.may_grow = self.lines.exhausted and self.may_grow()
        events, stops, used = self._table.read(block, first, self.lines.exhausted)
        if used is None:
            return self._pass_endless_row(block, first)
        if growing and used < len(block):
            self.leaves(first + used, True)
        elif growing and _reaches(events, stops, first, len(block)):
            last = events.places[-1]
            if self._leaves_row(events[-1], block, last):
                self._table.rows.may_grow, block = False, Block(block.span(0, last - first))
                events, stops, used = self._table.read(block, first, complete=True)
        if not used:
            return None
        places = events.places
        self._point_out_asides(events)
        self.advance(used, events, _reaches(events, stops, first, used))

        def original(row: int) -> tuple[None, bytes]:
            start = places[row] - first
            text = block.span(start, stops.get(places[row], start + 1))
            return None, text[:KEPT_BYTES].rstrip(b"\r\n")

        return Batch(self.path, places, events, original)

    def _leaves_row(self, record: Record | Unreadable | None, block: Block, number: int) -> bool:
        """Whether the block's last row is left for the next run."""
        if is_ended(block[-1]):
            return False
        if isinstance(record, Unreadable):
            return self.leaves(number, True)
        return self.leaves(number, self._has_cut_cell(block))

    def _has_cut_cell(self, block: Block) -> bool:
        if block[-1].endswith(b'"'):
            return False
        settings, separator, column = self.settings, self._header.separator, self._header.names[-1]
        lines = b"".join([*self.lines.recent, block.data]).splitlines()
        records = self.lines.count + len(block) - self._header.lines
        *above, cell = last_cells(lines[-records:], separator) or [""]
        if column != settings.label:
            return bool(column) and is_cut_value(cell, above)

        def occurs() -> bool:
            with closing(Lines(self.path, settings.encoding)) as again:
                while not again.ended:
                    some = again.peek()
                    if cell in last_cells(filter(is_ended, some.data.splitlines(True)), separator):
                        return True
                    again.advance(len(some))
            return False

        named = [*self._opening.classes, settings.positive, settings.default_label]
        classes = [name for name in named if name]
        return is_cut_label(cell, above, classes, occurs)

    def _point_out_asides(self, events: Events) -> None:
        """A first row of units, or a last one of totals, lacks the label that its neighbour has."""
        ends = [(-1, -2, "totals")] + [(0, 1, "units")] * (not self._begun)
        self._begun, label = True, self.settings.label
        for row, beside, what in ends if len(events) > 1 else ():
            record, other = events[row], events[beside]
            if isinstance(record, dict) and isinstance(other, dict):
                if other.get(label) and not record.get(label) and _ASIDES[what](record, other):
                    logger.warning(
                        "%s:%d looks like a row of %s, but is read as a record: delete it if it is",
                        *(self.path, events.places[row], what),
                    )

    def _pass_endless_row(self, block: Block, first: int) -> Batch:
        """Its start is kept for the dead letter, and the rest is never held at once."""
        assert self._table
        kept, stop = block.data[:KEPT_BYTES], None
        self.lines.advance(len(block))
        while stop is None and not self.lines.ended:
            block = self.lines.peek(waiting=True)
            stop = self._table.rows.end_of_cell(block)
            self.lines.advance(len(block) if stop is None else stop, continuing=True)
        reason = f"{TOO_LARGE.reason}: a quoted cell goes on to line {self.lines.count}"
        return Batch(self.path, [first], [Unreadable(reason)], lambda _: (None, kept))

"""CSV and its relatives, as people save them."""

import codecs
import logging
import re
from typing import Any

from streamnb.engine.protocols import Batch, Opening, Record, Unreadable
from streamnb.records._block import Block
from streamnb.records._events import Events
from streamnb.records.decoding import TOO_LARGE
from streamnb.records.spelling import is_dressed_number

from .header import find_header
from .jsonl import TextReader
from .lines import KEPT_BYTES
from .table import Table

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


class Delimited(TextReader):
    def __init__(self, path: str, opening: Opening) -> None:
        super().__init__(path, opening)
        self._opening, self._begun = opening, False
        self._table: Table | None = None
        while self.resumable and not self._find_header():  # a bad one stops the run at once
            pass

    def _find_header(self) -> bool:
        header = find_header(self.path, self.lines.peek(), self._opening, self.lines.exhausted)
        if header:
            self._table = Table(self.path, header, self._opening)
            self.lines.advance(header.lines)
            if "" in header.names[: len(header.names) - 1] and header.names[-1]:
                logger.info("%s: a column without a name is left out", self.path)
        return header is not None

    def position(self, place: int | None = None) -> dict[str, Any]:
        assert self._table
        return super().position(place) | {"decimal": self._table.decimals.evident}

    def seek(self, position: dict[str, Any]) -> bool:
        assert self._table
        self._table.decimals.evident = position.get("decimal")
        return super().seek(position)

    def read(self) -> Batch | None:
        if not self._table and not self._find_header():
            return None
        assert self._table
        block, first = self.lines.peek(), self.lines.count + 1
        if first == 1 and block.data.startswith(codecs.BOM_UTF8) and len(block.data) > 3:
            block = Block(block.data.removeprefix(codecs.BOM_UTF8))  # there is no header
        events, stops, used = self._table.read(block, first, self.lines.exhausted)
        places = events.places
        if used is None:
            return self._pass_endless_row(block, first)
        if places and used == len(block) and stops.get(places[-1]) == used:
            if isinstance(events[-1], Unreadable) and self.leaves_unfinished(block[-1], places[-1]):
                block = Block(block.span(0, places[-1] - first))
                events, stops, used = self._table.read(block, first, complete=True)
                places = events.places
        if not used:
            return None
        self._point_out_asides(events)
        self.lines.advance(used)

        def original(row: int) -> tuple[None, bytes]:
            start = places[row] - first
            text = block.span(start, stops.get(places[row], start + 1))
            return None, text[:KEPT_BYTES].rstrip(b"\r\n")

        return Batch(self.path, places, events, original)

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

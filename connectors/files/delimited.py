"""CSV and its relatives, as people save them."""

import codecs
import logging
from typing import Any

from streamnb.engine.protocols import Batch, Opening, Unreadable
from streamnb.records._events import Block
from streamnb.records.decoding import TOO_LARGE

from .header import find_header
from .jsonl import TextReader
from .lines import KEPT_BYTES
from .table import Table

logger = logging.getLogger("streamnb")


class Delimited(TextReader):
    def __init__(self, path: str, opening: Opening) -> None:
        super().__init__(path, opening)
        self._opening = opening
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
        self.lines.advance(used)

        def original(row: int) -> tuple[None, bytes]:
            start = places[row] - first
            text = block.span(start, stops.get(places[row], start + 1))
            return None, text[:KEPT_BYTES].rstrip(b"\r\n")

        return Batch(self.path, places, events, original)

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

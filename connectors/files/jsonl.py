"""JSON Lines: one object on each line."""

import re

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Batch, Opening
from streamnb.records._block import Block

from ..payloads import JsonDecoder
from .formats import format_of
from .lines import is_ended
from .text import TextReader


class JsonLines(TextReader):
    def __init__(self, path: str, opening: Opening) -> None:
        super().__init__(path, opening)
        self._decoder = JsonDecoder(opening)
        self.begin()

    def read(self) -> Batch | None:
        block, first = self.lines.peek(), self.lines.count + 1
        if not block:
            return None
        if first == 1:
            self._check_start(block)
        events, last = self._decoder.lines(block, first), first + len(block) - 1
        places = events.places
        if places and places[-1] == last and self.leaves_unreadable(events[-1], block[-1], last):
            block = Block(block.span(0, len(block) - 1))
            events, places = self._decoder.lines(block, first), places[:-1]
        self.advance(len(block), events, last in places[-1:])
        return Batch(
            self.path, places, events, lambda i: (None, block[places[i] - first].rstrip(b"\r\n"))
        )

    def _check_start(self, block: Block) -> None:
        """A whole file in another form gets one message, and not one for each line."""
        line = block[0]
        if line.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise RunError(f"{self.path} is not UTF-8: try --encoding utf-16")
        if line.strip() in (b"[", b"{") and is_ended(line):
            raise RunError(
                f"{self.path} is indented JSON: expected one object on each line, "
                "as `jq -c` writes them"
            )
        if self._is_table(block):
            fix = "give --format csv" if not format_of(self.path) else "name it .csv"
            raise RunError(f"{self.path} looks like CSV, and not JSON Lines: {fix}")

    def _is_table(self, block: Block) -> bool:
        lines = [line.decode("utf-8-sig", "replace") for line in block.bare_lines()[:30]]
        if any(line.lstrip().startswith(("{", "[")) for line in lines):
            return False
        rows = [re.split(r'"? *[,;\t|] *"?', line.strip('" ').casefold()) for line in lines]
        rows = [row for row in rows if len(row) > 1]
        names = {name.casefold() for name in self.settings.special_fields}
        return len(rows) > 2 or any(names.intersection(row) for row in rows)

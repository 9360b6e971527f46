"""JSON Lines: one object on each line."""

import logging
from typing import Any

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Batch, Opening, Unreadable
from streamnb.records._block import Block

from ..payloads import JsonDecoder
from .lines import Lines

logger = logging.getLogger("streamnb")


class TextReader:
    """What the formats that are made of lines share."""

    def __init__(self, path: str, opening: Opening) -> None:
        self.path, self.settings = path, opening.settings
        self.lines = Lines(path, opening.settings.encoding)
        self.resumable = self.lines.resumable
        self._left_off = False

    @property
    def ended(self) -> bool:
        return self.lines.ended or self._left_off

    @property
    def starved(self) -> bool:
        return self.lines.starved

    def leaves_unfinished(self, line: bytes, number: int) -> bool:
        """Whether a bad last line is left for the next run, as its writer may be in mid-line."""
        if self.settings.state and self.resumable and not line.endswith((b"\n", b"\r")):
            logger.warning("%s:%d is unfinished, and is left for the next run", self.path, number)
            self._left_off = True
        return self._left_off

    def position(self, place: int | None = None) -> dict[str, Any]:
        return self.lines.position(place)

    def seek(self, position: dict[str, Any]) -> bool:
        return self.lines.seek(position)

    def close(self) -> None:
        self.lines.close()


class JsonLines(TextReader):
    def __init__(self, path: str, opening: Opening) -> None:
        super().__init__(path, opening)
        self._decoder = JsonDecoder(opening)

    def read(self) -> Batch | None:
        block, first = self.lines.peek(), self.lines.count + 1
        if not block:
            return None
        if first == 1:
            self._check_start(block[0])
        events, last = self._decoder.lines(block, first), first + len(block) - 1
        places = events.places
        cut_short = places and places[-1] == last and isinstance(events[-1], Unreadable)
        if cut_short and self.leaves_unfinished(block[-1], last):
            block = Block(block.span(0, len(block) - 1))
            events, places = self._decoder.lines(block, first), places[:-1]
        self.lines.advance(len(block))
        return Batch(
            self.path, places, events, lambda i: (None, block[places[i] - first].rstrip(b"\r\n"))
        )

    def _check_start(self, line: bytes) -> None:
        """A whole file in another form gets one message, and not one for each line."""
        if line.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise RunError(f"{self.path} is not UTF-8: try --encoding utf-16")
        if line.strip() in (b"[", b"{"):
            raise RunError(
                f"{self.path} is indented JSON: expected one object on each line, "
                "as `jq -c` writes them"
            )

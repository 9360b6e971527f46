"""What the formats that are made of lines share."""

import logging
from collections.abc import Sequence
from typing import Any

from streamnb.engine.protocols import Opening, Record, Unreadable

from .lines import Lines, is_ended

logger = logging.getLogger("streamnb")


class TextReader:
    def __init__(self, path: str, opening: Opening) -> None:
        self.path, self.settings = path, opening.settings
        self.lines = Lines(path, opening.settings.encoding)
        self._resumes = opening.role != "score" and bool(
            self.settings.state or self.settings.publish
        )
        self._left_off = False
        self._head: int | None = None

    def begin(self) -> None:
        """Any header has been passed."""
        self._head = self.lines.head() if self.lines.file else None

    @property
    def ended(self) -> bool:
        return self.lines.ended or self._left_off

    @property
    def starved(self) -> bool:
        return self.lines.starved

    def may_grow(self) -> bool:
        """Whether a later run may find more in it."""
        file = self.lines.file
        return bool(self._resumes and file and (file.is_fresh or file.has_writer))

    def leaves(self, number: int, looks_cut: bool) -> bool:
        """Whether the last record, which has no line end, is left for the next run."""
        file = self.lines.file
        if file and self.may_grow() and (looks_cut or (file.is_fresh and file.has_writer)):
            logger.warning(
                "%s:%d is unfinished, and is left for the next run. If it is whole, end its line",
                *(self.path, number),
            )
            self._left_off = True
        return self._left_off

    def leaves_unreadable(
        self, record: Record | Unreadable | None, line: bytes, number: int
    ) -> bool:
        return isinstance(record, Unreadable) and not is_ended(line) and self.leaves(number, True)

    def advance(self, count: int, records: Sequence[Any], to_the_end: bool) -> None:
        """`to_the_end` says that the last of these records ends on the last of these lines."""
        self.lines.advance(count, records=len(records))
        if self.lines.unended and to_the_end and isinstance(records[-1], dict):
            self.lines.unended = "record"

    def position(self, place: int | None = None) -> dict[str, Any]:
        return self.lines.position(place) | {"head": self._head}

    def seek(self, position: dict[str, Any]) -> bool:
        return self.lines.seek(position)

    def close(self) -> None:
        self.lines.close()

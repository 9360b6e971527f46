"""Knows a file by its content, so that one which is moved, copied or rotated is learned once."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from typing import Any, NamedTuple

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Opening

from .formats import reader_for
from .handles import InputFile

logger = logging.getLogger("streamnb")

_FEW_LINES = 10  # two files may have so many in common by chance
_EARLIER_FILES = 1000  # of those that have had one name


class StoredPosition(NamedTuple):
    path: str  # that the file had
    position: dict[str, Any]


def stored_positions(opening: Opening) -> Iterator[StoredPosition]:
    """Those of every file and folder that has been read in this role."""
    for name, position in opening.positions.items():
        if name.startswith("file:") and position:
            for each in [*position.get("earlier", ()), position]:
                if each.get("role", opening.role) == opening.role:
                    yield StoredPosition(name[5:], each)


def _family(path: str) -> tuple[str, str]:
    """What a log has in common with its rotations: e.jsonl.1, e.1.jsonl or e.jsonl-20240331."""
    folder, name = os.path.split(path)
    return folder, name.partition(".")[0]


class Recognition:
    """Opens a file at the furthest stored position whose lines it begins with."""

    def __init__(self, path: str, opening: Opening) -> None:
        self._path, self._real, self._opening = path, os.path.realpath(path), opening
        self._own: dict[str, Any] = opening.positions.get(f"file:{self._real}") or {}
        if self._own and "role" not in self._own:  # formats 1 and 2 noted no unended line
            self._own = self._own | {"unended": "record"}
        self._stored = [each for each in stored_positions(opening) if each.path != self._real]
        if self._own:
            mine = [*self._own.get("earlier", ()), self._own]
            self._stored += [StoredPosition(self._real, each) for each in mine]
        with InputFile(path) as file:
            self._extent = None if file.is_gzipped else [file.size, file.checksum_before(file.size)]
        self.reader = reader_for(path, opening)
        try:
            self._resume()
        except BaseException:
            self.reader.close()
            raise

    def _resume(self) -> None:
        start = self.reader.position()
        self._start, self._head = start["lines"], start["head"]
        possible = [each for each in self._candidates() if self._may_fit(each.position)]
        possible.sort(key=lambda each: (each.position["lines"], each.path == self._real))
        fitting = [each for each in possible if self.reader.seek(each.position)]
        begun = self._own.get("lines", 0) > self._start
        self._own_fits = not begun or any(each.position is self._own for each in fitting)
        best = next((each for each in reversed(fitting) if not self._is_lookalike(each)), None)
        if possible and best is not possible[-1]:
            self.reader.close()
            self.reader = reader_for(self._path, self._opening)
            if best:
                self.reader.seek(best.position)
        if best:
            self._announce(best)
        elif not self._own_fits:
            self._refuse_unless_rotated()

    def _candidates(self) -> Iterator[StoredPosition]:
        for path, position in self._stored:
            if "parts" not in position:
                yield StoredPosition(path, position)
            elif self._real.startswith(path + os.sep):
                folder = os.path.relpath(os.path.dirname(self._real), path)
                for checksum, rows in position["parts"].get(folder, ()):
                    yield StoredPosition(self._real, {"lines": rows, "checksum": checksum})

    def _may_fit(self, position: dict[str, Any]) -> bool:
        heads = {position.get("head"), self._head} - {None}
        return position["lines"] > self._start and len(heads) < 2

    def _is_lookalike(self, stored: StoredPosition) -> bool:
        """Whether the position belongs to another file that merely begins as this one does."""
        path, position = stored
        if path == self._real:
            return False
        renamed = os.path.basename(path) != os.path.basename(self._real)
        if renamed and self._extent and position.get("extent"):
            size, checksum = position["extent"]
            with InputFile(self._path) as file:
                if file.checksum_before(size) != checksum:
                    return True
        slight = position["lines"] - self._start < _FEW_LINES
        known_apart = bool(self._own) and self._own_fits
        if not (slight or known_apart) or not os.path.isfile(path):
            return False
        doubtful = (slight and renamed) or path in self._reading
        return doubtful and self._holds(path, position)

    @cached_property
    def _reading(self) -> set[str]:
        return {os.path.realpath(each.removeprefix("file://")) for each in self._opening.reading}

    def _holds(self, path: str, position: dict[str, Any]) -> bool:
        try:
            with closing(reader_for(path, self._opening)) as reader:
                start = reader.position()
                alike = position.get("head") in (None, start["head"])
                return alike and position["lines"] > start["lines"] and reader.seek(position)
        except (RunError, OSError, EOFError):  # if it is a source, that is reported in its turn
            return False

    def _announce(self, best: StoredPosition) -> None:
        if best.path != self._real:
            logger.info("%s was %s before: carrying on from there", self._path, best.path)
        now = self.reader.position()
        if now["lines"] == best.position["lines"] and now["checksum"] != best.position["checksum"]:
            logger.warning(
                "%s:%d has grown since it was read as a whole record, and is not read again",
                *(self._path, now["lines"]),
            )

    def _refuse_unless_rotated(self) -> None:
        """It was rotated if the run reads its old content, or a sibling's, elsewhere."""
        family, edited = _family(self._real), self._own.get("head", "") == self._head
        before = [each for each in self._stored if _family(each.path) == family]
        before = [StoredPosition(self._real, self._own)] if edited else before
        others = sorted(self._reading - {self._real}, key=lambda path: _family(path) != family)
        for other in filter(os.path.isfile, others):
            for path, position in before:
                if path != other and "parts" not in position and self._holds(other, position):
                    return
        what = f"{self._path} no longer starts with the {self._own['lines']:,} lines already read"
        if not self._opening.settings.accept_reset:
            raise RunError(
                f"{what}: it was replaced. If it was rotated, name the old file too. "
                "To learn it all, add --accept-reset"
            )
        logger.warning("%s: reading it from its start", what)

    @cached_property
    def _earlier(self) -> list[dict[str, Any]]:
        """Of the files that had this name before, unless another name now stands for them."""
        kept = list(self._own.get("earlier", ()))
        if kept:
            now = [at for name, at in self._opening.positions.items() if name.startswith("file:")]
            elsewhere = {(at["lines"], at.get("checksum")) for at in now if at}
            kept = [at for at in kept if (at["lines"], at["checksum"]) not in elsewhere]
        if not self._own_fits and "parts" not in self._own:
            kept.append({key: value for key, value in self._own.items() if key != "earlier"})
        return kept[-_EARLIER_FILES:]

    def position(self, place: int | None = None) -> dict[str, Any]:
        position = self.reader.position(place) | {"role": self._opening.role}
        if self._extent and (place or not self.reader.ended):
            position["extent"] = self._extent  # tells it from a file that differs further on
        if self._earlier:
            position["earlier"] = self._earlier
        return position

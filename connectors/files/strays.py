"""Tells a quoted cell of several lines from whole rows that lie between two stray quotes."""

import re
from collections.abc import Callable

from streamnb.records.limits import MISSING

_QUOTED = r'(?:^|(?<={0})) *"(?:[^"]|"")*+" *(?={0}|$)'
_NUMERIC = re.compile(r"[-+$€£(]*\.?[0-9][-+0-9.,:/ eETZ%)]*")  # times too
_MOST = 0.8
_SOME_ROWS = 5
_MANY_LINES = 12
_MANY_COLUMNS = 4


class StrayQuotes:
    """`width` is how many cells a row should have."""

    def __init__(self, separator: str, width: int) -> None:
        self._separator, self._width = separator, width
        self._quoted = re.compile(_QUOTED.format(re.escape(separator)))

    def row(self, line: str) -> list[str] | None:
        """Its cells, if there is one for each column once an odd quote is taken as text."""
        line = self._quoted.sub(lambda m: m[0].replace(self._separator, " "), line.rstrip("\r\n"))
        cells = line.split(self._separator)
        return [cell.strip(' "') for cell in cells] if len(cells) == self._width > 1 else None

    def are_rows(self, lines: list[str]) -> bool:
        """Whether most of them are."""
        filled = [line for line in lines if line.strip()]
        return 2 * sum(1 for line in filled if self.row(line)) > len(filled)

    def enclose(self, lines: list[str], cells: list[str], around: Callable[[], list[str]]) -> bool:
        """Whether these lines, which make one row of `cells`, are better read as a row each.

        `around` gives some of the lines near them, which show what each column holds.
        """
        filled = [line for line in lines if line.strip()]
        rows = [row for line in filled if (row := self.row(line))]
        if len(cells) != self._width:
            return len(rows) >= _MOST * len(filled)
        if len(rows) < _MOST * len(filled) or not self.row(lines[-1]):
            return False
        if lines[-1].startswith('"') and self._separator != "\t":  # the cell ends with a line end
            return False
        known = [cells, *(row for line in around() if '"' not in line and (row := self.row(line)))]
        votes = [
            _vote([row[column] for row in rows], [row[column] for row in known])
            for column, cell in enumerate(cells)
            if "\n" not in cell and "\r" not in cell
        ]
        # Text seldom has a tab, or just so many separators on every line.
        unlikely = self._separator == "\t" or self._width >= _MANY_COLUMNS
        return sum(votes) > 0 or (not sum(votes) and (unlikely or len(rows) >= _MANY_LINES))


def _is_numeric(value: str) -> bool:
    return not value or value in MISSING or bool(_NUMERIC.fullmatch(value))


def _vote(values: list[str], known: list[str]) -> int:
    """Positive if the values are like those known of their column, and negative if unlike."""
    if any(known) and all(map(_is_numeric, known)):
        return 1 if sum(map(_is_numeric, values)) >= _MOST * len(values) else -2
    kinds = set(known)
    if sum(value in kinds for value in values) >= _MOST * len(values):
        return 1
    if len(values) > _SOME_ROWS and 2 * len(set(values)) <= len(values):
        return 1
    return -1 if len(known) > _SOME_ROWS and 2 * len(kinds) <= len(known) else 0

"""Numbers that are written with a decimal comma, or with thousands separators."""

import re
from collections.abc import Iterable

_COMMA = re.compile(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?")
_POINT = re.compile(r"[-+]?\d*\.\d+(?:[eE][-+]?\d+)?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is a thousand, or a little over one
_GROUPED = {
    "comma": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:[.\s']\d{3})+|\d*)(?:,\d+)?(?:[eE][-+]?\d+)?"),
    "point": re.compile(r"[-+]?[1-9]\d{0,2}(?:[,\s']\d{3})+(?:\.\d+)?"),
}


class Decimals:
    """`mark` is "comma" or "point" if the user gave it. `evident` is what the file has shown."""

    def __init__(self, mark: str | None, separator: str) -> None:
        self._mark, self._separator = mark, separator
        self.evident: str | None = None
        # In a comma-separated file a comma in a cell is left for the model to refuse.
        self.active = mark is not None or separator != ","

    def study(self, cells: Iterable[str]) -> None:
        """Take the mark from the first numbers that can be read only one way."""
        if self._mark or self.evident:
            return
        plain = [cell for cell in cells if not _EITHER.fullmatch(cell)]
        comma, point = (any(map(mark.fullmatch, plain)) for mark in (_COMMA, _POINT))
        if comma != point:
            self.evident = "comma" if comma else "point"

    def plain(self, cell: str) -> str:
        """The cell with a decimal point and no grouping. Raises ValueError if it is ambiguous."""
        if self._mark and _GROUPED[self._mark].fullmatch(cell):
            if self._mark == "point":
                return re.sub(r"[,\s']", "", cell)
            return re.sub(r"[.\s']", "", cell).replace(",", ".")
        if self.evident == "comma" and _COMMA.fullmatch(cell):
            return cell.replace(",", ".")
        doubted = self.evident == "comma" or (self._separator == ";" and not self.evident)
        if not self._mark and doubted and _EITHER.fullmatch(cell):
            raise ValueError(
                f"{cell!r} can be read in two ways: give --decimal comma or --decimal point"
            )
        return cell

"""Numbers that are written with a decimal comma, or with thousands separators."""

import re
from collections.abc import Iterable

from streamnb.records.spelling import DOUBTFUL, is_dressed_number, ungrouped

_COMMA = re.compile(r"[-+]?[0-9]*,[0-9]+(?:[eE][-+]?[0-9]+)?")
_POINT = re.compile(r"[-+]?[0-9]*\.[0-9]+(?:[eE][-+]?[0-9]+)?")
_EITHER = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # a thousand, or a little over one
_GROUPED = {
    "comma": r"[-+]?(?:[1-9][0-9]{0,2}(?:[.\s'][0-9]{3})+|[0-9]*)(?:,[0-9]+)?(?:[eE][-+]?[0-9]+)?",
    "point": r"[-+]?[1-9][0-9]{0,2}(?:[,\s'][0-9]{3})+(?:\.[0-9]+)?",
}
LASTING = ("thousands", "text")  # the verdicts on a column that later rows need not confirm
_FIX = "give --decimal comma or --decimal point"


def _shown_by(cell: str) -> str | None:
    """The decimal mark, if this is a number that can be read only one way."""
    if ungrouped(cell):
        return "comma" if cell.rfind(",") > cell.rfind(".") >= 0 else "point"
    if _EITHER.fullmatch(cell):
        return None
    return "comma" if _COMMA.fullmatch(cell) else "point" if _POINT.fullmatch(cell) else None


class Decimals:
    """`mark` is "comma" or "point" if the user gave it. `evident` is what the file has shown."""

    def __init__(self, mark: str | None, separator: str) -> None:
        self._mark, self._separator = mark, separator
        self._grouped = re.compile(_GROUPED[mark]) if mark else None
        self.evident: str | None = None

    @property
    def mark(self) -> str | None:
        return self._mark or self.evident

    @property
    def _doubts_points(self) -> bool:
        return self.mark == "comma" or (self._separator == ";" and not self.mark)

    @property
    def unsure(self) -> list[str]:
        """The shapes of number that the scanner must leave to this."""
        shapes = {
            "comma": True,
            "point": not self.mark,
            "thousandths": self._doubts_points,
            "spaced": self._mark,
        }
        return [shape for shape, unsure in shapes.items() if unsure]

    def is_open_to(self, cells: Iterable[str]) -> bool:
        """Whether the mark is unknown, and these cells show it or need it."""
        return not self.mark and any(
            _shown_by(cell) or (_EITHER.fullmatch(cell) and ("," in cell or self._doubts_points))
            for cell in cells
        )

    def study(self, cells: Iterable[str]) -> None:
        """Take the mark from the numbers that can be read only one way."""
        marks = set(map(_shown_by, cells)) - {None}
        if self._separator == ",":  # then "1,5" is as likely a list
            marks -= {"comma"}
        if len(marks) == 1:
            (self.evident,) = marks

    def plain(self, cell: str) -> str:
        """The cell with a decimal point and no grouping. Raises ValueError if it is ambiguous."""
        if self._grouped and self._grouped.fullmatch(cell):
            if self._mark == "point":
                return re.sub(r"[,\s']", "", cell)
            return re.sub(r"[.\s']", "", cell).replace(",", ".")
        if self.evident == "comma" and not self._mark and _COMMA.fullmatch(cell):
            return cell.replace(",", ".")
        if not self._mark and self._doubts_points and _EITHER.fullmatch(cell):
            raise ValueError(f"{cell!r} can be read in two ways: {_FIX}")
        return cell

    def is_unsettled(self, cell: str) -> bool:
        """Whether `plain` has left a comma that only the rest of its column can explain."""
        return "," in cell and not self._mark and bool(_COMMA.fullmatch(cell) or ungrouped(cell))

    def judge(self, column: list[str]) -> str:
        """What such commas are in this column: "thousands", "ambiguous" or "text".

        Among other "numbers", a lone odd one is left as it is, for the model to refuse its row.
        """
        values = [value for value in column if value not in DOUBTFUL]
        if 2 * sum(map(is_dressed_number, values)) <= len(values):
            return "text"
        unsettled = [v for v in values if self.is_unsettled(v) and not ungrouped(v)]
        odd = [v for v in unsettled if self.evident != "point" or not _EITHER.fullmatch(v)]
        if len(odd) > 1 or len(odd) == len(values):
            return "ambiguous"
        return "thousands" if self.evident == "point" else "numbers"

    def settled(self, cell: str, verdict: str) -> str:
        if verdict != "text" and (number := ungrouped(cell)):
            return number
        if verdict == "ambiguous":
            raise ValueError(f"{cell!r} has a comma that can be read in two ways: {_FIX}")
        return cell.replace(",", "") if verdict == "thousands" and _EITHER.fullmatch(cell) else cell

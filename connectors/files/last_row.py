"""Judges whether a CSV row without a line end was cut short, by the rows before it."""

import re
from collections.abc import Callable, Collection, Iterable

_NUMBER = re.compile(r"[-+]?[0-9]*(?:[.,]([0-9]*))?")
_SOME_ROWS = 3
_MANY_ROWS = 20
_CLASS_ROWS = 100  # by then, a new class is less likely than half of one
_CODE_WIDTH = 8  # of a time or an id, where values of one width are no accident


def last_cells(lines: Iterable[bytes], separator: str) -> list[str]:
    mark = separator.encode()
    cells = (line.rpartition(mark)[2] for line in lines if line.strip())
    return [cell.decode(errors="replace").strip().strip('"') for cell in cells]


def is_cut_label(
    cell: str, above: list[str], classes: Collection[str], occurs: Callable[[], bool]
) -> bool:
    """`occurs` searches the whole file for it, as `above` are only the nearest."""
    if cell in above or cell in classes:
        return False
    begins_one = any(label.startswith(cell) for label in [*above, *classes])
    return (begins_one or len(above) >= _CLASS_ROWS) and not occurs()


def is_cut_value(cell: str, above: list[str]) -> bool:
    values = set(above)
    if cell in values or not values:
        return False
    if not cell:
        return len(above) >= _SOME_ROWS
    widths = set(map(len, values))
    if (
        len(above) >= _SOME_ROWS
        and len(widths) == 1
        and max(len(cell) + 1, _CODE_WIDTH) <= min(widths)
    ):
        return True
    if not (number := _NUMBER.fullmatch(cell)):
        return any(value.startswith(cell) for value in values) and 2 * len(values) <= len(above) + 2
    numbers = [_NUMBER.fullmatch(value) for value in values if value]
    places = min((len(each[1] or "") if each else 0 for each in numbers), default=0)
    fewer_places = len(above) >= _MANY_ROWS and len(number[1] or "") < min(places, 2)
    return fewer_places or not cell[-1].isdigit()

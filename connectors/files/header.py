"""Finds a CSV file's header and separator, from the columns that the run expects."""

import csv
import re
from dataclasses import dataclass

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Opening
from streamnb.engine.settings import KEY
from streamnb.errors import shown

SEARCHED_LINES = 30  # a title and notes may stand above the header
_SEPARATORS = ",;\t|"


@dataclass
class Header:
    lines: int  # up to and including the header
    separator: str
    names: list[str]  # "" for a column without one


def _cells(lines: list[str], separator: str) -> tuple[list[str], int]:
    """The first row, and how many lines it takes."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return [cell.strip() for cell in next(reader, [])], reader.line_num
    except csv.Error:
        return [], 1


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.casefold())


def find_header(path: str, raw: list[bytes], opening: Opening, complete: bool) -> Header | None:
    """None while it may still be among lines that have not come."""
    settings = opening.settings
    lines = [line.decode(errors="surrogateescape") for line in raw[:SEARCHED_LINES]]
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    features = [name for name in opening.features if name is not None]
    wanted = features if opening.role == "score" else [settings.label, settings.id]
    anchors = {_loose(name) for name in wanted if name}
    first: list[str] = []
    for number in range(len(lines)):
        rows = {separator: _cells(lines[number:], separator) for separator in _SEPARATORS}
        separator = max(
            rows, key=lambda s: (bool(anchors & {*map(_loose, rows[s][0])}), len(rows[s][0]))
        )
        cells, length = rows[separator]
        first = max(first, cells, key=len)
        # A note such as "label" or "id,7" is narrower than the rows below it.
        below = [_cells([line], separator)[0] for line in lines[number + length :]]
        narrow = bool(below) and sum(len(row) > len(cells) for row in below) > 0.8 * len(below)
        if anchors & {*map(_loose, cells)} and not (narrow and _later(below, anchors)):
            names = _names(f"{path}:{number + 1}", cells, [*settings.special_fields, *features])
            _check_columns(path, names, opening)
            return Header(number + length, separator, names)
    if not complete and len(raw) < SEARCHED_LINES:
        return None
    if not any(line.strip() for line in lines):
        raise RunError(f"{path} is empty: expected a header line")
    _check_text(path, "".join(lines[:1]))
    columns = ", ".join(cell[:40] for cell in first[:20])
    if opening.role == "score":
        raise RunError(f"{path} has none of the model's features in its header: {columns!r}")
    raise RunError(
        f"{path} has no column {shown(settings.label)} in its header ({columns!r}): "
        "name the label column with --label"
    )


def _later(rows: list[list[str]], anchors: set[str]) -> bool:
    return any(anchors & {*map(_loose, row)} for row in rows)


def _check_text(place: str, text: str) -> None:
    if re.search("[\0\udc80-\udcff]", text):
        raise RunError(f"{place} is not UTF-8 text: give its --encoding, such as cp1252 or utf-16")


def _names(place: str, cells: list[str], known: list[str]) -> list[str]:
    """Spell each column as the run does, where only case or word separators differ."""
    _check_text(place, "".join(cells))
    spellings = {_loose(name): name for name in reversed(known) if name not in cells}
    exact = set(known)
    names = [cell if cell in exact else spellings.get(_loose(cell), cell) for cell in cells]
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise RunError(f"{place} has two columns named {shown(name)}: rename one")
        seen.add(name)
    return names


def _check_columns(path: str, names: list[str], opening: Opening) -> None:
    settings = opening.settings
    needed = {}
    if opening.role == "labels":
        needed = {"--label": settings.label, "--id": settings.id}
    elif opening.role == "records":
        # A warm-up export may lack the ids that the topic has, unless it is to be joined.
        needed = {"--weight": settings.weight, "--time": settings.time}
        if settings.id != KEY and not opening.positions:
            needed["--id"] = settings.id
    for flag, name in needed.items():
        if name and name not in names:
            raise RunError(f"{path} has no column {shown(name)} in its header: check {flag}")

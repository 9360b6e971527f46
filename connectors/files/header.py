"""Finds a CSV file's header and separator, from the columns that the run expects."""

import csv
import re
import statistics
from dataclasses import dataclass

from streamnb.engine.errors import RunError, shown
from streamnb.engine.protocols import KEY, Opening
from streamnb.records._block import Block
from streamnb.records.spelling import is_dressed_number

SEARCHED_LINES = 30  # a title and notes may stand above the header
_SEPARATORS = ",;\t|"
_CONTEXT = ("table", "activity")
UNLABELLED = ("score", *_CONTEXT)  # the roles whose sources need no label or id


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


def find_header(path: str, block: Block, opening: Opening, complete: bool) -> Header | None:
    """None while it may still be among lines that have not come."""
    settings, count = opening.settings, min(len(block), SEARCHED_LINES)
    lines = [block[line].decode(errors="surrogateescape") for line in range(count)]
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    filled = [line for line in lines if line.strip()]
    if settings.columns and opening.role not in ("labels", *_CONTEXT) and filled:
        return _given(path, filled, opening)
    if header := _search(path, lines, opening):
        return header
    any_names = bool(settings.transform) or opening.role in _CONTEXT
    if not complete and count < SEARCHED_LINES and not (any_names and len(filled) > 1):
        return None
    if not filled:
        raise RunError(f"{path} is empty: expected a header line")
    _check_text(path, filled[0])
    if settings.columns and opening.role not in _CONTEXT:
        return _given(path, filled, opening)
    separator = max(_SEPARATORS, key=lambda s: _usual_width(filled, s))
    width = _usual_width(filled, separator)
    rows = [_cells(lines[number:], separator) for number in range(count)]
    number = next((n for n, (cells, _) in enumerate(rows) if len(cells) >= width), 0)
    first, length = rows[number]
    shown_cells = ", ".join(cell[:40] for cell in first[:20])
    if _is_data(first, [cells for cells, _ in rows[number + length :]]):
        fix = f"Name its {len(first)} columns, as in --columns a,b,{settings.label}"
        raise RunError(
            f"{path} has no header: line {number + 1} looks like data ({shown_cells!r}). "
            + ("Add a line that names its columns" if opening.role in _CONTEXT else fix)
        )
    if any_names:  # a transform may make the fields that are missed
        return Header(number + length, separator, names_of(f"{path}:{number + 1}", first, opening))
    if opening.role == "score":
        lack, fix = "none of the model's features", ""
    else:
        lack, fix = f"no column {shown(settings.label)}", "name the label column with --label, or "
    raise RunError(
        f"{path} has {lack} in its header ({shown_cells!r}): "
        f"{fix}give --columns if it has no header"
    )


def _search(path: str, lines: list[str], opening: Opening) -> Header | None:
    settings = opening.settings
    wanted = [settings.label, settings.id]
    if opening.role == "score":
        wanted = [*opening.features, *settings.key_fields]
    if opening.role in _CONTEXT:
        wanted = [opening.key, *settings.key_fields, settings.time]
    anchors = {_loose(name) for name in wanted if name}
    for number in range(len(lines)):
        rows = {separator: _cells(lines[number:], separator) for separator in _SEPARATORS}
        separator = max(
            rows, key=lambda s: (bool(anchors & {*map(_loose, rows[s][0])}), len(rows[s][0]))
        )
        cells, length = rows[separator]
        if not anchors & {*map(_loose, cells)}:
            continue
        # A note such as "label" or "id,7" is narrower than the rows below it.
        below = [_cells([line], separator)[0] for line in lines[number + length :]]
        narrow = bool(below) and sum(len(row) > len(cells) for row in below) > 0.8 * len(below)
        if not (narrow and _later(below, anchors)):
            names = names_of(f"{path}:{number + 1}", cells, opening)
            check_columns(path, names, opening)
            return Header(number + length, separator, names)
    return None


def _usual_width(lines: list[str], separator: str) -> int:
    return max(statistics.multimode(len(_cells([line], separator)[0]) for line in lines))


def _is_data(first: list[str], below: list[list[str]]) -> bool:
    """Names are words, and do not come again in their own columns."""
    again = any(a and a == b for row in below if row != first for a, b in zip(first, row))  # noqa: B905
    numbers = sum(map(is_dressed_number, first))
    return (
        2 * numbers >= len(first)
        or (again and len(first) > 1)
        or any("." in cell and is_dressed_number(cell) for cell in first)
    )


def _given(path: str, lines: list[str], opening: Opening) -> Header:
    settings = opening.settings
    names = names_of("--columns", list(settings.columns), opening)
    widths = {s: [len(_cells([line], s)[0]) for line in lines] for s in _SEPARATORS}
    # Where both fit, as in 7;0,5, the comma is the decimal mark.
    separator = max(widths, key=lambda s: (widths[s].count(len(names)), s in ";\t"))
    if len(names) not in widths[separator]:
        width = max(_usual_width(lines, separator) for separator in _SEPARATORS)
        raise RunError(f"{path} has {width} columns, but --columns names {len(names)}")
    if opening.role != "score" and not (
        settings.label in names or settings.id or settings.transform
    ):
        raise RunError(f"--columns lacks {shown(settings.label)}: name the label with --label")
    check_columns(path, names, opening)
    return Header(0, separator, names)


def _later(rows: list[list[str]], anchors: set[str]) -> bool:
    return any(anchors & {*map(_loose, row)} for row in rows)


def _check_text(place: str, text: str) -> None:
    if re.search("[\0\udc80-\udcff]", text):
        raise RunError(f"{place} is not UTF-8 text: give its --encoding, such as cp1252 or utf-16")


def names_of(place: str, cells: list[str], opening: Opening) -> list[str]:
    """Spell each column as the run does, where only case or word separators differ."""
    _check_text(place, "".join(cells))
    settings = opening.settings
    known = [*settings.special_fields, *filter(None, [opening.key, *opening.features])]
    known = [] if settings.transform else [*known, *settings.key_fields, *settings.pass_]
    spellings = {_loose(name): name for name in reversed(known) if name not in cells}
    exact = set(known)
    names = [cell if cell in exact else spellings.get(_loose(cell), cell) for cell in cells]
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise RunError(f"{place} has two columns named {shown(name)}: rename one")
        seen.add(name)
    return names


def check_columns(path: str, names: list[str], opening: Opening) -> None:
    settings = opening.settings
    needed = {}
    if settings.transform:  # which may make them
        return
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

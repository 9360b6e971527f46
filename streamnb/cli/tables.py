"""Tables for the terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.table import Table

from .logs import printable


def table_of(
    headings: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int = 1
) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, heading in enumerate(headings):
        justify: Any = "left" if index < text_columns else "right"
        table.add_column(printable(heading), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    return table


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"

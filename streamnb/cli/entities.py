"""`streamnb inspect --entity`."""

import sys
from collections.abc import Sequence
from typing import Any

import msgspec
from rich.console import Console

from ..errors import SettingError, shown
from ..monitor.messages import figure
from ..runtime.entities import stored_histories
from .logs import printable
from .tables import table_of


def _rows(memories: list[dict[str, Any]]) -> list[list[str]]:
    rows = {"records": [m["records"] for m in memories], "labels": [m["labels"] for m in memories]}
    for group, title in (("classes", "labelled"), ("means", "mean")):
        rows |= {f"{title} {n}": [m[group][n] for m in memories] for n in memories[0][group]}
    return [
        [title, *("" if n is None else figure(round(n, 4)) for n in row)]
        for title, row in rows.items()
    ]


def show(path: str, pairs: Sequence[str], as_json: bool) -> None:
    for pair in pairs:
        if "=" not in pair:
            raise SettingError(f"--entity {shown(pair)}: expected FIELD=VALUE")
    try:
        found = stored_histories(path, dict(pair.split("=", 1) for pair in pairs))
    except ValueError as error:
        raise SettingError(f"--entity: {error}") from None
    if as_json:
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(found)) + b"\n")
        return
    console = Console(markup=False, highlight=False, emoji=False)
    for history in found:
        memories, run = history["memories"], history["run"]
        text = f"last seen at {history['last_seen']}" if memories else "no history"
        if run:
            label = run["label"] or "alike"
            text += f"; its last {run['length']:,} labels are {label}, since {run['began']}"
        name = f"{history['entity']} {'+'.join(history['values'])}"
        console.print(printable(f"{name}: {text}"), soft_wrap=True)
        if memories:
            headings = ["half-life", *(memory["half_life"] for memory in memories)]
            console.print(table_of(headings, _rows(memories)))

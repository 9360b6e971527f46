"""What a Debezium change means: as an event, or to a table. Each raises ValueError."""

from typing import Any

from streamnb.engine.errors import shown
from streamnb.records.decoding import DELETED
from streamnb.records.values import since_1970

from .dialects import as_written
from .envelopes import parsed

_ROW_OPS = ("c", "r", "u")  # create, read in a snapshot, update


def event_of(change: dict[str, Any], updates_allowed: bool) -> Any:
    """None for a change that has no row."""
    if change["op"] not in _ROW_OPS:
        return None
    if change["op"] == "u" and not updates_allowed:
        raise ValueError(
            "a Debezium update would count its row again: name the row's key with --id"
        )
    if change.get("after") is None:
        raise ValueError(f"the Debezium change {shown(change['op'])} has no row in 'after'")
    return parsed(change["after"])


def table_row_of(change: dict[str, Any], time_field: str | None) -> Any:
    """A row without a time takes the change's, unless a snapshot read it, as it is older then.

    A delete always does, as the time in its row is that of the row's last version.
    """
    if change["op"] == "t":
        raise ValueError("the table was truncated, which names no row: its rows are kept")
    if change["op"] == "d":
        row = (parsed(change.get("before")) or {}) | {DELETED: True}
        row.pop(time_field, None)
    else:
        row = event_of(change, updates_allowed=True)
    if time_field and type(row) is dict and row.get(time_field) is None and change["op"] != "r":
        source = change["source"] if type(change.get("source")) is dict else {}
        milliseconds = as_written(source.get("ts_ms") or change.get("ts_ms"))
        if type(milliseconds) is int or str(milliseconds).isdecimal():
            row[time_field] = since_1970(int(milliseconds), 1000)
    return row

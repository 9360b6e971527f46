"""Frames into the engine, and predictions back into a frame."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import msgspec
import narwhals as nw

from ..engine.intake import Intake
from ..engine.protocols import Opening
from ..records._events import Events
from ..records.tables import events_of
from ..records.values import plain
from . import sources
from .pipeline import Pipeline

_COLUMNS = ("id", "prediction", "probabilities", "model_version", "source")


def table_in(value: Any) -> nw.DataFrame[Any] | None:
    table = nw.from_native(value, eager_only=True, pass_through=True)
    return table if isinstance(table, nw.DataFrame) else None


def events(table: nw.DataFrame[Any], pipeline: Pipeline) -> Events:
    times = Opening(pipeline.settings).time_fields
    return pipeline.intake.events(events_of(table, pipeline.intake.decoder, times))


def side_events(rows: Any, opening: Opening) -> Events:
    """From one row of a table or an activity, a list of them, or a frame."""
    intake = Intake(opening)
    if (table := table_in(rows)) is not None:
        return sources.side_events(opening, events_of(table, intake.decoder, opening.time_fields))
    return sources.side_events(
        opening, map(intake.flat, [rows] if isinstance(rows, Mapping) else rows)
    )


def frame_like(table: nw.DataFrame[Any], results: Sequence[dict[str, Any] | None]) -> Any:
    """A row for each of the table's. It is empty where nothing was scored.

    The table has been learned by now, so no value may be refused.
    """
    rows = [result or {} for result in results]
    names = dict.fromkeys([*_COLUMNS, *(name for row in rows for name in row)])
    columns = {name: [row.get(name) for row in rows] for name in names}
    library = nw.get_native_namespace(table)
    if table.implementation.is_pandas_like():
        for name, values in columns.items():
            if name not in _COLUMNS and set(map(type, values)) == {int, type(None)}:
                columns[name] = _gappy_integers(values, library)
        return library.DataFrame(columns, index=nw.maybe_get_index(table))
    # A typed column needs the same fields in every row.
    labels = list({label: None for row in rows for label in row.get("probabilities", ())})
    columns["probabilities"] = [
        {label: each.get(label, 0.0) for label in labels} if each else None
        for each in columns["probabilities"]
    ]
    typed = {name: _series(name, values, table).to_native() for name, values in columns.items()}
    return nw.from_dict(typed, backend=library).to_native()


def _gappy_integers(values: list[int | None], pandas: Any) -> Any:
    """Left to itself, pandas would round them to floats."""
    present = [value for value in values if value is not None]
    if min(present) >= -(2**63) and max(present) < 2**63:
        return pandas.array(values, "Int64")
    return pandas.array(values, "UInt64" if min(present) >= 0 and max(present) < 2**64 else object)


def _series(name: str, values: list[Any], table: nw.DataFrame[Any]) -> nw.Series[Any]:
    library = nw.get_native_namespace(table)
    if name not in _COLUMNS and name in table.columns and table[name].dtype.is_numeric():
        given = table[name]
        if all(v is None or v == plain(g) for v, g in zip(values, given.to_list(), strict=True)):
            # No transform has changed them, so they keep their own type and every digit.
            shown = nw.new_series(
                name, [v is not None for v in values], nw.Boolean, backend=library
            )
            return table.select(nw.when(shown).then(given).alias(name)).get_column(name)
    return nw.new_series(
        name, values if name in _COLUMNS else _of_one_type(values), backend=library
    )


def _of_one_type(values: list[Any]) -> list[Any]:
    """Integers beside fractions become floats, and any other mixture becomes text, at any depth."""
    present = [value for value in values if value is not None]
    kinds = set(map(type, present))
    if kinds == {list}:
        items = iter(_of_one_type([item for value in present for item in value]))
        return [value and list(islice(items, len(value))) for value in values]
    if kinds == {dict} and (keys := dict.fromkeys(key for value in present for key in value)):
        parts = zip(
            *(_of_one_type([value.get(key) for value in present]) for key in keys), strict=True
        )
        return [None if v is None else dict(zip(keys, next(parts), strict=True)) for v in values]
    if kinds <= {int, float} and all(abs(v) < 2**63 for v in present if type(v) is int):
        return [None if v is None else float(v) for v in values] if len(kinds) > 1 else values
    if kinds in ({str}, {bool}):
        return values
    return [v if v is None or type(v) is str else msgspec.json.encode(v).decode() for v in values]

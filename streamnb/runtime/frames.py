"""Frames into the engine, and predictions back into a frame."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw

from ..engine.protocols import Opening
from ..records._events import Events
from ..records.tables import events_of
from .pipeline import Pipeline

_COLUMNS = ("id", "prediction", "probabilities", "model_version", "source")


def table_in(value: Any) -> nw.DataFrame[Any] | None:
    table = nw.from_native(value, eager_only=True, pass_through=True)
    return table if isinstance(table, nw.DataFrame) else None


def events(table: nw.DataFrame[Any], pipeline: Pipeline) -> Events:
    times = Opening(pipeline.settings).time_fields
    return pipeline.intake.events(events_of(table, pipeline.intake.decoder, times))


def frame_like(table: nw.DataFrame[Any], results: Sequence[dict[str, Any] | None]) -> Any:
    """A row for each of the table's. It is empty where nothing was scored."""
    rows = [result or {} for result in results]
    names = dict.fromkeys([*_COLUMNS, *(name for row in rows for name in row)])
    columns = {name: [row.get(name) for row in rows] for name in names}
    library = nw.get_native_namespace(table)
    if table.implementation.is_pandas_like():
        return library.DataFrame(columns, index=nw.maybe_get_index(table))
    # A typed column needs the same fields in every row.
    labels = list({label: None for row in rows for label in row.get("probabilities", ())})
    columns["probabilities"] = [
        {label: each.get(label, 0.0) for label in labels} if each else None
        for each in columns["probabilities"]
    ]
    return nw.from_dict(columns, backend=library).to_native()

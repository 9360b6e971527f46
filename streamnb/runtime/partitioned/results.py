"""The last pass: whole records become Arrow tables of examples, or of predictions."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from ...records.spelling import as_text
from ._enriching import ExamplePass, ScoringPass
from .dataset import MODEL, RESULT, Chunk
from .plan import Plan

_BOOLEAN, _INTEGER, _REAL, _NUMERAL = (1 << kind for kind in range(1, 5))  # as cells have them
_TIME = pa.timestamp("us", "UTC")


def example_schema(plan: Plan, kinds: Mapping[str, int]) -> pa.Schema:
    """`kinds` has a bit for each kind of cell that a feature has had."""
    settings, pipeline = plan.settings, plan.pipeline()
    pipeline.stores.close()
    types = {settings.id: pa.string(), settings.time: _TIME, settings.label: pa.string()}
    types |= {"label_time": _TIME, settings.weight: pa.float64()}
    for name in [*(name for name in plan.names if name in kinds), *sorted(kinds)]:
        numbers = _INTEGER | _REAL | _NUMERAL * pipeline._is_number(name)  # noqa: SLF001
        other = pa.string() if kinds[name] & ~numbers else pa.float64()
        types.setdefault(name, {_BOOLEAN: pa.bool_(), _INTEGER: pa.int64()}.get(kinds[name], other))
    return pa.schema([(name, kind) for name, kind in types.items() if name])


def _array(column: Any, kind: pa.DataType) -> pa.Array:
    if isinstance(column, np.ndarray) and kind != pa.string():
        return pa.array(column, kind, from_pandas=True)
    if isinstance(column, np.ndarray):
        column = [None if np.isnan(number) else number for number in column.tolist()]
    if kind == pa.string():
        column = [v if v is None or type(v) is str else as_text(v) for v in column]
    elif kind == pa.float64():
        column = [v if v is None else float(v) for v in column]
    return pa.array(column, kind)


def examples(plan: Plan, schema: pa.Schema, chunks: Iterable[Chunk]) -> Iterator[pa.RecordBatch]:
    pipeline = plan.pipeline()
    gathering, observer = ExamplePass(plan, pipeline), pipeline.examples.observer
    with closing(pipeline.stores):
        for _, group in groupby(chunks, lambda chunk: chunk.slice):
            gathering.feed([chunk.body for chunk in group], 0)
            rows, columns = len(observer), observer.take()
            arrays = [
                _array(columns[f.name], f.type) if f.name in columns else pa.nulls(rows, f.type)
                for f in schema
            ]
            yield pa.record_batch(arrays, schema)


def prediction_schema(plan: Plan) -> pa.Schema:
    types = {"id": pa.string(), "time": _TIME, "prediction": pa.string()}
    types |= {"probabilities": pa.map_(pa.string(), pa.float64()), "model_version": pa.int64()}
    types |= {"score": pa.float64()} if plan.settings.positive else {}
    types |= {"decision": pa.string()} if plan.settings.decide else {}
    return pa.schema(types | {"error": pa.string()})


def prediction_batch(plan: Plan, columns: dict[str, Any]) -> pa.RecordBatch:
    schema, extras = prediction_schema(plan), columns["extras"]
    rows = len(columns["id"])
    offsets = np.append(columns["starts"], len(columns["classes"])).astype(np.int32)
    classes = pa.array(columns["classes"], pa.string())
    arrays = {
        "id": pa.array(columns["id"], pa.string()),
        "time": pa.array(np.rint(columns["time"] * 1e6), pa.int64(), from_pandas=True).cast(_TIME),
        "prediction": pa.array(columns["prediction"], pa.string()),
        "probabilities": pa.MapArray.from_arrays(offsets, classes, columns["probabilities"]),
        "model_version": pa.array(columns["model_version"].astype(np.int64)),
        "score": pa.array(np.array(columns["score"]), from_pandas=True),
    }
    for name in ("decision", "error"):
        values = [extras.get(row, {}).get(name) for row in range(rows)] if extras else None
        arrays[name] = pa.array(values, pa.string()) if values else pa.nulls(rows, pa.string())
    return pa.record_batch([arrays[name] for name in schema.names], schema)


def predictions(plan: Plan, chunks: Iterable[Chunk]) -> Iterator[pa.RecordBatch]:
    """Each slice is scored by the last model before it. The driver has scored the first ones."""
    scoring = None
    for (number, channel), group in groupby(chunks, lambda chunk: (chunk.slice, chunk.channel)):
        bodies = [chunk.body for chunk in group]
        if channel == MODEL:
            scoring = ScoringPass(plan, plan.pipeline(bodies[0]))
        elif channel == RESULT:
            yield pa.ipc.read_record_batch(bodies[0], prediction_schema(plan))
        elif number >= plan.whole_slices:
            assert scoring
            scoring.feed(bodies, 0)
            yield prediction_batch(plan, scoring.predictions()[0])

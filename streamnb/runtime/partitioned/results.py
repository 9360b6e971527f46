"""The last pass: whole records become Arrow tables of examples, or of predictions."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import groupby
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ...engine.passing import FieldCopier
from ...records.spelling import as_text
from ..pipeline import Pipeline
from ._enriching import ExamplePass, ScoringPass
from .dataset import MODEL, RESULT, Chunk
from .plan import Plan

_BOOLEAN, _INTEGER, _REAL, _NUMERAL = (1 << kind for kind in range(1, 5))  # as cells have them
_TIME = pa.timestamp("us", "UTC")


def _types(plan: Plan, kinds: Mapping[str, int]) -> dict[str, pa.DataType]:
    """`kinds` has a bit for each kind of cell that a column has had."""
    pipeline, types = plan.pipeline(), {}
    pipeline.stores.close()
    for name in [*(name for name in plan.names if name in kinds), *sorted(kinds)]:
        numbers = _INTEGER | _REAL | _NUMERAL * pipeline._is_number(name)  # noqa: SLF001
        other = pa.string() if kinds[name] & ~numbers or not kinds[name] else pa.float64()
        types[name] = {_BOOLEAN: pa.bool_(), _INTEGER: pa.int64()}.get(kinds[name], other)
    return types


def _features(plan: Plan) -> dict[str, int]:
    return {name: bits & 0xFF for name, bits in plan.kinds.items() if bits & 0xFF}


def example_schema(plan: Plan) -> pa.Schema:
    settings = plan.settings
    own = {settings.id: pa.string(), settings.time: _TIME, settings.label: pa.string()}
    own |= {"label_time": _TIME, settings.weight: pa.float64()}
    types = own | _types(plan, _features(plan)) | own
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


def example_batch(schema: pa.Schema, pipeline: Pipeline) -> pa.RecordBatch:
    """Those that have gathered."""
    rows, columns = len(pipeline.examples.observer), pipeline.examples.observer.take()
    arrays = [
        _array(columns[f.name], f.type) if f.name in columns else pa.nulls(rows, f.type)
        for f in schema
    ]
    return pa.record_batch(arrays, schema)


def examples(plan: Plan, schema: pa.Schema, chunks: Iterable[Chunk]) -> Iterator[pa.RecordBatch]:
    gathering = ExamplePass(plan, pipeline := plan.pipeline())
    with closing(pipeline.stores):
        for _, group in groupby(chunks, lambda chunk: chunk.slice):
            gathering.feed([chunk.body for chunk in group], 0)
            yield example_batch(schema, pipeline)


def prediction_schema(plan: Plan) -> pa.Schema:
    settings = plan.settings
    own = {"id": pa.string(), "time": _TIME, "prediction": pa.string()}
    own |= {"probabilities": pa.map_(pa.string(), pa.float64()), "model_version": pa.int64()}
    own |= {"score": pa.float64()} if settings.positive else {}
    own |= {"decision": pa.string()} if settings.decide else {}
    own |= {"explanation": pa.string()} if settings.explain else {}
    own |= {"error": pa.string()}
    names = settings.named_fields
    passed = FieldCopier(settings, names)([None] * len(names), _features(plan))
    kinds = {name: ((bits := plan.kinds.get(name, 0)) | bits >> 8) & 0xFF for name in passed}
    return pa.schema(own | _types(plan, kinds) | own)


def prediction_batch(schema: pa.Schema, columns: dict[str, Any]) -> pa.RecordBatch:
    extras, rows = columns["extras"], len(columns["id"])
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
    for row, why in columns["explanations"].items():
        extras.setdefault(row, {})["explanation"] = msgspec.json.encode(why).decode()
    for name, kind in ((f.name, f.type) for f in schema if f.name not in arrays):
        values = [extras.get(row, {}).get(name) for row in range(rows)] if extras else None
        arrays[name] = _array(values, kind) if values else pa.nulls(rows, kind)
    return pa.record_batch([arrays[name] for name in schema.names], schema)


def decoded(schema: pa.Schema, chunks: Iterable[Chunk]) -> Iterator[pa.RecordBatch]:
    return (pa.ipc.read_record_batch(chunk.body, schema) for chunk in chunks)


def predictions(plan: Plan, schema: pa.Schema, chunks: Iterable[Chunk]) -> Iterator[pa.RecordBatch]:
    """Each slice is scored by the last model before it. The driver has scored the first ones."""
    scoring = None
    for (number, channel), group in groupby(chunks, lambda chunk: (chunk.slice, chunk.channel)):
        if channel == MODEL:
            scoring = ScoringPass(plan, plan.pipeline(next(group).body))
        elif channel == RESULT:
            yield from decoded(schema, group)
        elif number >= plan.whole_slices:
            assert scoring
            scoring.feed([chunk.body for chunk in group], 0)
            yield prediction_batch(schema, scoring.predictions()[0])

"""Gives each column of a Parquet sink the narrowest type that holds all its values."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import pyarrow as pa

from streamnb.engine.protocols import listed

from .sink import encoder

_EXACT = 2**53  # a double holds every integer up to this
_TIME = pa.timestamp("us", "UTC")
_SHARES = pa.map_(pa.string(), pa.float64())
_KINDS = {bool: "bool", int: "int", float: "float", datetime: "time"}
_TYPES = [
    ({"bool"}, pa.bool_()),
    ({"int", "long"}, pa.int64()),
    ({"int", "float"}, pa.float64()),
    ({"time"}, _TIME),
    ({"shares"}, _SHARES),
]
PREDICTION_KINDS = (
    dict.fromkeys(["id", "prediction", "source", "explanation", "decision"], "text")
    | dict.fromkeys(["probabilities", "challengers"], "shares")
    | {"score": "float", "threshold": "float", "model_version": "int", "time": "time"}
)


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    text = encoder.encode(value).decode()
    return text.strip('"') if isinstance(value, datetime) else text


class ColumnTypes:
    """`blank` is the type of a column that has had no value."""

    def __init__(self, blank: Any) -> None:
        self._blank = blank
        self.kinds: dict[str, set[str]] = {}

    def add(self, kinds: Mapping[str, Iterable[str]]) -> None:
        for name, more in kinds.items():
            self.kinds.setdefault(name, set()).update(more)

    @property
    def schema(self) -> Any:
        return pa.schema({name: self._type(kinds) for name, kinds in self.kinds.items()})

    def _type(self, kinds: set[str]) -> Any:
        fitting = (kind for held, kind in _TYPES if kinds <= held)
        return next(fitting, pa.string()) if kinds else self._blank

    def table(self, columns: Mapping[str, Any]) -> Any:
        return pa.table({name: self._array(name, values) for name, values in columns.items()})

    def _array(self, name: str, values: Any) -> Any:
        kinds = self.kinds.setdefault(name, set())
        if not isinstance(values, list):
            kinds.add("time" if values.dtype.kind == "M" else "float")
            if (kind := self._type(kinds)) != pa.string():
                return pa.array(values, kind, from_pandas=True)
            values = listed(values)
        if "shares" not in kinds:
            kinds |= {_KINDS.get(each, "text") for each in set(map(type, values)) - {type(None)}}
        if "int" in kinds:
            largest = max((abs(value) for value in values if type(value) is int), default=0)
            kinds |= {"text"} if largest >= 2**63 else {"long"} if largest > _EXACT else set()
        kind = self._type(kinds)
        return pa.array(list(map(_text, values)) if kind == pa.string() else values, kind)

    def conformed(self, table: Any, schema: Any) -> Any:
        """An earlier table, with today's columns and types."""
        arrays = []
        for field in schema:
            index = table.schema.get_field_index(field.name)
            if index < 0 or table[index].null_count == len(table):
                arrays.append(pa.nulls(len(table), field.type))
            elif field.type == pa.string() != table[index].type:
                arrays.append(pa.array(map(_text, table[index].to_pylist()), pa.string()))
            else:
                arrays.append(table[index].cast(field.type))
        return pa.Table.from_arrays(arrays, schema=schema)

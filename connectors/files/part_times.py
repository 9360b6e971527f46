"""The order of a part's rows in time."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamnb.engine.protocols import Opening
from streamnb.records.times import Times

from .arrow_values import PER_SECOND
from .parquet_file import PartFile
from .parts import Part

_ROWS = 1 << 16


class PartTimes:
    """A row without a time that can be read comes first, and the engine decides its fate."""

    def __init__(self, opening: Opening, day_first: bool | None) -> None:
        settings = opening.settings
        fields = [settings.label_time if opening.role == "labels" else None, settings.time]
        self._fields = [name for name in fields if name]
        self._has_format = bool(settings.time_format)
        self.times = Times(settings.time_format, day_first)
        self.times.settled = True  # whether a first time is in doubt is for the engine to say

    def of(self, part: Part, file: PartFile) -> Any:
        """A number for each row, which grows with its time."""
        for field in self._fields:
            names = [name for name in file.schema.names if f"{field}.".startswith(f"{name}.")]
            if names and file.rows:
                tables = file.tables(_ROWS, columns=names)
                return np.concatenate([self._numbers(field, _column(t, field)) for t in tables])
            if field in part.partition:
                return np.broadcast_to(self._seconds(field, part.partition[field]), file.rows)
        return np.broadcast_to(-math.inf, file.rows)

    def _numbers(self, field: str, column: Any) -> Any:
        kind, scale = column.type, 1.0
        if pa.types.is_timestamp(kind):
            column, scale = column.cast(pa.int64()), PER_SECOND[kind.unit]
        elif pa.types.is_date32(kind):
            column, scale = column.cast(pa.int32()), 1 / 86_400
        elif pa.types.is_nested(kind) or pa.types.is_null(kind):
            return np.full(len(column), -math.inf)
        elif self._has_format or not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            values = column.unique()
            seconds = [self._seconds(field, value) for value in values.to_pylist()]
            column = pa.array(seconds).take(pc.index_in(column, values))
        numbers = column.cast(pa.float64(), safe=False).to_numpy() / scale
        return np.where(np.isnan(numbers), -math.inf, numbers)

    def _seconds(self, field: str, value: Any) -> float:
        try:
            return self.times.seconds(field, value)
        except ValueError:
            return -math.inf


def _column(table: Any, field: str) -> Any:
    while field not in table.column_names and any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table[field] if field in table.column_names else pa.nulls(len(table))

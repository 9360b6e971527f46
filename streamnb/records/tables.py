"""From a pandas, Polars or PyArrow table to a batch of records."""

from collections.abc import Collection
from typing import Any

import narwhals as nw
import numpy as np

from ._events import Events
from ._grid import Grid
from .decoding import Decoder, Record, Unreadable
from .time_units import YEAR_1980
from .values import out_of_range, plain

_CALENDAR = (-62135596800e3, 253402300800e3)  # the years 1 to 9999, in milliseconds


def _numbers(series: nw.Series[Any], is_time: bool) -> tuple[Any, type] | None:
    """The column as doubles, and what they stand for, if that loses nothing."""
    dtype = series.dtype
    if dtype in (nw.Int128, nw.UInt128):  # which NumPy lacks
        return None
    if is_time and isinstance(dtype, nw.Datetime):
        is_counted = series.implementation.is_pyarrow() and dtype.time_unit == "us"
        series = series.cast(nw.Int64) if is_counted else series.dt.timestamp("us")
    elif not (dtype.is_float() or dtype.is_integer() or isinstance(dtype, nw.Boolean)):
        return None
    numbers = np.array(_gapless(series) if not series.null_count() else _gappy(series), float)
    if dtype.is_float():
        return numbers, float
    if (np.abs(numbers) >= 2.0**53).any():
        return None
    if isinstance(dtype, nw.Datetime):
        # Earlier times are given as text, since so small a number may be taken for something else.
        return None if (numbers < YEAR_1980 * 1e6).any() else (numbers / 1e6, float)
    return numbers, int if dtype.is_integer() else bool


def _gapless(series: nw.Series[Any]) -> Any:
    """PyArrow's own conversions import pandas, which takes as long as 50,000 records do."""
    if series.implementation.is_pyarrow() and series.dtype != nw.Boolean:
        return np.from_dlpack(series.to_native().combine_chunks())
    return series.to_numpy()


def _gappy(series: nw.Series[Any]) -> Any:
    numbers, gaps = np.full(len(series), np.nan), series.is_null().to_numpy()
    numbers[~gaps] = series.drop_nulls().to_numpy()
    return numbers


def _far_times(series: nw.Series[Any]) -> Any:
    """The milliseconds of those that Python's calendar lacks, and 0 for the rest. None if none."""
    counts = _gappy(series.dt.timestamp("ms"))
    margin = 86400e3 if getattr(series.dtype, "time_zone", None) not in (None, "UTC") else 0
    far = (counts < _CALENDAR[0] + margin) | (counts >= _CALENDAR[1] - margin)
    return np.where(far, counts, 0) if far.any() else None


def _values(series: nw.Series[Any]) -> list[Any]:
    if isinstance(series.dtype, nw.Date | nw.Datetime) and (far := _far_times(series)) is not None:
        near = iter(_values(series.filter((far == 0).tolist())))
        return [out_of_range(int(count)) if count else next(near) for count in far]
    native = series.to_native()
    if hasattr(native, "to_pylist"):
        if series.dtype == nw.String:  # several times as quick as by Arrow's scalars
            return list(native.to_numpy(zero_copy_only=False).tolist())
        return list(map(plain, native.to_pylist(maps_as_pydicts="lossy")))
    return list(map(plain, series.to_list()))


def _flattened(row: Record, decoder: Decoder) -> Record | Unreadable | None:
    try:
        return decoder.record(row)
    except ValueError as error:
        return Unreadable(str(error))


def events_of(table: nw.DataFrame[Any], decoder: Decoder, times: Collection[str | None]) -> Events:
    """The fields in `times` may be given as seconds. Other times are ISO text, as in JSON."""
    names, columns = list(map(str, table.columns)), list(table.iter_columns())
    grid, texts = Grid(names, len(table)), {}
    for index, series in enumerate(columns):
        if found := _numbers(series, names[index] in times):
            grid.put_numbers(index, found[0].tobytes(), found[1])
        else:
            texts[index] = _values(series)
            grid.put_values(index, texts[index])
    events = grid.events
    if any({dict, list} & set(map(type, values)) for values in texts.values()):
        rows = [
            row if isinstance(row, Unreadable) else _flattened(row or {}, decoder) for row in events
        ]
        events = Events(rows)
    events.kinds = {
        name: "categorical"
        for name, series in zip(names, columns, strict=True)
        if isinstance(series.dtype, nw.Categorical | nw.Enum)
    }
    return events

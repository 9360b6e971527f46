"""Data frames and arrays, as the columns that the kernel reads and back again."""

import sys
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import EventError, shown
from ..records.limits import LARGEST_WEIGHT
from ..records.spelling import Category, as_text, is_missing, seconds

if TYPE_CHECKING:  # otherwise it waits for a frame, as it is a tenth of a command's start-up
    import narwhals as nw

Array = NDArray[Any]


@dataclass(slots=True)
class Column:
    """Numbers in an array, or any objects in a list. Missing values are NaN or None."""

    values: Array | list[Any]

    def dense(self) -> Array | list[Any]:
        return self.values

    def objects(self) -> list[Any]:
        """A new list of the values, as single events would give them."""
        values = self.dense()
        return values.copy() if isinstance(values, list) else values.tolist()

    def present(self) -> Iterator[tuple[int, Any]]:
        """Rows with their values, for inferring a kind from the first."""
        for row, value in enumerate(self.dense()):
            if value is not None:
                yield row, value.item() if isinstance(self.values, np.ndarray) else value

    def nonzero(self) -> tuple[Array, Array | list[Any]]:
        if isinstance(self.values, list):
            return np.arange(len(self.values)), self.values
        rows = np.flatnonzero(self.values)
        return rows, self.values[rows]


@dataclass(slots=True)
class SparseColumn(Column):
    """The values at `rows`, and `fill` (zero or NaN) elsewhere."""

    rows: Array
    length: int
    fill: float

    def dense(self) -> Array:
        values = np.full(self.length, self.fill, float)
        values[self.rows] = self.values
        return values

    def present(self) -> Iterator[tuple[int, Any]]:
        if self.fill == 0:
            return ((row, 0) for row in range(self.length))
        return zip(self.rows, np.asarray(self.values).tolist(), strict=True)

    def nonzero(self) -> tuple[Array, Array | list[Any]]:
        return self.rows, self.values


class CategoryColumn(Column):
    """Its type says that its values are categories, even where they are numbers."""

    def objects(self) -> list[Any]:
        return [None if is_missing(value) else Category(as_text(value)) for value in self.values]

    def present(self) -> Iterator[tuple[int, Any]]:
        for row, value in enumerate(self.values):
            if not is_missing(value):
                yield row, Category(as_text(value))


def _column(series: "nw.Series[Any]") -> Column:
    import narwhals as nw

    native = series.to_native()
    fill = getattr(getattr(native, "dtype", None), "fill_value", None)
    if fill is not None:  # pandas' sparse type, which narwhals does not know
        array = native.array
        if array.sp_values.dtype.kind in "iuf" and (fill == 0 or fill != fill):
            return SparseColumn(array.sp_values, array.sp_index.indices, len(array), fill)
        return _array_column(np.asarray(array))
    if series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count()):
        return _array_column(series.to_numpy())
    if isinstance(series.dtype, nw.Categorical | nw.Enum):
        return CategoryColumn(series.to_list())
    return Column(series.to_list())


def _array_column(values: Array) -> Column:
    if values.dtype.kind == "M":
        values = values.astype("datetime64[us]")
    if values.dtype.kind == "m" and values.size and not isinstance(values.item(0), timedelta):
        return Column(list(values))  # as a list, some units would become bare integers
    return Column(values if values.dtype.kind in "iuf" else values.tolist())


def _are_positions(names: Iterable[Hashable]) -> bool:
    return all(isinstance(name, int | np.integer) for name in names)


class Frame:
    """A pandas, Polars or PyArrow frame, or a NumPy or SciPy matrix with columns 0, 1, 2..."""

    def __init__(self, data: Any) -> None:
        import narwhals as nw

        self.columns: dict[Hashable, Column]
        self._frame = None
        sparse = sys.modules.get("scipy.sparse")
        if isinstance(data, np.ndarray) and data.ndim == 2:
            if isinstance(data, np.ma.MaskedArray):
                data = np.ma.filled(data.astype(float), np.nan)
            self.columns = dict(enumerate(map(_array_column, np.asarray(data).T)))
        elif sparse and sparse.issparse(data):
            data = data.tocsc(copy=True).astype(float)
            data.sum_duplicates()
            spans = map(slice, data.indptr, data.indptr[1:])
            self.columns = {
                name: SparseColumn(data.data[span], data.indices[span], data.shape[0], 0)
                for name, span in enumerate(spans)
            }
        else:
            try:
                self._frame = nw.from_native(data, eager_only=True)
            except TypeError:
                raise TypeError(
                    f"X is a {type(data).__name__}: expected a pandas, Polars or PyArrow frame, "
                    "or an array with two dimensions"
                ) from None
            self.columns = {series.name: _column(series) for series in self._frame.iter_columns()}
        self.rows: int = data.shape[0]
        self.layout = "C"  # of the array of posteriors

    def by_column(self) -> "Frame":
        """Ask for posteriors as `table` will hold them, which spares a transposition."""
        self.layout = "C" if self._frame is None else "F"
        return self

    def records(self) -> list[dict[Hashable, Any]]:
        records: list[dict[Hashable, Any]] = [{} for _ in range(self.rows)]
        for name, column in self.columns.items():
            for record, value in zip(records, column.objects(), strict=True):
                record[name] = value
        return records

    def check_names(self, known: list[Hashable], has_text: bool) -> None:
        """Where no column is known: refuse positions for names, and the reverse."""
        ours, theirs = _are_positions(self.columns), _are_positions(known)
        if not known or not self.columns or ours == theirs:
            return
        if theirs:
            raise ValueError(
                f"X has the columns {shown(list(self.columns)[:20])}, but the model learned from "
                "columns without names: give an array, such as X.to_numpy()"
            )
        # Numbers alone cannot be the frame of a model that has text: they are just unknown to it.
        if not has_text or any(isinstance(column.values, list) for column in self.columns.values()):
            raise ValueError(
                f"the columns of X have no names, but the model learned {shown(known[:20])}: "
                "give a frame with those columns"
            )

    def compress(
        self, columns: list[tuple[Hashable, Array, Array]]
    ) -> tuple[Array, list[Hashable], list[float]]:
        """From (word, rows, counts) to where each row starts in the lists of words and counts."""
        rows = np.concatenate([np.zeros(0, np.intp), *(rows for _, rows, _ in columns)])
        counts = np.concatenate([np.zeros(0), *(counts for _, _, counts in columns)])
        words = [word for word, rows, _ in columns for _ in range(len(rows))]
        order = np.argsort(rows, kind="stable")
        starts = np.searchsorted(rows[order], np.arange(self.rows + 1))
        return starts, [words[i] for i in order.tolist()], counts[order].tolist()

    def _per_row(self, name: str, values: Any) -> Array | list[Any]:
        import narwhals as nw

        series = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            values = _column(series).dense()
        elif isinstance(values, np.ndarray) and values.ndim == 1:
            values = _array_column(values).values
        elif hasattr(values, "to_pylist"):
            values = values.to_pylist()
        elif isinstance(values, Sequence) and not isinstance(values, str):
            values = list(values)
        elif name == "y" or hasattr(values, "__len__"):
            raise TypeError(f"{name} is a {type(values).__name__}: expected one value for each row")
        else:
            values = [values] * self.rows
        if len(values) != self.rows:
            raise ValueError(f"{name} has {len(values)} values, but X has {self.rows} rows")
        return values  # type: ignore[no-any-return]

    def labels(self, y: Any) -> list[Any]:
        labels = self._per_row("y", y)
        return labels if isinstance(labels, list) else labels.tolist()

    def weights(self, w: Any) -> Array:
        if w is None:
            return np.ones(self.rows)
        values = self._per_row("w", w)
        try:
            weights = np.ascontiguousarray(values, float)
        except (TypeError, ValueError) as error:
            raise EventError(f"the weights are not all numbers: {error}") from None
        if not (valid := (weights >= 0) & (weights <= LARGEST_WEIGHT)).all():
            row = valid.argmin()
            raise EventError(
                f"row {row}: the weight is {shown(float(weights[row]))}: "
                f"give a number from 0 to {LARGEST_WEIGHT:g}"
            )
        return weights

    def times(self, t: Any) -> Array:
        times = np.empty(self.rows)
        for row, value in enumerate(self._per_row("t", t)):
            try:
                times[row] = seconds(value)
            except EventError as error:
                raise EventError(f"row {row}: {error}") from None
        return times

    def table(self, labels: Sequence[Any], values: Array) -> Any:
        """A column for each label, in the library that the frame came from."""
        import narwhals as nw

        if self._frame is None:
            return values
        if self._frame.implementation.is_pandas_like():
            native = self._frame.to_native()
            return type(native)(values, index=native.index, columns=list(labels), copy=False)
        columns = dict(zip(map(as_text, labels), np.ascontiguousarray(values.T), strict=True))
        if len(columns) < len(labels):
            raise ValueError(f"the labels {shown(labels)} do not give distinct column names")
        return nw.from_dict(columns, backend=self._frame.implementation).to_native()

    def series(self, labels: Sequence[Any], choices: Array) -> Any:
        """The chosen label for each row, in the library that the frame came from."""
        import narwhals as nw

        options = np.fromiter(labels, object, len(labels))
        if len({type(label) for label in labels}) == 1 and np.isscalar(labels[0]):
            options = np.array(labels) if not isinstance(labels[0], str) else options
        values = options[choices]
        if self._frame is None:
            return values
        if self._frame.implementation.is_pandas_like():
            index = self._frame.to_native().index
            return self._frame.implementation.to_native_namespace().Series(values, index=index)
        backend = self._frame.implementation
        return nw.new_series("prediction", values.tolist(), backend=backend).to_native()

"""A Parquet file as the output of a run that has nothing to resume."""

import os
from typing import Any

import msgspec

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import DeadLetter, Opening, Prediction

from .columns import column, names_for
from .errors import about
from .parquet import arrow

_GROUP_ROWS = 1 << 16
_GROUP_CELLS = 1 << 20  # with many classes or copied fields, a group has fewer rows
_EXACT = 2**53  # a double holds every integer up to this


def _text(value: Any) -> str | None:
    if value is None or type(value) is str:
        return value
    return msgspec.json.encode(value, enc_hook=str).decode()


class ParquetSink:
    """A copied field has the narrowest type that holds all its values, and at worst is text.

    Parquet can be neither appended to nor retyped, so for those the file is written anew.
    """

    def __init__(self, path: str, opening: Opening) -> None:
        settings, columns = opening.settings, names_for(opening.settings)
        if opening.role != "output":
            raise RunError(f"{path}: only --output can be Parquet: use .jsonl or .csv")
        if settings.state or settings.publish:
            raise RunError(
                f"{path}: Parquet cannot be resumed: use .jsonl or .csv with --state or --publish"
            )
        if path.lower().endswith(".gz"):
            raise RunError(f"{path}: Parquet is compressed already: leave out .gz")
        pa = self._pa = arrow(path)
        self._path, self._real = path, os.path.realpath(path)
        self.name = f"sink:{self._real}"
        own = dict.fromkeys(["id", "prediction", "source", "explanation"], pa.string())
        own |= dict.fromkeys(["score", "threshold"], pa.float64())
        own |= {"probabilities": pa.map_(pa.string(), pa.float64()), "model_version": pa.int64()}
        self._types = {name: own.get(name, pa.null()) for name in columns}
        self._seen: dict[str, set[Any]] = {name: set() for name in columns if name not in own}
        self._rows: list[Prediction] = []
        self._cells = 0
        with about(path):
            self._writer = self._begin()

    def _begin(self) -> Any:
        return self._pa.parquet.ParquetWriter(self._real, self._pa.schema(self._types))

    def write(self, predictions: list[Prediction]) -> None:
        self._rows += predictions
        self._cells += len(predictions) * (len(predictions[-1].probabilities) + len(self._seen))
        if len(self._rows) >= _GROUP_ROWS or self._cells >= _GROUP_CELLS:
            self._write_group()

    def _write_group(self) -> None:
        rows, self._rows, self._cells = self._rows, [], 0
        columns = {name: column(rows, name) for name in self._types}
        for name, seen in self._seen.items():
            self._types[name] = self._type_for(seen, columns[name])
        with about(self._path):
            if not self._writer.is_open or self._writer.schema != self._pa.schema(self._types):
                self._write_anew()
            self._put(columns)

    def _type_for(self, seen: set[Any], values: list[Any]) -> Any:
        pa = self._pa
        seen |= set(map(type, values)) - {type(None)}
        if int in seen:
            largest = max((abs(value) for value in values if type(value) is int), default=0)
            seen |= {str} if largest >= 2**63 else {"long"} if largest > _EXACT else set()
        fits: list[tuple[set[Any], Any]] = [(set(), pa.null()), ({bool}, pa.bool_())]
        fits += [({int, "long"}, pa.int64()), ({int, float}, pa.float64())]
        return next((kind for kinds, kind in fits if seen <= kinds), pa.string())

    def _put(self, columns: dict[str, list[Any]]) -> None:
        for name in ("explanation", *self._seen):
            if self._types[name] == self._pa.string():
                columns[name] = list(map(_text, columns[name]))
        self._writer.write_table(self._pa.table(columns, self._writer.schema))

    def _write_anew(self) -> None:
        self._writer.close()
        with self._pa.parquet.ParquetFile(self._real) as earlier:
            os.unlink(self._real)
            self._writer = self._begin()
            for group in range(earlier.num_row_groups):
                self._put(earlier.read_row_group(group).to_pydict())

    def reject(self, letter: DeadLetter) -> None:
        raise RunError(f"{self._path} takes only predictions")

    def flush(self) -> None:
        """Nothing could be read before the footer is written."""

    def finish(self) -> None:
        if self._rows:
            self._write_group()
        with about(self._path):
            self._writer.close()

    close = finish

"""Parquet as a sink, which is one file for a run that has nothing to resume."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import (
    BatchSink,
    Opening,
    Prediction,
    PredictionBatch,
    Record,
    prediction_fields,
)

from .arrow_columns import PREDICTION_KINDS, ColumnTypes
from .columns import of_predictions, of_records
from .errors import about

_GROUP_ROWS = 1 << 16
_GROUP_CELLS = 1 << 20  # with many classes or columns, a group has fewer rows


def writer_for(path: str, schema: Any) -> Any:
    """Few of a float column's values repeat, so a dictionary would triple the time for nothing."""
    floats = [field.name for field in schema if field.type == pa.float64()]
    others = [name for name in schema.names if name not in floats]
    return pq.ParquetWriter(path, schema, use_dictionary=others)


class ParquetSink(BatchSink):
    """Gathers rows into typed tables, for `put`."""

    def __init__(self, path: str, opening: Opening) -> None:
        self.path, self.real = path, os.path.realpath(path)
        self.name = f"sink:{self.real}"
        predicts = opening.role == "output"
        self.types = ColumnTypes(pa.null() if predicts else pa.float64())
        names = prediction_fields(opening.settings) if predicts else opening.columns
        own = PREDICTION_KINDS.keys() - opening.settings.pass_ if predicts else set()
        self._own = {name: [PREDICTION_KINDS[name]] for name in own}
        self.types.add({name: self._own.get(name, []) for name in names})
        self._timed = "time" in own and "time" in names
        if not self._timed:  # a pattern of --pass may bring any field of that name
            self._own.pop("time", None)
        self._predictions: list[Prediction] = []
        self._records: list[Record] = []
        self._tables: list[Any] = []
        self._cells = 0

    def write_batch(self, predictions: PredictionBatch) -> None:
        if rows := predictions.objects():
            self._predictions += rows
            self._count(len(rows) * (len(rows[-1].probabilities) + len(self.types.kinds)))

    def write_records(self, records: list[Record], names: Sequence[str] = ()) -> None:
        self.types.add(dict.fromkeys(names, ()))
        self._records += records
        self._count(sum(map(len, records)))

    def write_columns(self, columns: Mapping[str, Any]) -> None:
        self._tables.append(table := self.types.table(columns))
        self._count(table.num_rows * table.num_columns)

    def _count(self, cells: int) -> None:
        self._cells += cells
        if (
            len(self._predictions) + len(self._records) >= _GROUP_ROWS
            or self._cells >= _GROUP_CELLS
        ):
            self.put_gathered()

    def put_gathered(self) -> None:
        if self._predictions:
            columns = of_predictions(self._predictions, self.types.kinds)
            self.types.add({name: self._own.get(name, []) for name in columns})
            if self._timed:
                columns["time"] = [
                    p.time and datetime.fromisoformat(p.time) for p in self._predictions
                ]
            self._tables.append(self.types.table(columns))
        elif self._records:
            self._tables.append(self.types.table(of_records(self._records, ())))
        if not self._tables:
            return
        schema, tables = self.types.schema, self._tables
        self._predictions, self._records, self._tables, self._cells = [], [], [], 0
        with about(self.path):
            self.put(pa.concat_tables([self.types.conformed(table, schema) for table in tables]))

    def put(self, table: Any) -> None:
        raise NotImplementedError


class ParquetFileSink(ParquetSink):
    """Parquet can be neither appended to nor retyped, so for those the file is written anew."""

    def __init__(self, path: str, opening: Opening) -> None:
        super().__init__(path, opening)
        if os.path.isdir(path):
            raise RunError(f"{path} is a folder: move it away, or resume it with its --state")
        self._writer = writer_for(self.real, self.types.schema)

    def put(self, table: Any) -> None:
        schema = self.types.schema
        if not self._writer.is_open or self._writer.schema != schema:
            self._write_anew(schema)
        self._writer.write_table(self.types.conformed(table, schema))

    def _write_anew(self, schema: Any) -> None:
        self._writer.close()
        with pq.ParquetFile(self.real) as earlier:
            os.unlink(self.real)
            self._writer = writer_for(self.real, schema)
            for group in range(earlier.num_row_groups):
                self._writer.write_table(
                    self.types.conformed(earlier.read_row_group(group), schema)
                )

    def finish(self) -> None:
        self.put_gathered()
        with about(self.path):
            if self._writer.schema != self.types.schema:
                self._write_anew(self.types.schema)
            self._writer.close()

    close = finish

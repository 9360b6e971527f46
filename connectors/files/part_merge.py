"""Merges any number of parts by time, with one of them open and a bounded share in memory.

A part is read when its earliest row is due. What memory cannot hold is sorted, and goes to a
temporary file in slices, each of which is read back when its first row is due.
"""

import heapq
import math
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamnb.engine.protocols import Opening

from .parquet_file import BATCH_ROWS, PartFile, faults
from .part_times import PartTimes
from .parts import Part

_MEMORY_BYTES = 16 << 20
_RUN_ROWS = 1 << 16  # are sorted at once
_LEAST_SLICE_ROWS = 16
_ROW_BITS = 40  # a row's serial is its part's number, then its own. It breaks ties in time.


class SortedRows(NamedTuple):
    table: Any
    times: Any
    serials: Any

    def cut(self, start: int, stop: int) -> "SortedRows":
        return SortedRows(*(each[start:stop] for each in self))

    @property
    def parts(self) -> Any:
        return self.serials >> _ROW_BITS


def _sorted(table: Any, times: Any, serials: Any) -> SortedRows:
    order = np.lexsort((serials, times))
    if (np.diff(order) == 1).all():
        return SortedRows(table, times, serials)
    return SortedRows(table.take(order), times[order], serials[order])


def _joined(tables: list[Any]) -> Any:
    """Parts may differ in their columns. One whose types do not agree becomes text."""
    fields: dict[str, set[Any]] = {}
    for schema in {table.schema for table in tables}:
        for field in schema:
            fields.setdefault(field.name, set()).add(field)
    for name in [name for name, kinds in fields.items() if len(kinds) > 1]:
        try:
            pa.unify_schemas([pa.schema([f]) for f in fields[name]], promote_options="permissive")
        except pa.ArrowException:
            tables = [_with_text(table, name) for table in tables]
    return pa.concat_tables(tables, promote_options="permissive")


def _with_text(table: Any, name: str) -> Any:
    index = table.schema.get_field_index(name)
    return (
        table if index < 0 else table.set_column(index, name, table[name].cast(pa.large_string()))
    )


class PartMerge:
    def __init__(self, root: str, parts: list[Part], opening: Opening, times: PartTimes) -> None:
        self._root, self._parts, self._opening, self._times = root, parts, opening, times
        self.categories: set[str] = set()
        self.spans: dict[int, tuple[float, float]] = {}  # the first and last times, by part
        # The time and serial of a first row, and a function that brings it and others in.
        self._due: list[tuple[float, int, Any]] = []
        self._pool: list[SortedRows] = []
        self._bytes = self._runs = self._slices = 0
        self._spill: Any = None

    def add(self, number: int) -> None:
        part = self._parts[number]
        with closing(PartFile(part.path, self._opening, part.partition)) as file:
            self.categories.update(file.categories)
            if part.used < file.rows:
                times = self._times.of(part, file)
                self.spans[number] = float(times.min()), float(times.max())
                self._runs += math.ceil(file.rows / _RUN_ROWS)
                entry = self.spans[number][0], number << _ROW_BITS, partial(self._open, number)
                heapq.heappush(self._due, entry)

    def _runs_of(self, number: int) -> Iterator[tuple[SortedRows, bool]]:
        """Each with whether all later ones come after it, and before any other part's rows."""
        part = self._parts[number]
        with closing(PartFile(part.path, self._opening, part.partition)) as file:
            times, base = self._times.of(part, file), number << _ROW_BITS
            ordered = not times.strides[0] or bool((times[1:] >= times[:-1]).all())
            alone = ordered and (
                not self._due or (times[-1], base + file.rows - 1) < self._due[0][:2]
            )
            unused = np.ones(0 if ordered else file.rows, bool)
            if part.used and not ordered:
                unused[np.argsort(times, kind="stable")[: part.used]] = False
            row = part.used if ordered else 0
            for table in file.tables(BATCH_ROWS if alone else _RUN_ROWS, row):
                rows = np.arange(row, row := row + len(table))
                for name, value in part.partition.items():
                    if name not in table.column_names:
                        table = table.append_column(name, pa.repeat(value, len(table)))
                if not ordered:
                    table, rows = table.filter(unused[rows]), rows[unused[rows]]
                if len(rows):
                    yield _sorted(table, times[rows], base + rows), alone

    def _open(self, number: int) -> None:
        self._take(self._runs_of(number))

    def _take(self, runs: Iterator[tuple[SortedRows, bool]]) -> None:
        for run, alone in runs:
            if alone:
                self._hold(run)
                after = float(run.times[-1]), int(run.serials[-1]) + 1
                heapq.heappush(self._due, (*after, partial(self._take, runs)))
                return
            if self._bytes + run.table.nbytes <= _MEMORY_BYTES:
                self._hold(run)
            else:
                self._set_aside(run)

    def _hold(self, rows: SortedRows) -> None:
        self._pool.append(rows)
        self._bytes += rows.table.nbytes

    def _set_aside(self, run: SortedRows) -> None:
        """A slice of every run may be in memory at once."""
        self._spill = self._spill or tempfile.TemporaryFile()  # noqa: SIM115
        size = _MEMORY_BYTES * len(run.times) // (self._runs * max(1, run.table.nbytes))
        size = min(max(size, _LEAST_SLICE_ROWS), BATCH_ROWS)
        for start in range(0, len(run.times), size):
            table, times, serials = run.cut(start, start + size)
            stream, offset = pa.BufferOutputStream(), self._spill.seek(0, 2)
            with pa.ipc.new_stream(stream, table.schema) as writer:
                writer.write_table(table)
            length = self._spill.write(b"".join([times.data, serials.data, stream.getvalue()]))
            fetch = partial(self._fetch, offset, length, len(times))
            heapq.heappush(self._due, (float(times[0]), int(serials[0]), fetch))
            self._slices += 1

    def _fetch(self, offset: int, length: int, rows: int) -> None:
        self._spill.seek(offset)
        data = self._spill.read(length)
        table = pa.ipc.open_stream(pa.py_buffer(data)[16 * rows :]).read_all()
        times, serials = np.frombuffer(data, float, rows), np.frombuffer(data, "i8", rows, 8 * rows)
        self._hold(SortedRows(table, times, serials))
        self._slices -= 1
        if not self._slices:
            self._spill.truncate(0)

    def __iter__(self) -> Iterator[SortedRows]:
        while self._due:
            with faults(f"the parts of {self._root} cannot be merged"):
                ready = self._round()
            for start in range(0, len(ready.times), BATCH_ROWS):
                yield ready.cut(start, start + BATCH_ROWS)

    def _round(self) -> SortedRows:
        """Add half as much again to the pool, and take from it what nothing unread precedes."""
        wanted = max(BATCH_ROWS, sum(len(rows.times) for rows in self._pool) // 2)
        while self._due and wanted > 0:
            had = len(self._pool)
            heapq.heappop(self._due)[2]()
            wanted -= sum(len(rows.times) for rows in self._pool[had:])
        if not self._pool:
            return SortedRows(None, np.empty(0), np.empty(0))
        tables, times, serials = zip(*self._pool, strict=True)
        pool = _sorted(_joined(list(tables)), np.concatenate(times), np.concatenate(serials))
        count = len(pool.times)
        if self._due:
            time, serial, _ = self._due[0]
            count = int(
                ((pool.times < time) | ((pool.times == time) & (pool.serials < serial))).sum()
            )
        self._pool, self._bytes = [], 0
        if count < len(pool.times):
            self._hold(pool.cut(count, len(pool.times)))
        return pool.cut(0, count)

    def close(self) -> None:
        self._due, self._pool = [], []
        if self._spill:
            self._spill.close()

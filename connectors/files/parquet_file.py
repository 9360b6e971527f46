"""One Parquet file as Arrow tables, and such tables as batches of records."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import narwhals as nw
import pyarrow as pa
import pyarrow.parquet as pq

from streamnb.engine.errors import RunError, shown
from streamnb.engine.protocols import Batch, Opening
from streamnb.records.decoding import Decoder
from streamnb.records.fields import selection
from streamnb.records.tables import events_of

from .arrow_values import tamed
from .handles import InputFile
from .header import UNLABELLED
from .wide_integers import narrowed

BATCH_ROWS = 4096


def checksum_of(file: InputFile) -> int:
    """The footer holds the schema, and the size and statistics of every column chunk."""
    return file.checksum_before(file.size, 1 << 16)


@contextmanager
def faults(message: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise RunError(f"{message}: {' '.join(str(error).split())}") from None


class PartFile:
    """`given` names the columns that its folder adds."""

    def __init__(self, path: str, opening: Opening, given: Collection[str] = ()) -> None:
        self._path, self._settings, self._key = path, opening.settings, opening.key
        self._input = InputFile(path)
        self.checksum, self._meant = checksum_of(self._input), {}
        # INT96 wraps round in nanoseconds.
        options = {"coerce_int96_timestamp_unit": "us", "pre_buffer": False, "buffer_size": 1 << 16}
        with faults(f"{path} is not a Parquet file"):
            try:
                self._file = pq.ParquetFile(self._input, **options)
            except pa.ArrowNotImplementedError:
                metadata, schema = narrowed(self._input)
                self._meant = dict(zip(schema.names, schema.types, strict=True))
                self._file = pq.ParquetFile(self._input, metadata=metadata, **options)
            self.schema = self._file.schema_arrow
        self.rows: int = self._file.metadata.num_rows
        self.categories = [each.name for each in self.schema if pa.types.is_dictionary(each.type)]
        names = self.schema.names
        self._twins = {name for name in names if len(self.schema.get_all_field_indices(name)) > 1}
        for name in filter(self._is_used, self._twins):
            raise RunError(
                f"{path} has two columns named {shown(name)}: rename one, or --ignore it"
            )
        settings = self._settings
        labelled = any(f"{settings.label}.".startswith(f"{name}.") for name in [*names, *given])
        if not (labelled or opening.role in UNLABELLED or settings.id or settings.transform):
            raise RunError(
                f"{path} has no column {shown(settings.label)}: name the label column with --label"
            )

    def _is_used(self, name: str) -> bool:
        settings = self._settings
        named = [self._key, *settings.special_fields, *settings.key_fields, *settings.pass_]
        if any(f"{field}.".startswith(f"{name}.") for field in named):
            return True
        return selection(settings.select, settings.ignore, ())(name)

    @property
    def batch_rows(self) -> int:
        """Each column of a batch has a fixed cost, so a few of numbers are read in longer ones."""
        kinds = self._file.schema_arrow.types
        is_narrow = len(kinds) <= 16 and all(map(pa.types.is_primitive, kinds))
        return BATCH_ROWS * (4 if is_narrow else 1)

    def tables(self, rows: int, skip: int = 0, columns: list[str] | None = None) -> Iterator[Any]:
        """Of at most so many rows each, from this row on."""
        metadata, first, place = self._file.metadata, 0, 0
        while (
            first < metadata.num_row_groups and place + metadata.row_group(first).num_rows <= skip
        ):
            first, place = first + 1, place + metadata.row_group(first).num_rows
        groups = range(first, metadata.num_row_groups)
        batches = self._file.iter_batches(rows, groups, columns, use_threads=False)
        while place < self.rows:
            with faults(f"{self._path} is damaged after row {place}"):
                if (batch := next(batches, None)) is None:
                    raise ValueError(f"its footer promises {self.rows:,} rows")
            if place + len(batch) > skip:
                yield self._tamed(batch.slice(max(0, skip - place)))
            place += len(batch)

    def _tamed(self, batch: Any) -> Any:
        columns = {}
        for name, array in zip(batch.schema.names, batch.columns, strict=True):
            # pandas stores its row index as a column with such a name.
            if name not in self._twins and not name.startswith("__index_level_"):
                try:
                    with faults(f"{self._path}: the column {shown(name)} cannot be read"):
                        columns[name] = tamed(array, self._meant.get(name))
                except RunError:
                    if self._is_used(name):
                        raise
        if not columns:
            return pa.table([pa.nulls(len(batch))], ["_"]).select([])
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def close(self) -> None:
        self._input.close()


def batch_of(
    table: Any, lane: str, first: int, opening: Opening, categories: Collection[str]
) -> Batch:
    def original(row: int) -> tuple[None, bytes]:
        (record,) = table.slice(row, 1).to_pylist(maps_as_pydicts="lossy")
        return None, msgspec.json.encode(record, enc_hook=str)

    with faults(f"{lane} has a value that cannot be read, at or after row {first}"):
        frame = nw.from_native(table, eager_only=True)
        events = events_of(frame, Decoder(opening.whole_fields), opening.time_fields)
    events.kinds = dict.fromkeys(categories, "categorical")
    return Batch(lane, range(first, first + len(table)), events, original)

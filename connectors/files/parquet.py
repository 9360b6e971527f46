"""Parquet, through PyArrow. A record's place is its row number, from 1."""

import zlib
from typing import Any

import msgspec
import narwhals as nw

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Batch, Opening
from streamnb.errors import shown
from streamnb.records.decoding import Decoder
from streamnb.records.tables import events_of

_ROWS = 4096


def arrow(path: str) -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise RunError(f"{path}: Parquet needs streamnb's `parquet` extra") from None
    return pyarrow


class Parquet:
    resumable = True
    starved = False

    def __init__(self, path: str, opening: Opening) -> None:
        pyarrow = arrow(path)
        self._path, self._decoder = path, Decoder(opening.whole_fields)
        self._faults, self._table = pyarrow.ArrowException, pyarrow.Table.from_batches
        with open(path, "rb") as file:
            # The footer holds the schema, and the size and statistics of every column chunk.
            file.seek(max(0, file.seek(0, 2) - (1 << 16)))
            self._checksum = zlib.crc32(file.read())
        try:
            self._file = pyarrow.parquet.ParquetFile(path)
        except self._faults as error:
            raise RunError(f"{path} is not a Parquet file: {error}") from None
        schema, settings = self._file.schema_arrow, opening.settings
        # pandas stores its row index as a column with such a name.
        names = [name for name in schema.names if not name.startswith("__index_level_")]
        labelled = any(f"{settings.label}.".startswith(f"{name}.") for name in names)
        if opening.role != "score" and not (labelled or settings.id or settings.transform):
            raise RunError(
                f"{path} has no column {shown(settings.label)}: name the label column with --label"
            )
        self._batches = self._file.iter_batches(_ROWS, columns=names, use_threads=False)
        self._times = opening.time_fields
        self._rows = self._skip = 0
        self.ended = False

    def read(self) -> Batch | None:
        try:
            table = next(self._batches, None)
        except self._faults as error:
            raise RunError(f"{self._path} is damaged after row {self._rows}: {error}") from None
        if table is None:
            self.ended = True
            return None
        skipped = min(self._skip, len(table))
        self._skip -= skipped
        table = table.slice(skipped)
        first, self._rows = self._rows + 1, self._rows + len(table)
        frame = nw.from_native(self._table([table]), eager_only=True)

        def original(row: int) -> tuple[None, bytes]:
            (record,) = table.slice(row, 1).to_pylist(maps_as_pydicts="lossy")
            return None, msgspec.json.encode(record, enc_hook=str)

        events = events_of(frame, self._decoder, self._times)
        return Batch(self._path, range(first, self._rows + 1), events, original)

    def position(self, place: int | None = None) -> dict[str, Any]:
        return {"lines": place - 1 if place else self._rows, "checksum": self._checksum}

    def seek(self, position: dict[str, Any]) -> bool:
        self._rows = self._skip = position["lines"]
        return bool(position["checksum"] == self._checksum)

    def close(self) -> None:
        self._file.close()

"""A Parquet file, through PyArrow. A record's place is its row number, from 1."""

from collections.abc import Iterator
from typing import Any

from streamnb.engine.protocols import Batch, Opening

from .parquet_file import PartFile, batch_of


class Parquet:
    starved = False

    def __init__(self, path: str, opening: Opening) -> None:
        self._path, self._opening = path, opening
        self._file = PartFile(path, opening)
        self._tables: Iterator[Any] | None = None
        self._rows = 0

    @property
    def ended(self) -> bool:
        return self._rows >= self._file.rows

    def read(self) -> Batch | None:
        self._tables = self._tables or self._file.tables(self._file.batch_rows, self._rows)
        table = next(self._tables)
        first, self._rows = self._rows + 1, self._rows + len(table)
        if self.ended:
            self.close()
        return batch_of(table, self._path, first, self._opening, self._file.categories)

    def position(self, place: int | None = None) -> dict[str, Any]:
        checksum = self._file.checksum
        return {"lines": place - 1 if place else self._rows, "checksum": checksum, "head": checksum}

    def seek(self, position: dict[str, Any]) -> bool:
        if position["checksum"] == self._file.checksum:
            self._rows = position["lines"]
        return bool(position["checksum"] == self._file.checksum)

    def close(self) -> None:
        self._tables = None
        self._file.close()

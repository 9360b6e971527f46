"""A log of the rows that a Parquet folder has been promised and does not hold yet."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from streamnb.engine.protocols import sync_folder

_FRAME = struct.Struct("<QQ")  # the number of a table's first row, and its length in bytes


class PendingRows:
    def __init__(self, path: str, like: str) -> None:
        """It is no more open to others than the folder `like`."""
        self._path, self._like = Path(path), like

    def append(self, first: int, table: Any) -> None:
        stream, is_new = pa.BufferOutputStream(), not self._path.exists()
        with pa.ipc.new_stream(stream, table.schema) as writer:
            writer.write_table(table)
        data = stream.getvalue()
        self._path.touch(os.stat(self._like).st_mode & 0o666)
        with self._path.open("ab") as file:
            file.writelines([_FRAME.pack(first, len(data)), data])
            file.flush()
            os.fsync(file.fileno())
        if is_new:
            sync_folder(self._path)

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        """Up to one that a crash has torn, which no checkpoint has counted."""
        data, at = pa.py_buffer(self._path.read_bytes() if self._path.exists() else b""), 0
        while at + _FRAME.size <= len(data):
            first, length = _FRAME.unpack_from(data, at)
            at += _FRAME.size + length
            try:
                table = pa.ipc.open_stream(data[at - length : at]).read_all()
            except (pa.ArrowException, OSError):
                return
            yield first, table

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)

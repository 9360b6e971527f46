"""PyArrow refuses a whole file for a 128-bit integer of Polars. This gets it to read the bytes."""

import base64
import io
import struct
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .handles import InputFile

_KEY, _HIDDEN = b"ARROW:schema", b"ARROW:hidden"
_INTEGER = 2  # among the types of Arrow's Schema.fbs


def narrowed(file: InputFile) -> tuple[Any, Any]:
    """The file's metadata and its writer's schema, both with 64 bits in the place of 128."""
    size = int.from_bytes(file.at(file.size - 8, 4), "little") + 8
    footer = b"PAR1" + file.at(file.size - size, size)
    text = pq.read_metadata(io.BytesIO(footer.replace(_KEY, _HIDDEN))).metadata[_HIDDEN]
    message = bytearray(base64.b64decode(text))
    schema = _follow(message, _slot(message, _follow(message, 8), 2))
    _narrow(message, _slot(message, schema, 1))
    metadata = pq.read_metadata(io.BytesIO(footer.replace(text, base64.b64encode(message))))
    return metadata, pa.ipc.read_schema(pa.py_buffer(message))


def _number(message: bytearray, form: str, at: int) -> int:
    return int(struct.unpack_from(form, message, at)[0])


def _follow(message: bytearray, at: int) -> int:
    return at + _number(message, "<I", at)


def _slot(message: bytearray, table: int, index: int) -> int:
    """Where a FlatBuffers table keeps a field, or 0."""
    slots, at = table - _number(message, "<i", table), 4 + 2 * index
    offset = _number(message, "<H", slots + at) if at < _number(message, "<H", slots) else 0
    return offset and table + offset


def _narrow(message: bytearray, fields: int) -> None:
    vector = _follow(message, fields)
    for index in range(_number(message, "<I", vector)):
        field = _follow(message, vector + 4 + 4 * index)
        if message[_slot(message, field, 2)] == _INTEGER:
            width = _slot(message, _follow(message, _slot(message, field, 3)), 0)
            message[width] = min(message[width], 64)
        if children := _slot(message, field, 5):
            _narrow(message, children)

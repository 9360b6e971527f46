"""Avro bodies, through fastavro."""

import io
import json
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any
from uuid import UUID

from fastavro import parse_schema, schemaless_reader
from fastavro._read_py import schemaless_reader as read_in_python
from fastavro.read import LOGICAL_READERS
from fastavro.schema import SchemaParseException

from streamnb.records.values import out_of_range, plain, scaled, since_1970

from . import connect_times
from .framing import FramedPayload

_SHALLOW_BYTES = 256  # each level of nesting takes at least one
_PARTS = ("type", "fields", "items", "values")  # where a schema holds others
_OURS = "streamnb:"  # before a logical type, so that other users of fastavro see no change


def _leniently(read: Callable[..., Any], data: Any, *schemas: Any) -> Any:
    """One value must not cost the record, as its field may not even be used."""
    try:
        return read(data, *schemas)
    except (OverflowError, ValueError):
        return out_of_range(data) if type(data) is int else data


def _big_decimal(data: bytes, *_: Any) -> Any:
    """Its bytes hold Avro's own encodings of the digits and of the scale."""
    stream = io.BytesIO(data)
    try:
        return scaled(schemaless_reader(stream, "bytes"), schemaless_reader(stream, "int"))  # type: ignore[arg-type]
    except (EOFError, IndexError):
        return data


_READERS: dict[str, Callable[..., Any]] = {
    **LOGICAL_READERS,
    "long-timestamp-nanos": lambda count, *_: since_1970(count, 10**9),
    "long-local-timestamp-nanos": lambda count, *_: since_1970(count, 10**9).removesuffix("+00:00"),
    "bytes-big-decimal": _big_decimal,
    "fixed-uuid": lambda data, *_: str(UUID(bytes=data)),
    **dict.fromkeys(
        ("int-connect", "long-connect"),
        lambda count, schema, *_: connect_times.timed(count, schema["connect.name"]),
    ),
}
for _name, _read in _READERS.items():
    LOGICAL_READERS[_name.replace("-", f"-{_OURS}", 1)] = partial(_leniently, _read)


def _is_valid(node: dict[str, Any]) -> bool:
    """Of its logical type."""
    if node["logicalType"] == "duration":
        return node.get("size") == 12
    if node["logicalType"] == "decimal":
        precision, scale = node.get("precision"), node.get("scale", 0)
        if type(precision) is not int or type(scale) is not int or not precision:
            return False
        try:
            parse_schema(node)
        except SchemaParseException:
            return False
    return True


def _readable(node: Any) -> Any:
    """Without what fastavro refuses and reading does not need: defaults, and bad logical types."""
    if isinstance(node, list):
        return list(map(_readable, node))
    if not isinstance(node, dict):
        return node
    node = {k: _readable(v) if k in _PARTS else v for k, v in node.items() if k != "default"}
    if str(node.get("connect.name")) in connect_times.NAMES:
        node.setdefault("logicalType", "connect")
    if "logicalType" in node:
        is_valid = node.get("type") in ("int", "long", "string", "bytes", "fixed") and _is_valid(
            node
        )
        logical = node.pop("logicalType")
        if is_valid:
            node["logicalType"] = f"{_OURS}{logical}"
    return node


def _is_recursive(node: Any, around: tuple[str, ...] = ()) -> bool:
    if isinstance(node, str):
        return node.rpartition(".")[2] in around
    if isinstance(node, list):
        return any(_is_recursive(item, around) for item in node)
    if "fields" in node:
        around = (*around, node["name"].rpartition(".")[2])
    return _is_recursive([node[part] for part in _PARTS if part in node], around)


def reader(text: str, references: Iterable[str]) -> Callable[[FramedPayload], Any]:
    """Each reference comes after those that it needs. Its types are known by their own names."""
    *needed, schema = [_readable(json.loads(each)) for each in (*references, text)]
    if schema in ("bytes", {"type": "bytes"}):  # which serializers write with no length
        return lambda frame: plain(frame.body)
    recursive, named = _is_recursive([*needed, schema]), dict[str, Any]()
    for reference in needed:
        parse_schema(reference, named)
    # fastavro keeps the named types only with a record. One of one field has that field's bytes.
    fields = [{"name": "value", "type": schema}]
    parsed = parse_schema({"type": "record", "name": "_streamnb", "fields": fields}, named)

    def read(frame: FramedPayload) -> Any:
        # Compiled fastavro overflows the C stack on deep nesting. The other raises RecursionError.
        may_be_deep = recursive and len(frame.body) > _SHALLOW_BYTES
        stream = io.BytesIO(frame.body)
        record: Any = (read_in_python if may_be_deep else schemaless_reader)(stream, parsed)
        if left := len(stream.read()):
            raise ValueError(f"{left:,} bytes are left over")
        return plain(record["value"])

    return read

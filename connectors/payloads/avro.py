"""Avro bodies, through Confluent's deserializer."""

import io
import json
from collections.abc import Callable, Mapping
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, parse_schema_with_repo
from fastavro._read_py import schemaless_reader as read_in_python

from .framing import Frame
from .values import plain

_SHALLOW_BYTES = 256  # each level of nesting takes at least one


def _is_recursive(node: Any, around: tuple[str, ...] = ()) -> bool:
    if isinstance(node, str):
        return node.rpartition(".")[2] in around
    if isinstance(node, list):
        return any(_is_recursive(item, around) for item in node)
    if "fields" in node:
        around = (*around, node["name"].rpartition(".")[2])
    parts = [node[part] for part in ("type", "fields", "items", "values") if part in node]
    return _is_recursive(parts, around)


def reader(
    schema: Schema, references: Mapping[str, str], client: SchemaRegistryClient
) -> Callable[[Frame], Any]:
    """`client` has the schema and its references in its cache, and so makes no request."""
    text, named = schema.schema_str or "", {k: json.loads(v) for k, v in references.items()}
    recursive = _is_recursive([json.loads(text), *named.values()])
    parsed = parse_schema_with_repo(text, named)
    stream = io.BytesIO()

    def opened(data: bytes, _context: Any, schema_id: Any) -> io.BytesIO:
        """The deserializer's hook, which lets `read` see what is left over."""
        nonlocal stream
        stream = io.BytesIO(data)
        schema_id.from_bytes(stream)
        return stream

    deserialize = AvroDeserializer(client, conf={"schema.id.deserializer": opened})

    def read(frame: Frame) -> Any:
        if recursive and len(frame.body) > _SHALLOW_BYTES:
            # Compiled fastavro overflows the C stack on deep nesting. This raises RecursionError.
            read_in_python(io.BytesIO(frame.body), parsed)
        value = deserialize(frame.head + frame.body)
        if left := len(stream.read()):
            raise ValueError(f"{left:,} bytes are left over")
        return plain(value)

    return read

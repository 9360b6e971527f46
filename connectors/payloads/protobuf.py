"""Protobuf bodies, through Confluent's deserializer and classes made from the registry's schema."""

import base64
import io
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from confluent_kafka.schema_registry import Schema
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from streamnb.records.values import Respelled, out_of_range, plain, scaled

from .framing import FramedPayload

_MAIN = "<the record's schema>"
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")


def _timestamp(message: Any) -> str:
    try:
        return str(message.ToJsonString())
    except (ValueError, OverflowError):
        return out_of_range(message.seconds)


# Messages that stand for one value.
_WELL_KNOWN: dict[str, Callable[[Any], Any]] = {
    **{f"google.protobuf.{name}Value": lambda message: plain(message.value) for name in _WRAPPED},
    "google.protobuf.Timestamp": _timestamp,
    "google.protobuf.Duration": lambda message: message.seconds + message.nanos / 1e9,
    "google.protobuf.Struct": json_format.MessageToDict,
    "google.protobuf.Value": json_format.MessageToDict,
    "google.protobuf.ListValue": json_format.MessageToDict,
    "confluent.type.Decimal": lambda message: scaled(message.value, message.scale),
}


def is_built_in(name: str) -> bool:
    """Whether a registry leaves this import out. Confluent's module has loaded those."""
    return name.startswith(("google/protobuf/", "google/type/", "confluent/"))


def _load(name: str, texts: Mapping[str, str], pool: Any, loaded: dict[str, Any]) -> Any:
    """Add a file to the pool, after the files that it imports."""
    if name not in loaded:
        if name in texts:
            if " " in texts[name]:
                raise ValueError("it came as .proto text: the registry must have format=serialized")
            serialized = base64.b64decode(texts[name], validate=True)
        else:
            serialized = descriptor_pool.Default().FindFileByName(name).serialized_pb
        file = loaded[name] = descriptor_pb2.FileDescriptorProto.FromString(serialized)
        file.name = name
        for dependency in file.dependency:
            _load(dependency, texts, pool, loaded)
        pool.Add(file)
    return loaded[name]


def reader(schema: Schema, references: Mapping[str, str]) -> Callable[[FramedPayload], Any]:
    pool = descriptor_pool.DescriptorPool()
    file = _load(_MAIN, {**references, _MAIN: schema.schema_str or ""}, pool, {})

    @cache
    def deserializer(*indexes: int) -> Any:
        """The indexes lead from the file to a message, through those that it is nested in."""
        names, choices = [file.package] if file.package else [], file.message_type
        for index in indexes:
            if not 0 <= index < len(choices):
                raise ValueError("it names a message that the schema does not have")
            names.append(choices[index].name)
            choices = choices[index].nested_type
        descriptor = pool.FindMessageTypeByName(".".join(names))
        return ProtobufDeserializer(message_factory.GetMessageClass(descriptor))

    def read(frame: FramedPayload) -> Any:
        data, schema_id = frame.head + frame.body, SchemaId("PROTOBUF")
        schema_id.from_bytes(io.BytesIO(data))
        return _message(deserializer(*schema_id.message_indexes or ())(data))

    return read


def _message(message: Any) -> Any:
    """Protobuf's own JSON form would leave out zeros, and spell 64-bit integers as text."""
    if convert := _WELL_KNOWN.get(message.DESCRIPTOR.full_name):
        return convert(message)
    fields = {field.name: _field(message, field) for field in message.DESCRIPTOR.fields}
    if fields.keys() == {"scale", "value"}:  # Debezium's VariableScaleDecimal, in any package
        if type(message.value) is bytes and type(message.scale) is int:
            with suppress(ValueError):
                return Respelled(fields, scaled(message.value, message.scale))
    return fields


def _field(message: Any, field: Any) -> Any:
    if field.has_presence:
        return _item(getattr(message, field.name), field) if message.HasField(field.name) else None
    value = getattr(message, field.name)
    if isinstance(value, Mapping):
        inner = field.message_type.fields_by_name["value"]
        return {str(key): _item(value[key], inner) for key in sorted(value)}
    if isinstance(value, str | bytes | int | float):
        return _item(value, field)
    return [_item(item, field) for item in value]


def _item(value: Any, field: Any) -> Any:
    if field.message_type:
        return _message(value)
    if field.enum_type:
        known = field.enum_type.values_by_number.get(value)
        return known.name if known else str(value)
    return plain(value)

"""Records as Confluent's serializers write them, and a short way to decode them."""

import json
from typing import NamedTuple

from confluent_kafka.schema_registry import (
    Schema,
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

from streamnb.config.settings import Settings
from streamnb.connectors.payloads.messages import MessageDecoder
from streamnb.engine.protocols import Opening


class Message(NamedTuple):
    value: bytes | None
    key: bytes | None = None
    headers: tuple = ()


class Reader:
    """A topic's decoder. It takes Messages, bytes, or dicts that stand for their JSON."""

    def __init__(self, properties=None, features=None, role="records", **settings):
        self.opening = Opening(Settings(**settings), role, features=features or {})
        self.decoder = MessageDecoder(self.opening, "events", properties or {})

    def all(self, *messages):
        messages = [m if isinstance(m, Message) else Message(encoded(m)) for m in messages]
        values = [message.value for message in messages]
        decode = self.decoder.decode_all
        return list(decode(values, lambda i: messages[i].key, lambda i: messages[i].headers))

    def one(self, message):
        (record,) = self.all(message)
        return record


def encoded(value):
    return json.dumps(value).encode() if isinstance(value, dict) else value


def avro_record(name, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def _written(registry, serializer, value, in_header, field):
    place = header_schema_id_serializer if in_header else prefix_schema_id_serializer
    conf = {"schema.id.serializer": place, "subject.name.strategy.type": "TOPIC"}
    with SchemaRegistryClient({"url": registry.url}) as client:
        context = SerializationContext("events", field, [])
        data = serializer(client, conf)(value, context)
    return Message(data, None, tuple(context.headers))


def as_avro(registry, schema, value, in_header=False, field="value", references=()):
    def serializer(client, conf):
        return AvroSerializer(client, Schema(json.dumps(schema), "AVRO", references), conf=conf)

    return _written(registry, serializer, value, in_header, field)


def as_protobuf(registry, message, in_header=False, field="value"):
    def serializer(client, conf):
        return ProtobufSerializer(type(message), client, conf)

    return _written(registry, serializer, message, in_header, field)

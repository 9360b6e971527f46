"""Avro, Protobuf and JSON Schema bodies, with their schemas fetched over HTTP."""

import json
import random
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from confluent_kafka.schema_registry import SchemaReference
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    timestamp_pb2,
    wrappers_pb2,
)
from support.payloads import Message, Reader, as_avro, as_protobuf, avro_record
from support.registry import StandInRegistry

from streamnb.engine.protocols import Unreadable

BIG = 2**63 - 1
SALE = avro_record("Sale", n="long", place=avro_record("Place", city="string"), label="string")
A_SALE = {"n": BIG, "place": {"city": "Oslo"}, "label": "a"}
CHAIN = avro_record("Chain", text="string", next=["null", "Chain"])
either_place = pytest.mark.parametrize("in_header", [False, True], ids=["prefix", "header"])

PLACE_PROTO = """
    name: "shop/place.proto" package: "shop" syntax: "proto3"
    message_type { name: "Place" field { name: "city" number: 1 type: TYPE_STRING } }
"""
SALE_PROTO = f"""
    name: "sale.proto" package: "shop.v1" syntax: "proto3"
    dependency: ["shop/place.proto", "google/protobuf/timestamp.proto"]
    dependency: ["google/protobuf/wrappers.proto", "{decimal_pb2.DESCRIPTOR.name}"]
    enum_type {{ name: "Size" value {{ name: "SMALL" number: 0 }}
                 value {{ name: "BIG" number: 1 }} }}
    message_type {{
        name: "Chain" field {{ name: "next" number: 1 type_name: ".shop.v1.Chain" }}
    }}
    message_type {{
        name: "Sale"
        field {{ name: "item_count" number: 1 type: TYPE_INT64 }}
        field {{ name: "paid" number: 2 type: TYPE_BOOL }}
        field {{ name: "size" number: 3 type_name: ".shop.v1.Size" }}
        field {{ name: "place" number: 4 type_name: ".shop.Place" }}
        field {{ name: "at" number: 5 type_name: ".google.protobuf.Timestamp" }}
        field {{ name: "tip" number: 6 type_name: ".google.protobuf.DoubleValue" }}
        field {{ name: "price" number: 7 type_name: ".confluent.type.Decimal" }}
        field {{ name: "tags" number: 8 type: TYPE_STRING label: LABEL_REPEATED }}
        field {{ name: "sums" number: 9 type_name: "SumsEntry" label: LABEL_REPEATED }}
        field {{ name: "label" number: 10 type: TYPE_INT32 oneof_index: 0 proto3_optional: true }}
        oneof_decl {{ name: "_label" }}
        nested_type {{
            name: "SumsEntry" options {{ map_entry: true }}
            field {{ name: "key" number: 1 type: TYPE_STRING }}
            field {{ name: "value" number: 2 type: TYPE_INT32 }}
        }}
        nested_type {{ name: "Line" field {{ name: "x" number: 1 type: TYPE_UINT64 }} }}
    }}
    message_type {{
        name: "Bill" field {{ name: "total" number: 1 type_name: "VariableScaleDecimal" }}
        nested_type {{
            name: "VariableScaleDecimal"
            field {{ name: "scale" number: 1 type: TYPE_INT32 }}
            field {{ name: "value" number: 2 type: TYPE_BYTES }}
        }}
    }}
"""


@pytest.fixture(scope="module")
def proto():
    """Makes a message, as a producer's generated classes would."""
    pool = descriptor_pool.DescriptorPool()
    for module in (timestamp_pb2, wrappers_pb2, decimal_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    for text in (PLACE_PROTO, SALE_PROTO):
        pool.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))

    def make(name, **fields):
        descriptor = pool.FindMessageTypeByName(f"shop.v1.{name}")
        return message_factory.GetMessageClass(descriptor)(**fields)

    return make


@pytest.fixture
def registry():
    with StandInRegistry() as registry:
        yield registry


@pytest.fixture
def reader(registry):
    return Reader(schema_registry=registry.url)


@either_place
def test_avro(registry, reader, in_header):
    message = as_avro(registry, SALE, A_SALE, in_header)
    registry.requests.clear()
    expected = {"n": BIG, "place.city": "Oslo", "label": "a"}
    assert reader.all(message, None, {"x": 1}, message) == [expected, None, {"x": 1}, expected]
    assert len(registry.requests) == 1


def test_an_avro_body_that_starts_with_a_zero_is_not_taken_for_a_prefix(registry, reader):
    schema = avro_record("Zeros", **dict.fromkeys("abcdef", "int"))
    record = {"a": 0, "b": 0, "c": 0, "d": 0, "e": 1, "f": 0}
    assert reader.one(as_avro(registry, schema, record, in_header=True)) == record


def test_avro_logical_types_become_plain_values(registry, reader):
    schema = avro_record(
        "Typed",
        price={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        loose=avro_record("VariableScaleDecimal", scale="int", value="bytes"),
        day={"type": "int", "logicalType": "date"},
        at=["null", {"type": "long", "logicalType": "timestamp-millis"}],
        id={"type": "string", "logicalType": "uuid"},
    )
    value = {"price": Decimal("19.99"), "loose": {"scale": 2, "value": b"\x07\xcf"}}
    value |= {"day": date(2024, 2, 29), "at": datetime(2024, 1, 1, tzinfo=UTC), "id": UUID(int=1)}
    assert reader.one(as_avro(registry, schema, value)) == {
        "price": 19.99,
        "loose": 19.99,
        "day": "2024-02-29",
        "at": "2024-01-01T00:00:00+00:00",
        "id": str(UUID(int=1)),
    }


def test_a_debezium_change_in_avro_with_a_reference(registry, reader):
    registry.register("row", {"schema": json.dumps(avro_record("db.Row", x="int"))})
    schema = avro_record(
        "Envelope", before=["null", "db.Row"], after=["null", "db.Row"], op="string"
    )
    changes = [{"after": {"x": 1}, "op": "c"}, {"before": {"x": 1}, "op": "d"}]
    references = [SchemaReference("db.Row", "row", 1)]
    messages = [as_avro(registry, schema, value, references=references) for value in changes]
    assert reader.all(*messages) == [{"x": 1}, None]


@either_place
def test_protobuf_with_references_and_well_known_types(registry, reader, proto, in_header):
    sale = proto(
        "Sale",
        **{"item_count": BIG, "paid": True, "size": "BIG", "place": {"city": "Oslo"}, "label": 0},
        **{"at": {"seconds": 86400}, "tip": {"value": 0}, "tags": ["a"], "sums": {"k": 0}},
        price={"value": b"\x07\xcf", "scale": 2},
    )
    assert reader.one(as_protobuf(registry, sale, in_header)) == {
        **{"item_count": BIG, "paid": True, "size": "BIG", "place.city": "Oslo", "label": 0},
        **{"at": "1970-01-02T00:00:00Z", "tip": 0, "tags": ["a"], "sums.k": 0, "price": 19.99},
    }


@either_place
def test_proto3_zeros_are_values_and_unset_optionals_are_not(registry, reader, proto, in_header):
    record = reader.one(as_protobuf(registry, proto("Sale"), in_header))
    present = {name: value for name, value in record.items() if value is not None}
    assert present == {"item_count": 0, "paid": False, "size": "SMALL", "tags": []}


@either_place
def test_a_nested_protobuf_message_type(registry, reader, proto, in_header):
    message = as_protobuf(registry, proto("Sale.Line", x=2**64 - 1), in_header)
    assert reader.one(message) == {"x": 2**64 - 1}


def test_json_schema_needs_no_registry(registry, reader):
    header = (("__value_schema_id", b"\1" + UUID(int=5).bytes),)
    messages = [b'\0\0\0\0\7{"a": {"b": 1}}', Message(b'{"a": {"b": 1}}', None, header)]
    assert Reader().all(*messages) == reader.all(*messages) == [{"a.b": 1}] * 2


DECIMAL = {"title": "org.apache.kafka.connect.data.Decimal", "connect.parameters": {"scale": "2"}}
PRICES = {
    "properties": {
        "price": {"oneOf": [{"type": "null"}, DECIMAL]},
        "loose": {"$ref": "loose.json"},
        "all": {"items": {"$ref": "#/definitions/money"}},
        "sums": {"additionalProperties": DECIMAL},
        "numeric": DECIMAL,
        "word": {"type": "string"},
    },
    "definitions": {"money": DECIMAL},
}


@either_place
def test_connects_decimals_in_json_schema(registry, reader, in_header):
    loose = json.dumps({"title": "io.debezium.data.VariableScaleDecimal"})
    registry.register("loose", {"schema": loose, "schemaType": "JSON"})
    references = [{"name": "loose.json", "subject": "loose", "version": 1}]
    schema = {"properties": {"after": {"$ref": "#/definitions/row"}}}
    schema["definitions"] = PRICES["definitions"] | {"row": PRICES}
    entry = {"schema": json.dumps(schema), "schemaType": "JSON", "references": references}
    head = b"\0" + registry.register("events-value", entry)["id"].to_bytes(4)
    row = {"price": "BNI=", "loose": {"scale": 2, "value": "BNI="}, "all": ["BNI="]}
    row |= {"sums": {"k": "BNI="}, "numeric": 12.34, "word": "BNI="}
    body = json.dumps({"op": "c", "before": None, "after": row}).encode()
    message = Message(body, None, (("__value_schema_id", head),)) if in_header else head + body
    rest = {"all": [12.34], "sums.k": 12.34, "numeric": 12.34, "word": "BNI="}
    assert reader.one(message) == {"price": 12.34, "loose": 12.34} | rest
    learned = {"price": "categorical", "loose.value": "categorical", "sums.k": "gaussian"}
    resumed = Reader(schema_registry=registry.url, features=learned)
    assert resumed.one(message) == {"price": "BNI=", "loose.scale": 2, "loose.value": "BNI="} | rest


def test_debeziums_decimal_in_protobuf(registry, reader, proto):
    message = as_protobuf(registry, proto("Bill", total={"scale": 2, "value": b"\x04\xd2"}))
    assert reader.one(message) == {"total": 12.34}
    resumed = Reader(schema_registry=registry.url, features={"total.value": "categorical"})
    assert resumed.one(message) == {"total.scale": 2, "total.value": "BNI="}


def raw_avro(registry, schema, body, references=()):
    """For schemas and values that Confluent's serializer refuses, and Java's takes."""
    listed = [{"name": name, "subject": subject, "version": 1} for name, subject in references]
    entry = registry.register("raw", {"schema": json.dumps(schema), "references": listed})
    return b"\0" + entry["id"].to_bytes(4) + body


@pytest.mark.parametrize("name", ["shop.Addr", "Addr", "addr.avsc", "confluent/addr.avsc"])
def test_an_avro_reference_is_resolved_whatever_its_name(registry, reader, name):
    city = {"type": "enum", "name": "City", "namespace": "shop", "symbols": ["Oslo"]}
    registry.register("city", {"schema": json.dumps(city)})
    needs = [{"name": name, "subject": "city", "version": 1}]
    address = avro_record("Addr", city="City") | {"namespace": "shop"}
    registry.register("addr", {"schema": json.dumps(address), "references": needs})
    schema = avro_record("shop.Order", to="Addr", via=["null", "shop.City"])
    message = raw_avro(registry, schema, b"\0\2\0", [(name, "addr"), ("c", "city")])
    assert reader.one(message) == {"to.city": "Oslo", "via": "Oslo"}
    union = raw_avro(registry, ["shop.Addr"], b"\0\0", [(name, "addr")])
    assert reader.one(union) == {"city": "Oslo"}


LARGEST = b"\xfe" + b"\xff" * 8 + b"\1"


@pytest.mark.parametrize(
    ("kind", "logical", "more", "body", "expected"),
    [
        ("bytes", "decimal", {"precision": 64, "scale": 127}, b"\4\4\xd2", "BNI="),
        ("bytes", "decimal", {"scale": 2}, b"\4\4\xd2", "BNI="),
        ("bytes", "decimal", {"precision": 9, "scale": -1}, b"\4\4\xd2", "BNI="),
        ("fixed", "decimal", {"name": "F", "size": 2, "precision": 9}, b"\4\xd2", "BNI="),
        ("fixed", "decimal", {"name": "F", "size": 2, "precision": 4}, b"\4\xd2", 1234),
        ("fixed", "duration", {"name": "F", "size": 2}, b"\4\xd2", "BNI="),
        ("int", "decimal", {"precision": 1, "scale": 2}, b"\4", 2),
        ("string", "uuid", {}, b"\2x", "x"),
        ("long", "timestamp-millis", {}, LARGEST, f"out of range: {BIG}"),
        ("int", "date", {}, b"\xfe\xff\xff\xff\x0f", f"out of range: {2**31 - 1}"),
    ],
)
def test_a_bad_logical_type_costs_no_record(registry, reader, kind, logical, more, body, expected):
    schema = avro_record("R", x={"type": kind, "logicalType": logical} | more)
    schema["fields"][0]["default"] = None  # which is wrong too, and which only Java lets pass
    assert reader.one(raw_avro(registry, schema, body)) == {"x": expected}


def test_a_protobuf_time_out_of_range_costs_no_record(registry, reader, proto):
    record = reader.one(as_protobuf(registry, proto("Sale", at={"seconds": BIG})))
    assert record["at"] == f"out of range: {BIG}"


def test_a_corrupt_json_schema_body_is_unreadable(registry, reader):
    registry.register("events-value", {"schema": "{}", "schemaType": "JSON"})
    assert "not JSON" in reader.one(b'\0\0\0\0\1{"a": ').reason


@either_place
def test_keys_in_a_registrys_encoding(registry, proto, in_header):
    keys = [
        as_avro(registry, {"type": "string"}, "007", in_header, "key"),
        as_avro(registry, {"type": "long"}, 24, in_header, "key"),  # whose body is the text 0
        as_avro(registry, avro_record("Key", id="long"), {"id": BIG}, in_header, "key"),
        as_protobuf(registry, proto("Sale.Line"), in_header, "key"),
    ]
    registry.schemas[0]["schema"] = '"string"'  # as a real registry spells it
    reader = Reader(schema_registry=registry.url, id="@key")
    records = reader.all(*(Message(b"{}", key.value, key.headers) for key in keys))
    assert records == [{"@key": id_} for id_ in ("007", 24, BIG, 0)]


def test_corrupt_bodies_are_unreadable(registry, reader, proto):
    avro = as_avro(registry, SALE, A_SALE).value
    protobuf = as_protobuf(registry, proto("Sale", tags=["abc"])).value
    broken = [avro[:-1], avro + b"x", avro[:5], protobuf[:-1], protobuf[:5] + b"\2\x12"]
    for record in reader.all(*broken):
        assert "does not match schema" in record.reason
    header = (("__value_schema_id", b"7"),)
    assert "does not hold a schema id" in reader.one(Message(b"\2", None, header)).reason


def test_random_bodies_never_raise(registry, reader, proto):
    heads = [as_avro(registry, SALE, A_SALE).value[:5], b"\0", b"\1", b""]
    heads.append(as_protobuf(registry, proto("Sale")).value)
    rng = random.Random(0)
    bodies = [head + rng.randbytes(rng.randrange(24)) for head in heads for _ in range(200)]
    assert set(map(type, reader.all(*bodies))) == {dict, Unreadable}


def test_size_and_depth_limits_hold_in_every_format(registry, reader, proto):
    text = "t" * 1000
    shallow = as_avro(registry, CHAIN, {"text": text, "next": {"text": "u", "next": None}})
    assert reader.one(shallow) == {"text": text, "next.text": "u", "next.next": None}
    chain = link = proto("Chain")
    for _ in range(40):
        link = link.next
        link.SetInParent()
    deep = [shallow.value[:5] + b"\0\2" * levels + b"\0\0" for levels in (40, 400_000)]
    deep += [as_protobuf(registry, chain), b"\0\0\0\0\1" + b'{"a":' * 40 + b"1" + b"}" * 40]
    for record in reader.all(*deep):
        assert "nested over the limit" in record.reason
    large = [
        as_avro(registry, CHAIN, {"text": "t" * 2**20, "next": None}),
        as_protobuf(registry, proto("Sale", tags=["t" * 2**20])),
    ]
    for record in reader.all(*large):
        assert "over the limit of 1,048,576 bytes" in record.reason

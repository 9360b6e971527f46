"""Connect's time types, Avro's later logical types, and the changes to a table."""

import io
import json
from uuid import UUID

import fastavro
import pytest
from support.payloads import Message, Reader, as_avro, avro_record, encoded
from support.registry import StandInRegistry

from streamnb.engine.errors import RunError
from streamnb.records.decoding import DELETED

DAY, MS = "2024-03-31T00:00:00+00:00", 1711843200000
TIMES = {
    "io.debezium.time.Date": (19813, DAY),
    "org.apache.kafka.connect.data.Date": (19813, DAY),
    "io.debezium.time.Timestamp": (1500, "1970-01-01T00:00:01.500000+00:00"),
    "org.apache.kafka.connect.data.Timestamp": (MS, DAY),
    "io.debezium.time.MicroTimestamp": (MS * 10**3, DAY),
    "io.debezium.time.NanoTimestamp": (MS * 10**6, DAY),
    "io.debezium.time.Year": (2024, "2024-01-01"),
    "io.debezium.time.MicroTime": (3600 * 10**6, "01:00:00+00:00"),
}


@pytest.fixture(scope="module")
def registry():
    with StandInRegistry() as registry:
        yield registry


def framed(registry, schema, body, kind="AVRO"):
    entry = registry.register(kind, {"schema": json.dumps(schema), "schemaType": kind})
    return b"\0" + entry["id"].to_bytes(4) + body


def in_avro(schema, value):
    fastavro.schemaless_writer(stream := io.BytesIO(), schema, value)
    return stream.getvalue()


@pytest.mark.parametrize("name", TIMES)
def test_a_named_time_is_a_time_where_one_is_read_and_else_a_number(name, registry):
    count, text = TIMES[name]
    row = {"t": count, "born": count}
    fields = [{"field": field, "type": "int64", "name": name} for field in row]
    in_union = ["null", {"type": "long", "connect.name": name}]
    avro = avro_record("Row", t=in_union, born=in_union)
    one_of = {"oneOf": [{"type": "null"}, {"title": name}]}
    titled = {"properties": {"t": one_of, "born": one_of}}
    assert (
        Reader(time="t", schema_registry=registry.url).all(
            {"schema": {"type": "struct", "fields": fields}, "payload": row},
            framed(registry, avro, in_avro(avro, row)),
            framed(registry, titled, encoded(row), "JSON"),
        )
        == [{"t": text, "born": count}] * 3
    )


def test_avros_later_logical_types(registry):
    schema = avro_record(
        "Later",
        at={"type": "long", "logicalType": "timestamp-nanos"},
        local={"type": "long", "logicalType": "local-timestamp-nanos"},
        price={"type": "bytes", "logicalType": "big-decimal"},
        broken={"type": "bytes", "logicalType": "big-decimal"},
        id={"type": "fixed", "name": "Id", "size": 16, "logicalType": "uuid"},
        again="Id",
    )
    price = in_avro("bytes", (-1999).to_bytes(2, signed=True)) + in_avro("int", 2)
    parts = [("long", MS * 10**6 + 1999), ("long", MS * 10**6), ("bytes", price), ("bytes", b"")]
    body = b"".join(in_avro(*part) for part in parts) + UUID(int=7).bytes * 2
    assert Reader(schema_registry=registry.url).one(framed(registry, schema, body)) == {
        "at": "2024-03-31T00:00:00.000001+00:00",
        "local": "2024-03-31T00:00:00",
        "price": -19.99,
        "broken": "",
        "id": str(UUID(int=7)),
        "again": str(UUID(int=7)),
    }


ROW, KEY = {"customer": 7, "tier": "gold"}, encoded({"customer": 7})


def change(op, **sides):
    return {"before": None, "after": None, "op": op, "source": {"ts_ms": MS}, "ts_ms": 1} | sides


@pytest.mark.parametrize(
    ("value", "key", "expected"),
    [
        (ROW, b"7", ROW | {"@key": "7"}),
        (ROW, KEY, ROW | {"@key": 7}),
        (ROW, None, ROW),
        (ROW, b"\xff", ROW),
        (change("r", after=ROW), None, ROW),
        (change("c", after=ROW | {"t": 5}), None, ROW | {"t": 5}),
        (change("u", after=ROW), KEY, ROW | {"t": DAY, "@key": 7}),
        (change("d", before=ROW | {"t": 5}), None, ROW | {"t": DAY, DELETED: True}),
        (change("d"), KEY, {"customer": 7, "t": DAY, "@key": 7, DELETED: True}),
        (change("m"), KEY, None),
        (ROW | {"__deleted": "true"}, None, ROW | {DELETED: True}),
        (ROW | {"__deleted": "false"}, None, ROW),
        (None, b"007", {"@key": "007", DELETED: True}),
        (None, KEY, {"customer": 7, "@key": 7, DELETED: True}),
        (
            None,
            encoded({"schema": None, "payload": {"b": 2, "a": 1}}),
            {"a": 1, "b": 2, "@key": '{"a":1,"b":2}', DELETED: True},
        ),
        (None, None, None),
    ],
)
def test_a_table_takes_every_change(value, key, expected):
    message = Message(encoded(value), key)
    assert Reader(role="table", time="t").all(ROW, message, ROW) == [ROW, expected, ROW]


def test_a_tombstone_with_an_avro_key(registry):
    key = as_avro(registry, avro_record("Key", customer="int"), {"customer": 7}, field="key")
    record = Reader(role="table", schema_registry=registry.url).one(Message(None, key.value))
    assert record == {"customer": 7, "@key": 7, DELETED: True}


def test_a_delete_that_names_no_row_is_a_dead_letter():
    records = Reader(role="table").all(Message(None, b"\xff"), change("t"))
    assert ["binary" in records[0].reason, "truncated" in records[1].reason] == [True, True]


def test_decimals_without_their_schema_stop_the_run_unless_they_are_declared():
    rows = [{"town": "Oslo", "amount": text} for text in ("B88=", "AQID", "ZA==", "/w==")]
    changes = [change("c", after=row) for row in rows]
    with pytest.raises(RunError, match=r"'amount'.*decimal\.handling\.mode"):
        Reader().all(*changes)
    for reader in (Reader(features={"amount": "categorical"}), Reader(ignore=("amount",))):
        assert reader.all(*changes) == rows

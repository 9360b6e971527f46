"""Connect, Debezium and CloudEvents envelopes, and ids from keys."""

import base64

import pytest
from support.commands import parsed, run, write_lines
from support.payloads import Message, Reader, encoded

ROW = {"amount": 19.99, "label": "a"}
DECIMAL = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
VARIABLE = {"type": "struct", "name": "io.debezium.data.VariableScaleDecimal"}
TYPED_ROW = {"amount": "B88=", "label": "a"}


def struct(**fields):
    return {"type": "struct", "fields": [kind | {"field": name} for name, kind in fields.items()]}


def connect(payload, schema=None):
    return {"schema": schema, "payload": payload}


def change(op, after=None, before=None):
    return {"before": before, "after": after, "source": {"connector": "mysql"}, "op": op}


def cloud(**fields):
    return {"specversion": "1.0", "type": "sale", "source": "/shop", "id": "e1"} | fields


CHANGE_SCHEMA = struct(after=struct(amount=DECIMAL))
WRAPPED = {
    "connect": connect(TYPED_ROW, struct(amount=DECIMAL)),
    "connect without a schema": connect(ROW),
    "connect round JSON text": connect(encoded(ROW).decode()),
    "variable scale": connect(
        ROW | {"amount": {"scale": 2, "value": "B88="}}, struct(amount=VARIABLE)
    ),
    "create": change("c", ROW),
    "snapshot": change("r", ROW),
    "mongodb": {"op": "c", "before": None, "after": encoded(ROW).decode()},
    "change in connect": connect(change("c", TYPED_ROW), CHANGE_SCHEMA),
    "cloud": cloud(data=ROW),
    "cloud with text": cloud(data=encoded(ROW).decode()),
    "cloud with base64": cloud(data_base64=base64.b64encode(encoded(ROW)).decode()),
    "cloud in connect": connect(cloud(data=ROW)),
    "change in cloud": cloud(data=change("c", ROW)),
    "debezium's cloud": cloud(
        iodebeziumop="c", data=connect({"before": None, "after": TYPED_ROW}, CHANGE_SCHEMA)
    ),
    "binary cloud": Message(encoded(ROW), None, (("ce_specversion", b"1.0"), ("ce_id", b"e1"))),
}


@pytest.mark.parametrize("case", WRAPPED)
@pytest.mark.parametrize("neighbours", [[], [{"x": 1}], [{"x": {"y": 1}}], [None]])
def test_an_envelope_gives_its_record_whatever_else_is_in_the_batch(case, neighbours):
    assert Reader().all(*neighbours, WRAPPED[case])[-1] == ROW


def test_a_file_is_unwrapped_too():
    write_lines("events.jsonl", [cloud(data=encoded(ROW | {"id": 7}).decode())])
    result = run("run", "events.jsonl", "--id", "id", "--output", "-")
    assert [p["id"] for p in parsed(result.stdout)] == ["7"]


def test_decimals_are_decoded_inside_arrays_and_maps():
    schema = struct(a={"type": "array", "items": DECIMAL}, m={"type": "map", "values": DECIMAL})
    record = Reader().one(connect({"a": ["B88=", "/w=="], "m": {"k": "ZA=="}}, schema))
    assert record == {"a": [19.99, -0.01], "m.k": 1}


@pytest.mark.parametrize(
    "value",
    [
        None,
        connect(None),
        change("d", before=ROW),
        {"op": "d", "before": None, "after": None},
        {"op": "t", "source": {"connector": "postgresql"}},
        cloud(iodebeziumop="d", data={"before": ROW, "after": None}),
    ],
)
def test_what_has_no_row_is_skipped(value):
    assert Reader().one(value) is None


@pytest.mark.parametrize(
    "record",
    [
        {"op": "add", "before": None, "after": None},
        {"op": "d", "before": 3, "after": 5},
        {"op": "c", "before": "red", "after": "blue", "source": "web"},
        {"schema": "public", "payload": "hello"},
        {"type": "sale", "source": "web", "data": 1},
    ],
)
def test_a_plain_record_with_an_envelopes_names_is_left_alone(record):
    assert Reader().one(record) == record
    assert Reader().all(None, record)[1] == record


def test_an_update_needs_an_id():
    assert "--id" in Reader().one(change("u", ROW, ROW)).reason
    assert Reader(id="id").one(change("u", ROW, {"amount": 1})) == ROW


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (cloud(), "no data"),
        (cloud(data_base64="%%"), "not base64"),
        (cloud(data="words"), "is a string"),
        (cloud(data='{"a":' * 40 + "1" + "}" * 40), "nested"),
        (change("c"), "no row"),
        (connect({"amount": "%%"}, struct(amount=DECIMAL)), "not base64"),
        (connect({"amount": 3}, struct(amount=VARIABLE)), "'amount' does not match"),
        (connect({"n": {"scale": -(10**9), "value": "AQ=="}}, struct(n=VARIABLE)), "too large"),
    ],
)
def test_a_broken_envelope_is_unreadable(value, reason):
    assert reason in Reader().one(value).reason


def test_plain_json_touches_neither_keys_nor_headers():
    asked = []
    for values in ([b'{"x": 1}'], [b'{"x": 1}', None, b'{"x": {"y": 1}}']):
        assert Reader().decoder.decode_all(values, asked.append, asked.append)[0] == {"x": 1}
    assert asked == []


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (b"007", "007"),
        (b"1.0", "1.0"),
        (b"null", "null"),
        (" é ".encode(), " é "),
        (b"{6F96-19FF}", "{6F96-19FF}"),
        (b'"007"', "007"),
        (b'{"id": 9007199254740993}', 9007199254740993),
        ({"b": 2, "a": "x"}, '{"a":"x","b":2}'),
        (connect("007", {"type": "string"}), "007"),
        (connect({"id": "ZA=="}, struct(id=DECIMAL)), 1),
        (b'\0\0\0\0\1{"id": "007"}', "007"),
        (None, None),
    ],
)
def test_the_key_gives_the_id(key, expected):
    record = Reader(id="@key").one(Message(encoded(ROW), encoded(key)))
    assert record.pop("@key", None) == expected
    assert record == ROW


@pytest.mark.parametrize("key", [b"\xff\xfe", (7).to_bytes(8), b"k" * (2**20 + 1)], ids=len)
def test_a_binary_or_huge_key_is_unreadable_only_when_it_is_the_id(key):
    assert "the key cannot be the id" in Reader(id="@key").one(Message(b"{}", key)).reason
    assert Reader().one(Message(b"{}", key)) == {}

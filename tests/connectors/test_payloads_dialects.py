"""Debezium's and MongoDB's own spellings of a value."""

import pytest
from support.commands import inspect, run, write_lines
from support.payloads import Reader, encoded

UNAVAILABLE = "__debezium_unavailable_value"


def mongo(row):
    return {"op": "c", "before": None, "after": encoded(row).decode()}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"$date": 86_400_500}, "1970-01-02T00:00:00.500000+00:00"),
        ({"$date": {"$numberLong": "-86400000"}}, "1969-12-31T00:00:00+00:00"),
        ({"$date": "2024-03-31T14:05:00Z"}, "2024-03-31T14:05:00Z"),
        ({"$date": 2**62}, f"out of range: {2**62}"),
        ({"$timestamp": {"t": 60, "i": 1}}, "1970-01-01T00:01:00+00:00"),
        ({"$numberLong": "9007199254740993"}, 9007199254740993),
        ({"$numberInt": "7"}, 7),
        ({"$numberDouble": "0.5"}, 0.5),
        ({"$numberDecimal": "12.340"}, 12.34),
        ({"$numberDecimal": "1E+999999"}, float("inf")),
        ([{"$oid": "65f1"}], ["65f1"]),
        (UNAVAILABLE, None),
        ("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==", None),
        ([UNAVAILABLE], None),
        ({UNAVAILABLE: UNAVAILABLE}, None),
    ],
)
def test_a_spelling_gives_the_value_that_it_means(written, meant):
    assert Reader().one({"x": written}) == {"x": meant}
    assert Reader().one(mongo({"a": {"x": written}})) == {"a.x": meant}


@pytest.mark.parametrize(("yes", "no"), [("true", "false"), (True, False)])
def test_a_rewritten_delete_is_skipped(yes, no):
    rows = [{"x": 1, "__deleted": yes}, {"x": 2, "__deleted": no}]
    assert Reader().all(*rows) == Reader(ignore=("__deleted",)).all(*rows) == [None, {"x": 2}]
    assert Reader(label="__deleted").all(*rows) == rows


@pytest.mark.parametrize(
    "use",
    [
        {"features": {"at.$date": "gaussian"}},
        {"time": "at.$date"},
        {"ignore": ("*.$date",)},
        {"select": ("at.*", "n")},
    ],
)
def test_a_field_that_is_used_as_written_stays_so(use):
    row = {"at": {"$date": 5}, "n": {"$numberLong": "5"}}
    assert Reader(**use).one(mongo(row)) == {"at.$date": 5, "n": 5}


def test_what_a_model_has_learned_never_changes_in_silence(caplog):
    reader = Reader(features={"__deleted": "categorical", "note": "categorical"})
    row = {"__deleted": "true", "note": UNAVAILABLE}
    assert reader.all(row, row) == [{"__deleted": "true", "note": None}] * 2
    assert [record.args[0] for record in caplog.records] == ["'__deleted'", "'note'"]


def test_a_file_of_changes_is_learned_as_it_is_meant():
    row = {"at": {"$date": 86_400_000}, "n": {"$numberLong": "5"}, "label": "a"}
    rows = [mongo(row), {"note": UNAVAILABLE, "__deleted": "false", "label": "a"}]
    write_lines("in.jsonl", [*rows, {"__deleted": "true", "label": "b"}])
    run("run", "in.jsonl", "--time", "at", "--state", "s.db")
    model = inspect("s.db")
    assert model["classes"] == {"a": 2}
    assert {name: about["kind"] for name, about in model["features"].items()} == {"n": "gaussian"}

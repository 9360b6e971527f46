"""Entities, ids, lists and copied columns mean the same in every format."""

import csv
from decimal import Decimal

import narwhals as nw
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import read_lines, write_lines
from support.files import learn

from streamnb import Engine, EventError
from streamnb.records.spelling import key_text


def predictions_each_way(records, **settings):
    with open("in.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(records[0]), *(r.values() for r in records)])
    pd.DataFrame(records).to_parquet("in.parquet")
    for source in (write_lines("in.jsonl", records), "in.csv", "in.parquet"):
        learn(source, state=None, output=f"{source}.jsonl", **settings)
        yield read_lines(f"{source}.jsonl")
    with Engine(**settings) as engine:
        yield list(filter(None, engine.process_many(records)))


SPELLINGS = {"ann": ["ann ", "\u00a0ann\t"], "17850": ["17850.0", " 17850.00"], "true": ["True"]}
SPELLINGS |= {name: [] for name in ("007", "7", "1.10", "1.1", "9" * 25, "9" * 24 + "8", "é")}


@pytest.mark.parametrize("flag", ["entity", "per"])
def test_an_entity_or_key_has_one_spelling(flag):
    pairs = [(name, each) for name, others in SPELLINGS.items() for each in (name, *others)] * 3

    def scores(side):
        records = [
            {"t": t, "who": pair[side], "x": t % 3, "label": "ab"[len(pair[0]) % 2]}
            for t, pair in enumerate(pairs)
        ]
        for made in predictions_each_way(records, time="t", pass_="who", **{flag: "who"}):
            assert [p["who"] for p in made] == [name for name, _ in pairs]
            yield [p["probabilities"] for p in made]

    expected = next(scores(0))
    assert list(scores(1)) == [expected] * 4


def test_a_label_finds_its_id_however_each_is_spelled():
    with Engine(id="id") as engine:
        engine.process_many([{"id": id_, "x": 1} for id_ in ("17850.0", "ann ", "007", 5.0)])
        engine.process_many([{"id": id_, "label": "a"} for id_ in (17850, "ann", 7, " 5")])
        assert engine.predict({"x": 1})["model_version"] == 3


def test_compiled_code_spells_a_key_as_python_does():
    parts = [*"01.-a \t\u3000é", ".0", "True", "FALSE", "9" * 17]
    with Engine(id="id") as engine:

        @given(st.lists(st.sampled_from(parts), max_size=5).map("".join))
        def check(text):
            assert (engine.predict({"id": text, "x": 1})["id"] or "") == key_text(text)

        check()


def test_a_record_of_entities_alone_is_scored():
    records = [
        {"id": i, "time": i, "student": i % 3, "item": i % 5, "label": i % 2} for i in range(20)
    ]
    for made in predictions_each_way(records, id="id", time="time", entity=["student", "item"]):
        assert len(made) == 20


def test_a_key_or_a_blank_entity_leaves_a_label_bare():
    with Engine(id="id", time="t", per="shop", entity="who") as engine:
        assert engine.process({"id": 1, "t": 1, "shop": "a", "who": " ", "label": "a"}) is None


ORDERS = [
    {"total": 9, "items": [{"sku": "a"}] * n, "tags": ["gift"] * (n % 2), "label": "ab"[n > 1]}
    for n in (0, 1, 2, 3, 1, 4)
]


def test_a_webhooks_lists_are_learned_by_their_length():
    counted = [
        {"total": 9, "items.count": len(o["items"]), "tags.count": len(o["tags"])}
        | {"label": o["label"]}
        for o in ORDERS
    ]
    with Engine() as engine:
        expected = [p["probabilities"] for p in engine.process_many(counted)]
    pl.DataFrame(ORDERS).write_parquet("in.parquet")
    for source in (write_lines("in.jsonl", ORDERS), "in.parquet"):
        learn(source, state=None, output="out.jsonl", pass_="items")
        made = read_lines("out.jsonl")
        assert [p["probabilities"] for p in made] == expected
        assert [p["items"] for p in made] == [order["items"] for order in ORDERS]


def test_a_flat_records_list_of_words_still_asks_for_its_kind():
    with Engine() as engine, pytest.raises(EventError, match="multinomial"):
        engine.process({"words": ["a", "b"], "label": "a"})


BIG = 2**63 - 1
COPIED = {
    "decimal": pl.Series([Decimal("2.00"), None, Decimal("123456789012345678.25"), Decimal(1)]),
    "uint64": pl.Series([1, None, 2**64 - 1, 2], dtype=pl.UInt64),
    "int64": pl.Series([1, None, BIG, 2]),
    "int128": pl.Series([1, None, 2**100, 2], dtype=pl.Int128),
}


@pytest.mark.parametrize("library", ["polars", "pyarrow", "pandas"])
@pytest.mark.parametrize("kind", COPIED)
def test_a_copied_column_keeps_every_digit(kind, library):
    values = COPIED[kind].to_list()
    frame = pl.DataFrame({"id": [1, 2, 3, 3], "n": COPIED[kind], "x": [1, 2, 3, None]})
    frame = frame.with_columns(label=pl.Series([None, None, None, "a"]))
    if library != "polars":
        frame = frame.cast({"n": pl.Decimal(38, 0)}) if kind == "int128" else frame
        frame = frame.to_arrow()
    if library == "pandas":
        frame = frame.to_pandas(types_mapper=pd.ArrowDtype)
        values[2] = float(values[2]) if kind == "decimal" else values[2]
    with Engine(id="id", pass_="n", ignore="n") as engine:
        made = nw.from_native(engine.process_many(frame))["n"]
    assert made.is_null().to_list() == [False, True, False, True]
    assert made.drop_nulls().to_list() == [values[0], values[2]]


@pytest.mark.parametrize("library", [pl.DataFrame, pa.table])
def test_no_mixture_of_values_fails_after_learning(library):
    made = {"a": [1, 2.5], "b": [1, "x"], "c": [[1], [2.5, None]], "d": [1, 2**64], "e": [1, True]}

    def transform(record):
        return record | {name: values[record["x"] % 2] for name, values in made.items()}

    frame = library({"x": [0, 1, 2, 3], "k": list("pqpq"), "label": list("abab")})
    with Engine(transform=transform, pass_=list(made), ignore=list(made), explain=2) as engine:
        found = nw.from_native(engine.process_many(frame)).head(2)
    assert found.select(list(made)).to_dict(as_series=False) == made | {
        "b": ["1", "x"],
        "d": ["1", str(2**64)],
        "e": ["1", "true"],
    }


def test_a_weight_that_is_declared_is_a_feature_too():
    with Engine(weight="amount", features={"amount": "histogram"}) as engine:
        engine.process_many([{"amount": 1, "label": "a"}, {"amount": 99, "label": "b"}] * 20)
        assert engine.predict({})["probabilities"]["b"] == pytest.approx(0.99, abs=0.001)
        assert engine.predict({"amount": 1})["prediction"] == "a"


def test_a_declared_list_is_read_as_words():
    with Engine(features={"tags": "bernoulli"}) as engine:
        engine.process_many(ORDERS)
        assert set(engine.model._kinds()) == {"total", "items.count", "tags"}

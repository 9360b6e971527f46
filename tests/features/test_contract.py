"""What every registered operator must do. To enrol one, give it a line in `CASES`."""

import signal
import sys

import pytest
from support import context, crashing, largest
from support.commands import read_lines, write_lines
from support.context import START

from streamnb import Engine
from streamnb.features.registry import OPERATORS

# Importing it registered it, which only this module's tests may see.
LARGEST = OPERATORS.pop("largest")
COMMON = {"id": "id", "time": "time", "entity": "customer", "label_delay": "2h", "memory": "1h,1d"}
# The settings that ask for each, and how its features' names begin.
CASES = {
    "table": ({"table": "customer=table.jsonl"}, "customer.tier"),
    "history": ({}, "customer.count_"),
    "calendar": ({}, "time."),
    "activity": ({"activity": "login=logins.jsonl"}, "customer.login_"),
    "distinct": ({"distinct": "customer:card"}, "customer.distinct_"),
    "largest": ({}, "customer.largest"),
}
RECORDS, TABLE, LOGINS = context.made_up(1, 200)
LAST = {"time": RECORDS[-1]["time"], "amount": 5, "card": "u"}
QUERIES = [LAST | {"customer": f"c{number}"} for number in range(6)]


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(OPERATORS, "largest", LARGEST)
    write_lines("table.jsonl", TABLE)
    write_lines("logins.jsonl", LOGINS)


@pytest.fixture(params=CASES)
def kind(request):
    return request.param


def opened(kind, **more):
    return Engine(**COMMON | CASES[kind][0] | more)


def given(engine, kind, queries=QUERIES):
    found = [engine.predict(query, features=True)["features"] for query in queries]
    return [{n: v for n, v in each.items() if n.startswith(CASES[kind][1])} for each in found]


def operator_of(engine, kind):
    return engine._session.pipeline.features.operators[kind]


def test_every_operator_is_enrolled():
    assert CASES.keys() == OPERATORS.keys()


def test_enriching_changes_nothing(kind):
    with opened(kind, pass_="*") as plain, opened(kind, pass_="*") as asked:
        for record in RECORDS:
            asked.predict(record | {"time": record["time"] + 9e6, "card": "other"})
            assert asked.process(record) == plain.process(record)
        assert any(given(plain, kind))
        assert operator_of(asked, kind).export() == operator_of(plain, kind).export()


def test_a_restart_changes_nothing(kind):
    with opened(kind, pass_="*") as unbroken:
        expected = unbroken.process_many(RECORDS)
    for first in range(0, len(RECORDS), 70):
        with opened(kind, pass_="*", state="s.db") as engine:
            assert engine.process_many(RECORDS[first : first + 70]) == expected[first : first + 70]


def test_what_has_no_more_use_is_dropped(kind):
    with opened(kind) as engine:
        engine.process_many(RECORDS)
        if kind == "table":
            engine.update_table("customer", [query | {"@deleted": True} for query in QUERIES])
        if store := operator_of(engine, kind).store:
            assert store.size >= 6
            engine.process({"time": START + 400 * 86400, "amount": 1})
            assert store.size == 0


def test_an_erased_entity_is_as_a_stranger(kind):
    with opened(kind, state="s.db") as engine:
        engine.process_many(RECORDS)
        before = given(engine, kind)
        engine.erase("customer", "c0")
        stranger = given(engine, kind, [LAST | {"customer": "nobody"}])
        assert given(engine, kind) == stranger + before[1:]
        if store := operator_of(engine, kind).store:
            assert not [key for key, _, _ in store.expire(float("inf")) if b"c0" in key]


def test_a_scorer_gives_what_the_learner_would(kind):
    for part in RECORDS[:100], RECORDS[100:]:
        with opened(kind, state="s.db", publish="published.db") as learner:
            learner.process_many(part)
            expected = given(learner, kind)
        with Engine(state="published.db", read_only=True) as scorer:
            assert given(scorer, kind) == expected


def test_all_of_them_and_their_examples_survive_a_kill(start):
    records, table, logins = context.made_up(2, 20_000, 200)
    for name, rows in {"in": records, "table": table, "logins": logins}.items():
        write_lines(f"{name}.jsonl", rows)
    settings = COMMON | {name: v for case, _ in CASES.values() for name, v in case.items()}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    script = f"import runpy; runpy.run_path({largest.__file__!r}); "
    script += f"runpy.run_path({crashing.__file__!r}, run_name='__main__')"
    for step in "after the commit", "after delivery":
        arguments = "run", "in.jsonl", "--state=s.db", "--examples=out.jsonl", *flags
        assert (
            start(*arguments, command=[sys.executable, "-c", script, step]).wait()
            == -signal.SIGKILL
        )
    for state, examples in ("s.db", "out.jsonl"), ("other.db", "unbroken.jsonl"):
        with Engine(**settings, state=state) as engine:
            engine.run("in.jsonl", examples=examples)
    found, expected = (
        [
            {name: value for name, value in row.items() if value is not None}
            for row in read_lines(path)
        ]
        for path in ("out.jsonl", "unbroken.jsonl")
    )
    assert found == expected
    assert found[-1]["customer.largest"] > 80

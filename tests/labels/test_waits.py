"""When a wait ends, and what a label's own time means."""

import random

import pytest
from support.commands import inspect, parsed, read_lines, run, write_lines
from support.timed import START

from streamnb import Engine, EventError
from streamnb.runtime import entities

HOUR, DAY = 3600, 86400
JOIN = {"id": "id", "time": "t"}


def version_at(engine, t):
    return engine.process({"t": START + t, "x": 0})["model_version"]


def classes_of(engine, who):
    found = entities.recall(engine._session.pipeline, "who", [who])["classes"]
    return {label: round(counts[-1], 1) for label, counts in found.items() if counts[-1] > 0.05}


def test_history_takes_a_label_at_once_and_the_model_when_it_is_due():
    with Engine(**JOIN, label_due="due", entity="who") as engine:
        engine.process({"id": 1, "t": START, "who": "a", "x": 1, "due": START + 20 * DAY})
        engine.process({"id": 1, "t": START + 10 * DAY, "label": "gone"})  # after the usual wait
        assert classes_of(engine, "a") == {"gone": 1}
        assert [version_at(engine, day * DAY) for day in (20, 21)] == [0, 1]
        assert "due" not in engine.model._kinds()


def test_the_default_comes_at_each_records_own_due_time():
    with Engine(**JOIN, label_due="due", default_label="ok") as engine:
        for id_, due in enumerate([START + HOUR, START + 30 * DAY, None]):
            engine.process({"id": id_, "t": START, "x": 1, "due": due})
        assert [version_at(engine, t) for t in (HOUR, HOUR + 1, 7 * DAY + 1, 30 * DAY + 1)] == [
            0,
            1,
            2,
            3,
        ]


def test_a_records_own_label_without_a_time_is_known_when_it_is_due():
    with Engine(**JOIN, label_due="due", entity="who") as engine:
        engine.process({"id": 1, "t": START, "who": "a", "label": "gone", "due": START + DAY})
        assert (version_at(engine, DAY), classes_of(engine, "a")) == (0, {})
        assert (version_at(engine, DAY + 1), classes_of(engine, "a")) == (1, {"gone": 1})


def test_a_withdrawal_ends_the_wait_and_teaches_nothing():
    settings = JOIN | {"withdraw_label": "void", "default_label": "ok", "label_time": "known"}
    with Engine(state="s.db", entity="who", **settings) as engine:
        record = {"t": START, "who": "a", "x": 1}
        engine.process({"id": "first", "t": START, "label": "void"})
        engine.process_many([record | {"id": name} for name in ("first", "later", "silent")])
        engine.process(record | {"id": "own", "label": "void", "known": START + 5})
        engine.process({"id": "later", "t": START + 9, "label": "void"})
        assert version_at(engine, 8 * DAY) == 1
        assert (engine.model.classes, classes_of(engine, "a")) == (("ok",), {"ok": 1})
    assert inspect("s.db")["counts"]["withdrawn"] == 3


@pytest.mark.parametrize(("relabel", "learned"), [(False, "ok"), (True, "bad")])
def test_a_real_label_after_the_default_corrects_history(relabel, learned):
    settings = JOIN | {"default_label": "ok", "label_wait": "1d", "relabel": relabel}
    with Engine(state="s.db", entity="who", **settings) as engine:
        engine.process({"id": 1, "t": START, "who": "a", "x": 1})
        version_at(engine, DAY + 1)
        assert classes_of(engine, "a") == {"ok": 1}
        engine.process_many([{"id": 1, "t": START + DAY + 9, "label": "bad"}] * 2)
        assert (classes_of(engine, "a"), engine.model.classes) == ({"bad": 1}, (learned,))
    facts = inspect("s.db")
    assert (facts["labels"]["after_default"], facts["counts"]["repeated"]) == (1, 1)


def hourly(size):
    rng = random.Random(0)
    return [
        {"id": i, "t": START + HOUR * i, "x": i % 5, "label": "ab"[rng.random() < 0.2]}
        for i in range(size)
    ]


def run_apart(records, labels, **settings):
    write_lines("in.jsonl", [{name: r[name] for name in ("id", "t", "x")} for r in records])
    with Engine(**JOIN, **settings) as engine:
        counts = engine.run(
            "in.jsonl", labels=write_lines("labels.jsonl", labels), output="out.jsonl"
        )["counts"]
    return counts, engine.model._describe()["classes"], read_lines("out.jsonl")


@pytest.mark.parametrize("default", [None, "a"])
def test_labels_without_times_all_join_in_any_order(default):
    records = hourly(2400)
    labels = [{"id": r["id"], "label": r["label"]} for r in records if r["label"] != default]
    random.Random(0).shuffle(labels)
    _, classes, _ = run_apart(records, labels, default_label=default)
    assert classes == {y: sum(r["label"] == y for r in records) for y in "ab"}


def test_their_delay_runs_from_the_records_time():
    records = hourly(400)
    labels = [{"id": r["id"], "label": r["label"]} for r in reversed(records)]
    _, _, made = run_apart(records, labels, label_delay="7d")
    assert [p["model_version"] for p in made] == [max(0, i - 168) for i in range(400)]


def test_labels_with_times_need_not_be_sorted():
    rng, records = random.Random(1), hourly(400)
    labels = [
        {"id": r["id"], "label": r["label"], "t": r["t"] + rng.uniform(1, 6 * DAY)} for r in records
    ]
    in_order = run_apart(records, sorted(labels, key=lambda label: label["t"]))[1:]
    assert run_apart(records, labels)[1:] == in_order


@pytest.mark.parametrize("known", [0, "0001-01-01", START - DAY, None])
@pytest.mark.parametrize(("settings", "hours"), [({}, 168), ({"label_delay": "1d"}, 24)])
def test_a_label_time_before_its_record_or_none_is_never_used_early(known, settings, hours):
    records = [r | {"known": known} for r in hourly(200)]
    with Engine(**JOIN, label_time="known", **settings) as engine:
        engine.run(write_lines("in.jsonl", records), output="out.jsonl")
    expected = [max(0, i - hours) for i in range(200)]
    assert [p["model_version"] for p in read_lines("out.jsonl")] == expected
    assert engine.model._events == 200
    if known is not None:
        labels = [{name: r[name] for name in ("id", "label", "known")} for r in records]
        counts, _, made = run_apart(
            records, labels, label_time="known", label_wait="30d", label_delay=f"{hours}h"
        )
        assert ([p["model_version"] for p in made], counts["learned"]) == (expected, 200)


@pytest.mark.parametrize("isolate", [False, True])
def test_an_id_belongs_to_its_key(isolate):
    with Engine(state="s.db", id="id", per="tenant", isolate=isolate) as engine:
        engine.process_many(
            [{"id": 1, "tenant": name, "x": name} for name in "pq"]
            + [{"id": 2, "tenant": "q", "x": "q"}]
        )
        with pytest.raises(EventError, match="several keys have the id '1': give 'tenant' too"):
            engine.process({"id": 1, "label": "a"})
        engine.process({"id": 1, "tenant": "q", "label": "b"})
        engine.process({"id": 1, "tenant": "r", "label": "c"})
        engine.process({"id": 1, "tenant": "p", "label": "a"})
        engine.process({"id": 2, "label": "b"})
        engine.process({"id": 1, "tenant": "r", "x": "r"})
    for key, classes in {"p": {"a": 1}, "q": {"b": 2}, "r": {"c": 1}}.items():
        assert (
            parsed(run("inspect", "s.db", "--json", "--key", key).stdout.replace("\n", ""))[0][
                "classes"
            ]
            == classes
        )

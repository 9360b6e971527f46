from collections import Counter
from pathlib import Path

import pytest
from support.commands import inspect, parsed, run, write_lines
from support.payments import SETTINGS, payments, unlabelled

from streamnb import Engine, EventError
from streamnb.decision import review
from streamnb.runtime import entities, reviewing

RECORDS = payments(20_000)
PLAIN = SETTINGS | {"ignore": ["who", "amount"]}


def decided(**settings):
    with Engine(**PLAIN | settings) as engine:
        return engine.process_many(RECORDS)


def test_the_strictest_level_that_is_reached_decides_in_any_order():
    made = decided(decide=["block=0.4", "watch=0.1", "review=0.2"])
    assert made[0]["decision"] is None
    for p in made[1:]:
        reached = [
            name
            for name, at in [("block", 0.4), ("review", 0.2), ("watch", 0.1)]
            if p["score"] >= at
        ]
        assert p["decision"] == next(iter(reached), None)
    assert len({p["decision"] for p in made}) == 4


@pytest.mark.parametrize("block", ["0.5", "0.5%"])
def test_a_share_is_of_the_records_that_get_that_decision(block):
    made = decided(decide=[f"block={block}", "review=5%"])
    for start in range(5000, 20_000, 5000):
        counts = Counter(p["decision"] for p in made[start : start + 5000])
        assert 225 <= counts["review"] <= 275
        assert counts["block"]


def test_a_stake_ranks_by_expected_loss():
    def caught(made):
        pairs = zip(RECORDS, made, strict=True)
        return sum(r["amount"] for r, p in pairs if p["decision"] and r["label"] == "bad")

    assert caught(decided(decide="review=2%", stake="amount")) > 3 * caught(
        decided(decide="review=2%")
    )
    for record, p in zip(RECORDS[1:], decided(decide="block=50", stake="amount")[1:], strict=True):
        assert (p["decision"] == "block") == (p["score"] * record["amount"] >= 50)


def test_a_stake_that_is_no_number_is_refused_and_a_missing_one_is_the_usual():
    with Engine(**PLAIN, decide="block=5", stake="amount") as engine:
        engine.process_many(RECORDS[:500])
        with pytest.raises(EventError, match="'amount' is 'much': expected a number"):
            engine.process({"z": 1, "amount": "much", "label": "bad"})
        assert engine.model._events == 500
        assert [engine.predict({"z": z})["decision"] for z in (-3, 3)] == [None, "block"]


def test_scorers_decide_as_the_state_says_or_as_they_are_told():
    with Engine(state="s.db", **PLAIN, decide=["review=0.2", "block=0.99"]) as engine:
        engine.process_many(RECORDS[:500])
    path = write_lines("in.jsonl", [{"z": -3}, {"z": 2}])
    for flags, name in [((), "review"), (("--decide", "call=0.15"), "call")]:
        made = parsed(run("predict", "s.db", path, "--output", "-", *flags).stdout)
        assert [p["decision"] for p in made] == [None, name]
    assert [each["name"] for each in inspect("s.db")["decisions"]] == ["review", "block"]


def test_a_blocked_record_never_takes_the_default_label():
    settings = {
        "default_label": "ok",
        "label_wait": "1h",
        "decide": "block=0.3",
        "no_outcome": "block",
    }
    with Engine(state="s.db", **PLAIN | settings) as engine:
        engine.process_many(RECORDS[:1000])
        engine.process({"t": RECORDS[1000]["t"] + 9000, "z": 0})
        before = engine.model._events
        made = engine.process_many(
            [unlabelled(r) | {"t": r["t"] + 9000} for r in RECORDS[1000:1050]]
        )
        engine.process({"t": RECORDS[-1]["t"], "z": 0})
        blocked = sum(p["decision"] == "block" for p in made)
        assert engine.model._events - before == 50 - blocked < 50
    assert inspect("s.db")["counts"]["no_outcome"] == blocked


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"decide": "review=5"}, "For a share, write 5%"),
        ({"decide": "review=soon"}, "expected a level such as 0.9"),
        ({"decide": ["a=0.1", "a=0.2"]}, "each named once"),
        ({"decide": "a=0.1", "positive": None}, "--decide needs --positive"),
        ({"stake": "amount"}, "--stake needs --decide"),
        ({"decide": "a=0.1", "no_outcome": "b"}, "expected the name of a --decide"),
    ],
)
def test_a_mistake_is_named(settings, fault):
    with pytest.raises(ValueError, match=fault):
        Engine(**SETTINGS | settings)


REVIEWED = SETTINGS | {"state": "s.db", "entity": "who", "decide": "review=1", "stake": "amount"}


@pytest.fixture
def reviewed():
    with Engine(**REVIEWED) as engine:
        engine.process_many(RECORDS[:500])
        return engine.process_many(list(map(unlabelled, RECORDS[500:700])))


def listed(engine):
    return reviewing.listed(engine._session.pipeline, 1000)["records"]


def test_the_list_is_of_the_waiting_decisions_by_expected_loss(reviewed):
    losses = {
        p["id"]: p["score"] * RECORDS[int(p["id"])]["amount"] for p in reviewed if p["decision"]
    }
    with Engine(state="s.db") as engine:
        first, *others = listed(engine)
        assert [entry["id"] for entry in (first, *others)] == sorted(losses, key=losses.get)[::-1]
        record = RECORDS[int(first["id"])]
        assert first["fields"] == {name: record[name] for name in ("x", "y", "z", "amount")}
        assert first["entities"] == {"who": record["who"]}
        assert len(first["explanation"]["features"]) == 5
        engine.process({"id": first["id"], "label": "ok"})
        assert listed(engine) == others


def test_a_mark_is_a_label_and_can_be_undone_after_a_restart(reviewed):
    def facts(engine):
        pipeline = engine._session.pipeline
        history = entities.recall(pipeline, "who", [first["entities"]["who"]])
        return (
            engine.model._events,
            pipeline.metrics.overall()["weight"],
            round(history["labels"][-1], 6),
        )

    with Engine(state="s.db") as engine:
        before, (first, *others) = listed(engine), listed(engine)
        unmarked = facts(engine)
        engine._session.change(lambda pipeline: reviewing.mark(pipeline, first["id"], None, "bad"))
    with Engine(state="s.db") as engine:
        assert listed(engine) == others
        assert facts(engine) == pytest.approx([number + 1 for number in unmarked])
        reviewing.undo(engine._session.pipeline, first["id"], None)
        assert listed(engine) == before
        assert facts(engine) == pytest.approx(unmarked)
        with pytest.raises(ValueError, match="has no mark that can be undone"):
            reviewing.undo(engine._session.pipeline, first["id"], None)


def test_the_list_is_bounded_and_honours_erase(monkeypatch):
    monkeypatch.setattr(review, "MOST_LISTED", 20)
    with Engine(**REVIEWED) as engine:
        engine.process_many(RECORDS[:500])
        engine.process_many(list(map(unlabelled, RECORDS[500:900])))
        engine.process(unlabelled(RECORDS[900]) | {"id": "zebra-id", "who": "zebra", "amount": 1e9})
        assert len(engine._session.pipeline.review.export()["entries"]) < 25
        assert listed(engine)[0]["id"] == "zebra-id"
        engine.erase("who", "zebra")
    assert b"zebra" not in Path("s.db").read_bytes()

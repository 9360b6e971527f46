"""What is remembered of each entity, by the formulas in docs/guides/history.md."""

import pytest
from support import timed
from support.commands import read_lines, until, write_lines
from support.timed import START

import streamnb
from streamnb.engine.errors import RunError
from streamnb.runtime import entities, registry

DAY = 86400
SETTINGS = {"id": "id", "time": "t", "entity": "who", "label_delay": "137s"}


def recalled(engine, value, entity="who"):
    return entities.recall(engine._session.pipeline, entity, value.split("+"))


def test_counts_and_means_decay_in_event_time():
    with streamnb.Engine(time="t", entity="who", memory="1d,2d") as engine:
        engine.process({"t": START, "who": "a", "x": 8, "label": "bad"})
        engine.process({"t": START + 2 * DAY, "who": "a", "x": -2, "label": "ok"})
        engine.process({"t": START + 2 * DAY, "who": "a"})
        found = recalled(engine, "a")
    assert found["records"] == pytest.approx([2.25, 2.5])
    assert found["means"]["x"] == pytest.approx([0, (4 - 2) / 1.5])
    assert found["classes"] == {"bad": [0.25, 0.5], "ok": [1, 1]}
    assert found["run"] == {"label": "ok", "length": 1, "began": START + 2 * DAY}


def test_a_label_enters_history_only_once_it_may_be_used():
    with streamnb.Engine(time="t", entity="who", label_delay="1d") as engine:
        engine.process({"t": START, "who": "a", "label": "bad"})
        engine.process({"t": START + DAY, "who": "b"})
        assert recalled(engine, "a")["run"] is None
        engine.process({"t": START + DAY + 1, "who": "b"})
        assert recalled(engine, "a")["run"] == {"label": "bad", "length": 1, "began": START + DAY}


def test_a_pair_is_one_entity_and_a_missing_one_is_none():
    with streamnb.Engine(time="t", entity="a+b", memory="1d") as engine:
        for a, b in [("x", "y"), ("x", "y"), ("xy", None), (None, "y"), ("y", "x")]:
            engine.process({"t": START, "a": a, "b": b, "label": "c"})
        assert recalled(engine, "x+y", "a+b")["records"] == [2]
        assert engine._session.pipeline.features.operators["history"].store.size == 2
        assert not {"a", "b"} & set(engine.model._describe()["features"])


def test_an_entity_that_has_decayed_to_nothing_is_dropped():
    with streamnb.Engine(time="t", entity="who", memory="1h") as engine:
        engine.process_many([{"t": START + 3600 * hour, "who": hour} for hour in range(500)])
        assert 5 <= engine._session.pipeline.features.operators["history"].store.size <= 10
        assert recalled(engine, "0") is None


@pytest.mark.parametrize(
    "labels", [["1", "2", "3", "other"], ["$5", "none", "x"], ["a", "b" * 300, "c" * 1000, "d"]]
)
def test_any_label_can_be_the_last_one(labels):
    records = [
        {"id": i, "t": START + 100 * i, "who": i % 2, "label": labels[i // 20 % len(labels)]}
        | {f"x{i // 30}": i}  # a new number changes the features while a record is in hand
        for i in range(200)
    ]
    with streamnb.Engine(**SETTINGS, explain=100) as engine:
        reasons = engine.process_many(records)[-1]["explanation"]["reasons"]
    assert reasons["who.last_label"] == f"this who's last label was {records[-1]['label']}"
    rows = [row for row in engine.model.describe() if row["feature"] == "who.last_label"]
    assert {row["kind"] for row in rows} == {"categorical"}


def test_a_repeated_id_is_counted_once():
    with streamnb.Engine(id="id", time="t", entity="who", memory="1d") as engine:
        engine.process_many([{"id": 1, "t": START, "who": "a", "x": 1}] * 3)
        assert recalled(engine, "a")["records"] == [1]


def test_an_explanation_reads_as_a_sentence():
    usual = [{"t": START + i, "who": i % 9, "amount": 10, "label": "ok"} for i in range(90)]
    with streamnb.Engine(time="t", entity="who", explain=99) as engine:
        engine.process_many([*usual, {"t": START + 90, "who": 0, "amount": 70, "label": "bad"}])
        why = engine.predict({"t": START + 91, "who": 3, "amount": 52})["explanation"]
    assert "amount is about 5.2 times this who's 30-day mean" in why["reasons"].values()


@pytest.mark.parametrize("place", ["file", "topic"])
def test_a_scorer_gives_what_the_learner_would(place, kafka):
    events, _ = timed.stream(2, 900, "delayed")
    models = kafka.url(kafka.name()) if place == "topic" else "s.db"
    settings = SETTINGS | {"state": "s.db", "publish": models if place == "topic" else None}
    for end in (300, 600):
        with streamnb.Engine(**settings) as learner:
            learner.run(write_lines("in.jsonl", events[end - 300 : end], "a"))
            expected = [learner.predict(event)["probabilities"] for event in events[end:]]
        with streamnb.Engine(state=models, read_only=True) as scorer:
            queries = write_lines("q.jsonl", [*events[end:], *events[:5]])
            counts = scorer.run(queries, output="out.jsonl")["counts"]
        assert [p["probabilities"] for p in read_lines("out.jsonl")[:-5]] == expected
        assert counts["before_snapshot"] == 5


def test_a_running_scorer_follows_history_as_it_changes(kafka):
    events, _ = timed.stream(2, 900, "delayed")
    models, query = kafka.url(kafka.name()), events[-1]
    with streamnb.Engine(state="s.db", publish=models, **SETTINGS) as learner:
        learner.run(write_lines("in.jsonl", events[:100]))
        with streamnb.Engine(state=models, read_only=True) as scorer:
            scorer._session._follower.follow()
            for end in (400, 700):
                learner.run(write_lines("in.jsonl", events[end - 300 : end], "a"))
                expected = learner.predict(query)
                until(lambda: scorer.predict(query) == expected)  # noqa: B023


def test_a_connector_without_rows_refuses_history(monkeypatch):
    class Released:
        latest = publish = close = lambda *given: None

    monkeypatch.setattr(registry, "open_snapshots", lambda *given: Released())
    with pytest.raises(RunError, match="cannot carry the rows of --entity"):
        streamnb.Engine(publish="mine://models", **SETTINGS)


def test_a_17th_number_gets_a_notice_and_ignoring_another_frees_a_place(caplog):
    records = [{"t": START + i, "who": "a"} | {f"x{n}": 1 + i for n in range(17)} for i in range(3)]
    for ignore, has_notice in ((), True), ("*.x0_*", False):
        caplog.clear()
        with streamnb.Engine(time="t", entity="who", ignore=ignore, pass_="*") as engine:
            last = engine.process_many(records)[-1]
        assert ("so 'x16' and later ones have none" in caplog.text) == has_notice
        assert ("who.x0_ratio_30d" in last, "who.x16_ratio_30d" in last) == (
            has_notice,
            not has_notice,
        )


def test_a_share_is_told_as_its_counts():
    records = [
        {"t": START, "who": i % 2, "label": "bad" if i in (0, 2) else "ok"} for i in range(34)
    ]
    with streamnb.Engine(time="t", entity="who", positive="bad", explain=99) as engine:
        engine.process_many(records)
        known, new = (engine.predict({"t": START, "who": who})["explanation"] for who in (0, 9))
        stored = engine._session.pipeline.features.sentences({"who.share": 0.123})
    assert known["reasons"]["who.share"] == "2 of this who's 17 labels are bad"
    assert (
        known["reasons"]["who.share_7d"]
        == "about 2.0 of the 17.0 labels in this who's 7-day memory are bad"
    )
    assert new["reasons"]["who.share"] == "this who has no labels"
    assert stored["who.share"] == "the share of bad for this who is estimated at 12.3%"


def test_correcting_the_labels_that_broke_a_run_mends_it():
    def run_after(*labels):
        for index, label in labels:
            clock.append(clock[-1] + 60)
            engine.process({"id": index, "t": clock[-1], "who": "a", "x": 1, "label": label})
        return recalled(engine, "a")["run"]

    clock = [START]
    with streamnb.Engine(id="id", time="t", entity="who", relabel=True) as engine:
        first = run_after(*[(index, "ok") for index in range(5)])
        assert run_after((5, "bad"), (6, "ok"), (7, "bad"), (8, "ok"))["length"] == 1
        assert run_after((5, "ok"))["length"] == 1
        assert run_after((7, "ok")) == first | {"length": 9}
        assert run_after((2, "bad")) == {"label": "bad", "length": 1, "began": clock[-1]}

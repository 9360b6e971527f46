"""`streamnb erase`."""

import json
from pathlib import Path

import pytest
from support.commands import refusal, run, until
from support.records import statistics
from support.tenants import assert_keys_hold, mail, own

from streamnb import Blend, Engine
from streamnb.state import storage

WORDS = {"features": {"text": "multinomial"}, "id": "id", "time": "t"}


def with_secrets(count=600, own_class=True):
    """One tenant has a name, ids, words, a value, a field and a class with "zebra" in them."""
    records = mail(count)
    for r in (r for r in records if r["tenant"] == "t1"):
        r |= {"tenant": "zebra-inc", "id": f"zebra-{r['id']}", "zebra_field": 1.5}
        r["text"] = f"Zebrafish zebra{r['t'] % 50} {r['text']}"
        r["colour"] = "zebra-striped" if r["t"] % 2 else r["colour"]
        r["label"] = "zebra-class" if own_class and r["t"] % 5 == 0 else r["label"]
    for record in records[-60::2]:
        record["label"] = None
    return records


def holders(word=b"zebra"):
    return [path.name for path in Path().iterdir() if word in path.read_bytes().lower()]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"relabel": True, "half_life": "1m", "label_delay": "30s", "positive": "spam"},
        {"entity": "tenant+size", "numeric": "histogram"},
        {"isolate": True, "model": "blend", "label_delay": "30s"},
        {"isolate": True, "entity": "colour"},
    ],
)
def test_no_byte_of_an_erased_key_is_left(settings):
    records = with_secrets(own_class="entity" not in settings)
    with Engine(state="s.db", per="tenant", **WORDS | settings) as engine:
        engine.process_many(records[:300])
    with Engine(state="s.db", publish="m.db") as engine:
        engine.process_many(records[300:])
    assert sorted(holders()) == ["m.db", "s.db"]
    with Engine(state="s.db", publish="m.db") as engine:
        receipt = engine.erase("tenant", "zebra-inc")
        assert holders() == []  # nor in the log of a state that is open
        assert own(engine, "zebra-inc") is None
        assert receipt["removed"]["keys"] == 1
        assert receipt["removed"]["waiting"]
        events = own(engine, "t0")["events_learned"]
        engine.process_many([r | {"id": f"more-{r['id']}", "t": r["t"] + 999} for r in mail(100)])
        assert own(engine, "t0")["events_learned"] > events
    assert holders() == []


def test_a_class_that_history_has_named_features_after_is_reported():
    with Engine(per="tenant", entity="colour", **WORDS) as engine:
        engine.process_many(with_secrets(100))
        assert any("'zebra-class'" in t for t in engine.erase("tenant", "zebra-inc")["remains"])


@pytest.mark.parametrize("half_life", [None, "64s"])
def test_the_shared_model_is_as_if_the_key_had_never_come(half_life):
    records = with_secrets()
    others = [r for r in records if r["tenant"] != "zebra-inc"]
    late = [{"id": r["id"], "t": r["t"] + 99} for r in others if not r["label"]]
    late = [r | {"label": ("ham", "spam")[i % 2]} for i, r in enumerate(late)]  # equally late
    settings = WORDS | {"per": "tenant", "half_life": half_life}
    with Engine(state="s.db", **settings) as engine, Engine(**settings) as expected:
        engine.process_many([*records, others[0] | {"id": "last", "t": records[-1]["t"]}])
        removed = engine.erase("tenant", "zebra-inc")["removed"]
        engine.process_many(late)
        expected.process_many([*others, others[0] | {"id": "last", "t": records[-1]["t"]}, *late])
        for ours, theirs in zip(statistics(engine.model), statistics(expected.model), strict=True):
            ours = {key: value for key, value in ours.items() if key[-1] is not None}
            assert ours == pytest.approx(theirs, rel=1e-9)
        assert engine._session.pipeline.waiting == expected._session.pipeline.waiting
    learned = sum(bool(r["label"]) for r in records if r["tenant"] == "zebra-inc")
    waiting = len(records) - len(others) - learned
    assert removed == {
        "keys": 1,
        "events": learned,
        "entities": 0,
        "waiting": waiting,
        "ids": learned,
    }


def test_the_other_keys_are_untouched():
    records = mail(400)
    with Engine(state="s.db", per="tenant", **WORDS) as engine:
        engine.process_many(records)
        engine.erase("tenant", "t1")
    assert_keys_hold("s.db", [r for r in records if r["tenant"] != "t1"])


@pytest.mark.parametrize(
    "settings",
    [
        {"label_delay": "100s"},
        {"features": {"user": "categorical"}, "per": "tenant"},
        {"features": {"user": "categorical"}, "per": "tenant", "isolate": True},
        {"features": {"user": "categorical"}, "dependence": "aode", "ignore": ["text", "user.*"]},
    ],
)
def test_an_entity_goes_from_history_its_pairs_and_the_model(settings):
    records = [r | {"user": ["zebra", "ann", "bo"][r["id"] % 3]} for r in mail(200)]
    settings = {"id": "id", "time": "t", "ignore": "text"} | settings
    with Engine(state="s.db", entity=["user", "colour+user"], **settings) as engine:
        engine.process_many(records)
        ann = records[-1] | {"id": "next"}
        rows = engine._session.pipeline.features.operators["history"].store.size
        assert engine.erase("user", "zebra")["removed"]["entities"] == rows // 3
        assert holders() == []
        engine.process(ann | {"user": "cy"})  # which takes the row that the value had
        if settings.get("per"):
            users = own(engine, ann["tenant"])["features"]["user"]
            counts = dict(zip(users["values"], map(sum, users["counts"]), strict=True))
            assert (counts.keys(), counts["cy"]) == ({"ann", "bo", "cy"}, 1)


def test_an_id_goes_at_every_stage_and_is_unlearned_if_it_was_stored():
    kept = [r | {"id": f"id{r['id']}"} for r in mail(20)]
    x = {"size": 1.0, "text": "zebrafish", "t": kept[-1]["t"]}
    with Engine(state="s.db", relabel=True, label_time="known", **WORDS) as engine:
        engine.process_many(kept)
        before = statistics(engine.model)[0]
        engine.process(x | {"id": "zebra-learned", "label": "ham"})
        engine.process(x | {"id": "zebra-waiting"})
        engine.process(x | {"id": "zebra-held", "label": "ham", "known": x["t"] + 99})
        engine.process({"id": "zebra-label", "label": "ham"})
        engine.process({"id": "zebra-later", "label": "ham", "known": x["t"] + 99})
        for stage in ("waiting", "held", "label", "later"):
            assert engine.erase("id", f"zebra-{stage}")["removed"]["waiting"] == 1
        assert engine.erase("id", "zebra-learned")["removed"]["events"] == 1
        assert holders() == []
        assert {k: n for k, n in statistics(engine.model)[0].items() if k[-1]} == before
        assert engine._session.pipeline.waiting == {
            "features": 0,
            "labels": 0,
            "learned": 20,
        }


def test_a_number_that_is_also_a_label_stays_a_label():
    with Engine(state="s.db", id="id") as engine:
        engine.process_many([{"id": n, "x": n % 2, "label": n % 2} for n in range(9)])
        before = engine._session.pipeline.metrics.overall()
        assert engine.erase("id", 1)["removed"]["ids"] == 1
        assert engine._session.pipeline.metrics.overall() == before


def test_trees_lose_their_rows():
    with Engine(state="s.db", id="id", model=Blend(trees=True), select="size") as engine:
        engine.process_many(mail(100))
        assert any("trees" in text for text in engine.erase("id", 3)["remains"])
        assert engine._session.model.forget_rows() == 0


def test_a_reader_that_keeps_the_old_bytes_is_reported(monkeypatch):
    monkeypatch.setattr("streamnb.state.file._READER_SECONDS", 0.05)
    with Engine(state="s.db", per="tenant", **WORDS) as engine:
        engine.process_many(with_secrets(100))
        reader = storage.reader("s.db")
        reader.execute("SELECT * FROM parts").fetchall()
        assert any("is reading" in text for text in engine.erase("tenant", "zebra-inc")["remains"])
        reader.close()
        assert not any("is reading" in t for t in engine.erase("tenant", "zebra-inc")["remains"])
        assert holders() == []


@pytest.mark.parametrize("topic", [False, True])
def test_a_scorer_that_is_running_drops_it(request, topic):
    address = "m.db"
    if topic:
        kafka = request.getfixturevalue("kafka")
        address = kafka.url(kafka.name())
    records = mail(100, tenants=1)
    with Engine(per="tenant", isolate=True, publish=address, **WORDS) as learner:
        learner.process_many(records)
        learner._session._checkpoints.take(final=True)
        with Engine(state=address, read_only=True) as scorer:
            scorer._session._follower.follow()
            assert scorer.predict(records[0])["prediction"]
            learner.erase("tenant", "t0")
            until(lambda: scorer.predict(records[0])["prediction"] is None)


def test_the_command_names_the_copies_and_needs_no_transform():
    with Engine(state="s.db", per="tenant", keep=2, transform=dict, **WORDS) as engine:
        engine.process_many(with_secrets(100))
        assert "post to its /erase" in refusal("erase", "s.db", "tenant=t0")
    (copy,) = Path().glob("s.db.20*")
    said = run("erase", "s.db", "tenant=zebra-inc").stdout
    assert said.startswith("Erased tenant=zebra-inc: 1 key, ")
    assert copy.name in said
    assert holders() == [copy.name]
    assert not any(json.loads(run("erase", "s.db", "id=x", "--json").stdout)["removed"].values())
    with pytest.raises(ValueError, match="with a transform"):
        Engine(state="s.db")


def test_a_mistake_is_refused_and_the_engine_goes_on():
    with Engine(per="tenant", state="s.db") as engine:
        for field, value, reason in [
            ("size", 1, r"expected one of \['tenant'\]"),
            ("tenant", "", "expected a value"),
            ("tenant", "\ud800", "expected a value"),
            ("tenant", [1], "expected one string"),
        ]:
            with pytest.raises(ValueError, match=reason):
                engine.erase(field, value)
        assert engine.process(mail(1)[0])
    with (
        Engine(state="s.db", read_only=True) as scorer,
        pytest.raises(ValueError, match="read-only"),
    ):
        scorer.erase("tenant", "t0")

"""--per and --isolate."""

import math
import random
from collections import Counter
from statistics import NormalDist

import pytest
from support.commands import until
from support.data import full_only, stream
from support.tenants import accuracy, assert_keys_hold, mail, own, split

from streamnb import Engine, EventError, NaiveBayes
from streamnb.runtime import per_key
from streamnb.runtime.file_snapshots import FileSnapshots

WORDS = {"features": {"text": "multinomial"}}


def predictions(records, **settings):
    with Engine(**settings) as engine:
        return engine.process_many(records)


@full_only
@pytest.mark.parametrize("name", ["adult", "letter"])
def test_keys_lose_nothing_where_they_agree_and_win_where_they_do_not(name):
    alike, mixed = split(stream(name)), split(stream(name), permuted=1 / 3)
    assert accuracy(alike, per="tenant") > accuracy(alike, ignore="tenant") - 0.5
    warm = accuracy(mixed, per="tenant")
    assert warm > accuracy(mixed, ignore="tenant")
    assert warm > accuracy(mixed, per="tenant", isolate=True)


def test_a_new_key_and_no_key_are_scored_by_the_shared_model():
    with Engine(per="tenant", **WORDS) as engine:
        engine.process_many(mail(300))
        x = {"size": 1.0, "text": "w1 w2"}
        expected = pytest.approx(engine.model.predict_proba_one(x), abs=1e-12)
        assert engine.predict(x)["probabilities"] == expected
        assert engine.predict(x | {"tenant": "new"})["probabilities"] == expected
        assert engine.predict(x | {"tenant": "t0"})["probabilities"] != expected
        assert own(engine, "new") is None


def test_a_key_is_the_m_estimate_with_the_shared_model_as_its_prior():
    records, x = mail(400), {"size": 0.7, "colour": "red"}
    with Engine(per="tenant", ignore="text") as engine:
        engine.process_many(records)
        given = engine.predict(x | {"tenant": "t2"})["probabilities"]
        m = own(engine, "t2")["strength"]
        trust, shared = own(engine, "t2")["views"], engine.model._describe()
        views = {"shared": engine.model.predict_proba_one(x), "own_class_mix": {}, "own": {}}
    size, colour = shared["features"]["size"], shared["features"]["colour"]
    for c, (label, weight) in enumerate(shared["classes"].items()):
        ours = [r for r in records if (r["tenant"], r["label"]) == ("t2", label)]
        n, prior = len(ours), weight / len(records)
        red = colour["counts"][colour["keys"].index("red"), c]
        red = (red + 1) / (weight + len(colour["keys"]))
        red = (sum(r["colour"] == "red" for r in ours) + m * red) / (n + m)
        centre, variance = size["means"][c], size["smoothed_variances"][c]
        mean = (sum(r["size"] for r in ours) + m * centre) / (n + m)
        m2 = sum((r["size"] - mean) ** 2 for r in ours) + m * (variance + (centre - mean) ** 2)
        density = NormalDist(mean, math.sqrt(m2 / (n + m))).pdf(x["size"])
        views["own_class_mix"][label] = views["shared"][label] / prior * (n + 2 * prior)
        views["own"][label] = (n + 2 * prior) * red * density
    assert trust["own"] > 0.5
    for label, p in given.items():
        parts = [trust[name] * view[label] / sum(view.values()) for name, view in views.items()]
        assert p == pytest.approx(sum(parts), abs=1e-9)


@pytest.mark.parametrize("numeric", ["gaussian", "histogram"])
def test_a_key_may_disagree_with_everyone_and_have_its_own_class(numeric):
    chance = random.Random(1)
    sizes = [chance.uniform(-1, 1) for _ in range(3000)]
    records = [{"tenant": n % 20, "x": x, "label": "ab"[x > 0]} for n, x in enumerate(sizes)]
    for record in records[::20]:
        record["label"] = "za"[record["x"] > 0]
    with Engine(per="tenant", numeric=numeric) as engine:
        engine.process_many(records)
        made = [engine.predict({"tenant": n, "x": x}) for n in (0, 1) for x in (-0.5, 0.5)]
    assert [each["prediction"] for each in made] == ["z", "a", "a", "b"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"model": "blend", "id": "id", "time": "t", "label_delay": "20s"},
        {"dependence": "tan", "half_life": 50, "explain": 2, "positive": "spam"},
        {"entity": "colour", "time": "t", "model": "auto", "explain": 3},
    ],
)
def test_one_isolated_key_equals_the_plain_run(settings):
    records, settings = mail(300, tenants=1), WORDS | settings
    assert predictions(records, per="tenant", isolate=True, **settings) == predictions(
        records, ignore="tenant", **settings
    )


def test_an_isolated_key_sees_nothing_of_the_others():
    records = [r | {"label": r["tenant"] + r["label"]} for r in mail(400)]
    settings = WORDS | {"per": "tenant", "isolate": True, "explain": 9}
    together = zip(records, predictions(records, **settings), strict=True)
    alone = predictions([r for r in records if r["tenant"] == "t1"], **settings)
    assert [p | {"source": 0} for r, p in together if r["tenant"] == "t1"] == [
        p | {"source": 0} for p in alone
    ]
    with Engine(**settings) as engine, pytest.raises(EventError, match="needs the field 'tenant'"):
        engine.process({"size": 1, "label": "a"})


def test_an_isolated_key_has_its_own_history():
    with Engine(per="tenant", isolate=True, entity="user", time="t", explain=99) as engine:
        for t in range(40):
            engine.process({"tenant": "a", "user": t // 2, "t": t, "label": t % 2})
        engine.process({"tenant": "b", "user": "bo", "t": 40, "label": 0})
        made = engine.predict({"tenant": "a", "user": "bo", "t": 41})
    assert made["explanation"]["reasons"]["user.new"] == "this user is new"


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"numeric": "histogram", "half_life": 5},
        {"id": "id", "time": "t", "label_delay": "30s", "half_life": "60s", "entity": "colour"},
    ],
)
def test_restarts_and_a_small_cache_change_nothing(monkeypatch, isolate, settings):
    records = mail(400, tenants=12)[: 120 if isolate else None]
    settings = WORDS | settings | {"per": "tenant", "isolate": isolate}
    expected = predictions(records, **settings)
    monkeypatch.setattr(per_key, "CACHE_BYTES", 300_000 if isolate else 50_000)
    made = []
    for start in range(0, len(records), 100):
        with Engine(state="s.db", **settings) as engine:
            made += engine.process_many(records[start : start + 100])
            assert engine._session.pipeline.keys.bytes <= per_key.CACHE_BYTES
    assert made == expected


@pytest.mark.parametrize("isolate", [False, True])
def test_late_and_corrected_labels_reach_their_key(isolate):
    records = mail(300)
    settings = {"per": "tenant", "isolate": isolate, "id": "id", "relabel": True, "ignore": "t"}
    with Engine(state="s.db", **settings, **WORDS) as engine:
        engine.process_many([r | {"label": None} for r in records])
        engine.process_many([{"id": r["id"], "label": "ham"} for r in records[::3]])
    with Engine(state="s.db") as engine:
        engine.process_many([{"id": r["id"], "label": r["label"]} for r in records])
    assert_keys_hold("s.db", records)


def test_a_key_forgets_by_the_shared_clock():
    records = mail(300)
    with Engine(per="tenant", time="t", half_life="4s", **WORDS) as engine:
        engine.process_many(records)
        expected = Counter()
        for r in records:
            expected[r["label"]] += (r["tenant"] == "t1") * 2 ** ((r["t"] - records[-1]["t"]) / 4)
        assert own(engine, "t1")["classes"] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("numeric", ["gaussian", "histogram"])
def test_an_explanation_adds_up_to_the_keys_own_odds(numeric):
    for made in predictions(mail(300), per="tenant", explain=99, numeric=numeric, **WORDS)[20:]:
        why, p = made["explanation"], made["probabilities"]
        assert why["prediction"] == made["prediction"]
        odds = math.log(p[why["prediction"]] / p[why["versus"]])
        assert why["prior"] + sum(why["features"].values()) == pytest.approx(odds, abs=1e-6)


@pytest.mark.parametrize("isolate", [False, True])
def test_each_key_has_its_metrics(isolate):
    records = mail(500)
    with Engine(per="tenant", isolate=isolate, **WORDS) as engine:
        pairs = zip(records, engine.process_many(records), strict=True)
        ours = [(r["label"], p) for r, p in pairs if r["tenant"] == "t2" and p["prediction"]]
        metrics = own(engine, "t2")["metrics"]
    assert metrics["accuracy"] == sum(y == p["prediction"] for y, p in ours) / len(ours)
    losses = [-math.log(max(1e-6, p["probabilities"].get(y, 0))) for y, p in ours]
    assert metrics["log_loss"] == pytest.approx(sum(losses) / len(ours))


@pytest.mark.parametrize("isolate", [False, True])
def test_a_scorer_agrees_with_its_learner(isolate):
    records = mail(300)
    with Engine(per="tenant", isolate=isolate, publish="m.db", **WORDS) as learner:
        learner.process_many(records)
        expected = [learner.predict(r) for r in records[:20]]
    with Engine(state="m.db", read_only=True, per="tenant") as scorer:
        assert [scorer.predict(r) for r in records[:20]] == expected


def test_a_checkpoint_and_a_scorer_get_only_the_keys_that_changed(monkeypatch):
    records, fetched, usual = mail(2000, tenants=500), [], FileSnapshots.rows

    def rows(self, keys):
        for key, body in usual(self, keys):
            fetched.append(len(body))
            yield key, body

    monkeypatch.setattr(FileSnapshots, "rows", rows)
    predictions(records, state="s.db", per="tenant", **WORDS)
    with Engine(state="s.db", read_only=True) as scorer:
        whole, fetched[:] = sum(fetched), []
        with Engine(state="s.db") as learner:
            learner.process(records[0])
            expected = learner.predict(records[0])
        until(scorer._session._follower.look)
        assert scorer.predict(records[0]) == expected
    assert 0 < sum(fetched) < whole / 200


@pytest.mark.parametrize("more", [{}, {"isolate": True}, {"entity": "colour", "time": "t"}])
def test_auto_takes_keys(more):
    assert accuracy(mail(600), per="tenant", model="auto", **WORDS, **more) > 70


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"per": "label"}, "no other use"),
        ({"per": None, "isolate": True}, "--isolate needs --per"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(settings, reason):
    with pytest.raises(ValueError, match=reason):
        Engine(**{"per": "tenant"} | settings)


def test_keys_can_be_added_to_a_state_and_never_changed():
    predictions(mail(50), state="s.db", ignore="tenant")
    with pytest.raises(ValueError, match="learned without --per"):
        Engine(state="s.db", per="tenant", read_only=True)
    with pytest.raises(ValueError, match="has learned nothing"):
        Engine(state="s.db", per="tenant", isolate=True)
    predictions(mail(50), state="s.db", per="tenant")
    for change in ({"per": "colour"}, {"per": ""}, {"isolate": True}):
        with pytest.raises(ValueError, match="has --per tenant and no --isolate"):
            Engine(state="s.db", **change)
    assert predictions(mail(1), per="tenant", isolate=True, model=NaiveBayes(alpha=2))

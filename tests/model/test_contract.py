"""What every model promises: to Python, and through _protocol.pxd and Handle to the engine."""

import copy
import math
import pickle
import random

import pandas as pd
import pytest
from support.data import trained

import streamnb
from streamnb import Blend, Engine, EventError, NaiveBayes
from streamnb.model.handle import Handle
from streamnb.model.parameters import RESIDUAL

MODELS = {
    "plain": NaiveBayes(),
    "histogram": NaiveBayes(numeric="histogram"),
    "fading": NaiveBayes(numeric="histogram", half_life=50),
    "calibrated": NaiveBayes(calibrate=True),
    "arcs": NaiveBayes(dependence={"a": "b"}),
    **{kind: NaiveBayes(dependence=kind) for kind in ("tan", "aode", "covariance", "mixture")},
    "fading mixture": NaiveBayes(dependence="mixture", half_life=50, calibrate=True),
    "residual": NaiveBayes(dependence=RESIDUAL),
    **{f"head {head}": NaiveBayes(head=head) for head in ("corrections", "trees")},
    "fading head": NaiveBayes(head="corrections", half_life=50),
    "blend": Blend(),
    "trees": Blend(trees=True),
}


def made_up(size):
    """With gaps and repeated rows. A third class and a fourth feature come late."""
    chance, events = random.Random(0), []
    for i in range(size):
        c = chance.randrange(2 if i < size // 2 else 3)
        x = {"a": chance.gauss(c, 0.6), "b": float(chance.randrange(c + 2))}
        x["k"] = chance.choice("pqrs"[c : c + 2])
        if i > size // 3:
            x["late"] = chance.expovariate(1 + c)
        if chance.random() < 0.3:
            del x["a"]
        events.append((x, "xyz"[c]))
    return events


EVENTS = made_up(300)
QUERIES = [x for x, _ in EVENTS[::30]] + [{"a": 1e9, "k": "unseen"}, {}]
BAD = [{"a": "word", "label": "x"}, {"new": 1, "a": math.inf, "label": "new"}]


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param].clone()


def answers(model):
    return [model.predict_proba_one(x) for x in QUERIES]


def records(events):
    return [x | {"label": y} for x, y in events]


def test_untrained_it_has_no_opinion_and_then_only_one(model):
    assert model.predict_proba_one({"a": 1}) == {}
    assert model.predict_one({"a": 1}) is model.explain_one({"a": 1})["prediction"] is None
    model.learn_one({"a": 1}, "x")
    assert model.predict_proba_one({"a": 2}) == {"x": 1}


def test_it_learns_and_gives_probabilities(model):
    trained(model, EVENTS[:240])
    assert sum(model.predict_one(x) == y for x, y in EVENTS[240:]) >= 40
    for given in answers(model):
        assert set(given) == {"x", "y", "z"}
        assert min(given.values()) >= 0
        assert sum(given.values()) == pytest.approx(1)


def test_reasons_add_up_to_the_log_odds(model):
    trained(model, EVENTS)
    for x, _ in EVENTS[::30]:
        why, p = model.explain_one(x), model.predict_proba_one(x)
        assert why["prediction"] == model.predict_one(x)
        odds = math.log(p[why["prediction"]] / p[why["versus"]])
        assert why["prior"] + sum(why["features"].values()) == pytest.approx(odds, abs=1e-4)


def test_questions_and_weightless_events_change_nothing(model):
    twin = trained(model.clone(), EVENTS)
    for x, y in EVENTS:
        model.predict_proba_one(x)
        model.explain_one(x)
        model.predict_one(x)
        model.learn_one(x, y)
        model.learn_one({"a": 5.5, "other": 1}, "other", 0)
    assert answers(model) == answers(twin)


def test_a_frame_is_its_rows(model):
    twin = trained(model.clone(), EVENTS)
    model.learn_many(pd.DataFrame(x for x, _ in EVENTS), [y for _, y in EVENTS])
    given = model.predict_proba_many(pd.DataFrame(QUERIES)).to_dict("records")
    assert given == [pytest.approx(p, abs=1e-9) for p in answers(twin)]


def through_a_file(model):
    model.save("m.db")
    return streamnb.load("m.db")


@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model)), through_a_file],
    ids=["deepcopy", "pickle", "file"],
)
def test_a_copy_resumes_exactly(model, duplicate):
    twin = trained(model.clone(), EVENTS)
    for start, stop in [(0, 0), (0, 1), (1, 90), (90, 200), (200, 300)]:
        model = duplicate(trained(model, EVENTS[start:stop]))
    assert answers(model) == answers(twin)


@pytest.mark.parametrize("delay", [0, 40])
def test_the_engine_gives_what_python_does_across_a_restart(model, delay):
    twin, expected = model.clone(), []
    for i, (x, _) in enumerate(EVENTS):
        if i > delay:
            twin.learn_one(*EVENTS[i - delay - 1])
        expected.append(twin.predict_proba_one(x))
    timed = [record | {"t": 1.7e9 + i} for i, record in enumerate(records(EVENTS))]
    settings, made = {"time": "t", "label_delay": f"{delay}.5s", "state": "s.db"}, []
    for part in (timed[:170], timed[170:]):
        with Engine(model=model.clone(), **settings) as engine:
            made += engine.process_many(part)
    assert [each["probabilities"] for each in made] == expected
    with Engine(state="s.db", read_only=True) as scorer:
        assert [scorer.predict(x)["probabilities"] for x in QUERIES[:-1]] == answers(twin)[:-1]


def test_a_bad_record_changes_nothing(model):
    twin = trained(model.clone(), EVENTS)
    with Engine(model=model) as engine:
        engine.process_many(records(EVENTS[:100]))
        for bad in BAD:
            with pytest.raises(EventError):
                engine.process(bad)
            with pytest.raises(EventError):
                engine.process_many([*records(EVENTS[-5:]), bad])
        engine.process_many(records(EVENTS[100:]))
    assert answers(model) == answers(twin)


def test_the_handle_tells_the_truth(model):
    handle = Handle(trained(model, EVENTS))
    assert (handle.events, handle.feature_count) == (300, 4)
    assert sorted(handle.classes) == ["x", "y", "z"]
    assert set(handle.summary()["features"]) == set(handle.kinds()) == {"a", "b", "k", "late"}
    assert answers(Handle.revive(handle.export()).model) == answers(model)
    if handle.can_merge:
        assert Handle(model.merge(model)).events == 600
    else:
        with pytest.raises(ValueError, match="cannot be merged"):
            model.merge(model)
    if handle.can_unlearn:
        model.unlearn_one(*EVENTS[0])
        assert handle.events == 299

"""A dependence takes an event back, exactly where its statistics are counts or moments."""

import random
from datetime import timedelta

import pytest
from support.streams import assert_same_scores

from streamnb import NaiveBayes


def events(count, seed, gaps):
    chance, made = random.Random(seed), []
    for t in range(count):
        y, a, x = chance.randrange(3), chance.randrange(9), chance.gauss(0, 1)
        features = {
            "a": f"a{a}",
            "b": f"b{(a + y) % 4}",
            "n": a // 2,
            "x": x,
            "z": x * y + chance.random(),
        }
        if gaps and t > 20:
            del features[chance.choice("abn")]
        made.append((features, y, chance.choice([1, 2, 0.5]), t))
    return made


def learned(dependence, half_life, stream):
    kinds = {} if dependence in ("covariance", "mixture") else {"x": [0.0], "z": "ignore"}
    model = NaiveBayes(dependence=dependence, features=kinds, half_life=half_life)
    for event in stream:
        model.learn_one(*event)
    return model


@pytest.mark.parametrize("half_life", [None, timedelta(seconds=5), timedelta(seconds=300)])
@pytest.mark.parametrize(
    ("dependence", "gaps"),
    [(each, gaps) for each in ("tan", {"b": "a"}, "aode") for gaps in (False, True)]
    + [("covariance", False)],
)
def test_it_is_as_if_the_events_had_never_come(dependence, gaps, half_life):
    stream = events(200, 0, gaps)
    wrong = [(x, (y + 1) % 3, w, t) for x, y, w, t in stream[150:190:2]]
    wrong.append((stream[0][0] | {"a": "only once"}, "a class of its own", 1, 190))
    model = learned(dependence, half_life, [*stream[:190], *wrong, *stream[190:]])
    for event in wrong:
        model.unlearn_one(*event)
    expected = learned(dependence, half_life, stream)
    if dependence == "tan":  # its arcs follow at its next search
        state = expected._state()
        state["statistics"]["dependence"]["parents"] = model._export()["dependence"]["parents"]
        expected = NaiveBayes._revived(state)
    assert_same_scores(model, expected, [x for x, *_ in events(30, 1, gaps)], 1e-7)


@pytest.mark.filterwarnings("ignore:the model knows none")
@pytest.mark.parametrize("dependence", ["tan", "aode", "covariance", "mixture"])
def test_everything_can_be_taken_back_and_learned_again(dependence):
    stream = events(120, 0, True)
    model = learned(dependence, None, stream)
    for event in random.Random(0).sample(stream, len(stream)):
        model.unlearn_one(*event)
        assert sum(model.predict_proba_one(event[0]).values()) == pytest.approx(
            1 if model.classes else 0
        )
    assert model.classes == ()
    for event in stream:
        model.learn_one(*event)
    right = sum(model.predict_one(x) == y for x, y, *_ in stream)
    fresh = learned(dependence, None, stream)
    assert right == pytest.approx(sum(fresh.predict_one(x) == y for x, y, *_ in stream), abs=6)

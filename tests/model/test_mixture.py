import math
import random

import pytest
from support.data import accuracy, trained

from streamnb import NaiveBayes


def clusters(size, seed=0, shift=0.0):
    """A board of nine clusters, whose classes alternate. Each also has a word of its own."""
    chance, events = random.Random(seed), []
    for _ in range(size):
        a, b = chance.randrange(3), chance.randrange(3)
        x = {"a": chance.gauss(a + shift, 0.15), "b": chance.gauss(b, 0.15), "row": "pqr"[b]}
        events.append((x, (a + b) % 2))
    return events


def mixture(**parameters):
    return NaiveBayes(dependence="mixture", **parameters)


def components(model):
    return model._export()["dependence"]["components"].shape[1]


def test_classes_of_several_clusters():
    events = clusters(4000)
    assert accuracy(trained(mixture(), events[:3000]), events[3000:]) > 97
    assert accuracy(trained(NaiveBayes(), events[:3000]), events[3000:]) < 75


def test_a_category_stands_in_for_a_missing_number():
    model = trained(mixture(), clusters(3000))
    gappy = [({"a": x["a"], "row": x["row"]}, y) for x, y in clusters(500, 1)]
    assert sum(model.predict_one(x) == y for x, y in gappy) > 470


def test_components_are_bounded_and_dead_ones_are_used_again():
    chance = random.Random(2)
    noise = [({"a": chance.gauss(-4, 1), "b": chance.gauss(1, 1)}, i % 2) for i in range(1000)]
    model = trained(mixture(), noise)
    assert components(model) == 2 * 48
    trained(model, clusters(12_000))
    assert accuracy(model, clusters(1000, 3)) > 95
    assert components(model) == 2 * 48


def test_a_reason_is_judged_by_the_component_that_matched():
    model = trained(mixture(), clusters(3000))
    for x, y in [({"a": 1, "b": 1}, 0), ({"a": 0, "b": 1}, 1)]:
        why, p = model.explain_one(x), model.predict_proba_one(x)
        assert why["prediction"] == y
        assert max(why["features"].values()) > 2
        assert why["prior"] + sum(why["features"].values()) == pytest.approx(
            math.log(p[y] / p[1 - y])
        )


def test_units_and_offsets_change_nothing():
    events = clusters(1500)
    moved = [(x | {"a": 1024 * x["a"] + 2**20}, y) for x, y in events]
    one, other = trained(mixture(), events), trained(mixture(), moved)
    for (x, _), (same, _) in zip(events[:50], moved, strict=False):
        assert other.predict_proba_one(same) == pytest.approx(one.predict_proba_one(x), abs=1e-5)


def test_it_forgets():
    turned = [(x, 1 - y) for x, y in clusters(3000, 4)]
    model = trained(mixture(half_life=200), clusters(6000) + turned[:2500])
    assert accuracy(model, turned[2500:]) > 95

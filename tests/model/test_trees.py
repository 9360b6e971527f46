import random

import numpy as np
import pytest
from support.data import accuracy, trained

from streamnb import Blend, NaiveBayes

BOOSTING = {"elec2": 73.8, "weather": 79.5, "bank": 89.2, "adult": 86.6, "letter": 91.3}


def rules(size, seed=0):
    """A rule over three features, among noise and gaps. No pair of them tells much."""
    chance, events = random.Random(seed), []
    for _ in range(size):
        x = {name: chance.random() for name in "abcdefgh"} | {"k": chance.choice("pqrs")}
        label = (x["a"] > 0.3) ^ (x["b"] > 0.7) ^ (x["k"] in "pr")
        del x[chance.choice("cdefgh")]
        events.append((x, label))
    return events


def rows(model):
    return model.models[-1]._export()["dependence"]["rows"]


def test_trees_learn_a_rule_over_three_features():
    events = rules(3000)
    with_trees, without = (trained(Blend(trees=trees), events[:2500]) for trees in (True, False))
    assert accuracy(with_trees.clone(None, True), events[2500:]) > 95
    assert accuracy(without, events[2500:]) < 90
    reasons = with_trees.explain_one(events[-1][0])["features"]
    assert set(list(reasons)[:2]) <= {"a", "b", "k"}


def test_a_rare_class_keeps_its_rows_and_its_share():
    chance = random.Random(1)
    events = [({"a": chance.random()}, chance.random() < 0.01) for _ in range(20_000)]
    model = trained(Blend(trees=True), events)
    kept = rows(model)
    assert kept["labels"].sum() == sum(y for _, y in events)
    assert len(kept["labels"]) < 4000
    assert kept["weights"].sum() == pytest.approx(20_000, rel=0.1)
    given = [model.models[-1].predict_proba_one(x)[True] for x, _ in events[:500]]
    assert np.mean(given) == pytest.approx(0.01, rel=0.3)


def test_the_parameter():
    model = Blend([NaiveBayes(features={"id": "ignore"})], trees=True)
    assert [member.features for member in model.models] == [{"id": "ignore"}] * 2
    assert len(model.clone().models) == 2
    assert not model.clone({"trees": False}).trees
    assert Blend().clone({"trees": True}).trees
    with pytest.raises(ValueError, match="expected True or False"):
        Blend(trees="no")

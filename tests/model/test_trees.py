import pickle
import random

import numpy as np
import pytest
from support.commands import write_lines
from support.data import TABULAR, accuracy, full_only, stream, trained
from support.quality import forecasts, quality

import streamnb
from streamnb import Blend, NaiveBayes
from streamnb.model.handle import Handle

BOOSTING = {"elec2": 73.3, "weather": 79.4, "bank": 88.9, "adult": 86.6, "letter": 92.2}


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


@full_only
def test_level_with_refitted_boosting_on_every_stream():
    """Boosting's accuracy is from `make bench ONLY=rivals`."""
    found = {name: quality(forecasts(Blend(trees=True), stream(name))) for name in TABULAR}
    for name, (score, _, calibration_error) in found.items():
        assert score >= BOOSTING[name] - 0.2
        assert calibration_error < 0.02
    assert np.mean([score for score, _, _ in found.values()]) >= 88.4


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


def test_the_rows_can_be_dropped_and_the_trees_stay():
    events = rules(1500)
    model = trained(Blend(trees=True), events[:1400])
    before = model.predict_proba_one(events[-1][0])
    assert Handle(model).forget_rows() == 1400
    model = pickle.loads(pickle.dumps(model))
    assert rows(model)["codes"].size == 0
    assert model.predict_proba_one(events[-1][0]) == before
    assert accuracy(model, events[1400:]) > 85
    assert Handle(Blend()).forget_rows() == Handle(NaiveBayes()).forget_rows() == 0


def test_the_parameter():
    model = Blend([NaiveBayes(features={"id": "ignore"})], trees=True)
    assert [member.features for member in model.models] == [{"id": "ignore"}] * 2
    assert len(model.clone().models) == 2
    assert not model.clone({"trees": False}).trees
    assert Blend().clone({"trees": True}).trees
    with pytest.raises(ValueError, match="expected True or False"):
        Blend(trees="no")


def test_the_flag_and_a_stored_model():
    source = write_lines("in.jsonl", (x | {"label": y} for x, y in rules(50)))
    for state, settings in [("trees.db", {"trees": True}), ("plain.db", {"model": "blend"})]:
        with streamnb.Engine(state=state, **settings) as engine:
            engine.run(source)
    for settings in ({}, {"trees": True}, {"model": "auto"}, {"model": Blend(trees=True)}):
        with streamnb.Engine(state="trees.db", **settings) as engine:
            assert len(rows(engine.model)["labels"]) == 50
    for settings in ({"trees": True}, {"model": Blend(trees=True)}):
        with pytest.raises(ValueError, match="learned without --trees"):
            streamnb.Engine(state="plain.db", **settings)


@pytest.mark.parametrize(
    "settings",
    [{"model": "nb"}, {"model": "blend", "entity": "k"}, {"model": "auto", "entity": "k"}],
)
def test_with_entities_or_plain_counts_they_are_a_head(settings):
    records = [x | {"t": 1.7e9 + i, "label": y} for i, (x, y) in enumerate(rules(50))]
    for _ in range(2):
        with streamnb.Engine(state="s.db", time="t", trees=True, **settings) as engine:
            engine.process_many(records)
            assert engine.model.head == "trees"

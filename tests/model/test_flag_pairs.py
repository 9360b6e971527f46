"""Any two model flags either run, with the kind of model that each asks for, or say why not."""

from itertools import combinations, product

import pytest
from support.tenants import mail

from streamnb import Engine

FLAGS = {
    "nb": {"model": "nb"},
    "blend": {"model": "blend"},
    "auto": {"model": "auto"},
    "trees": {"trees": True},
    "tan": {"dependence": "tan"},
    "covariance": {"dependence": "covariance"},
    "mixture": {"dependence": "mixture"},
    "calibrate": {"calibrate": True},
    "entity": {"entity": "user"},
    "half-life in events": {"half_life": 50},
    "half-life in time": {"half_life": "60s"},
    "numeric": {"numeric": "histogram"},
    "priors": {"priors": "uniform"},
    "alpha": {"alpha": 0.5},
    "bernoulli": {"features": {"text": "bernoulli"}},
    "relabel": {"relabel": True},
    "per": {"per": "tenant"},
    "isolate": {"per": "tenant", "isolate": True},
}
CHOOSING = list(FLAGS)[: list(FLAGS).index("entity") + 1]  # the others must leave the kind alone
# What `auto` gives a run with entities is tried with each of the others too.
FLAGS["auto with entities"] = FLAGS["auto"] | FLAGS["entity"]
CHOOSING.append("auto with entities")
BLENDS = ["blend", "trees"]  # without --model, trees are a member of a blend
REFUSED = {
    "it weighs members of each structure": [
        *product(BLENDS, ["tan", "covariance", "mixture", "numeric"])
    ],
    "it weighs members of different half-lives": [
        *product(BLENDS, ["half-life in events", "half-life in time"])
    ],
    "its weights and biases are a calibration already": [*product(BLENDS, ["calibrate"])],
    "its learned biases would cancel them": [*product(BLENDS, ["priors"])],
    "a past event's weight then depends on its place": [("relabel", "half-life in events")],
}
RECORDS = [r | {"user": r["id"] % 3} for r in mail(12, tenants=2)]


def kind_of(model):
    members = getattr(model, "models", [model])
    return [(each.dependence, each.head, each.calibrate) for each in members]


def run(*names):
    settings = {"id": "id", "time": "t"}
    for name in names:
        settings |= FLAGS[name]
    with Engine(**settings) as engine:
        made = engine.process_many(RECORDS)
        if "relabel" in names:
            other = {"ham": "spam", "spam": "ham"}[RECORDS[5]["label"]]
            engine.process({key: RECORDS[5][key] for key in ("id", "tenant")} | {"label": other})
    assert sum(made[-1]["probabilities"].values()) == pytest.approx(1)
    return engine.model


def pairs_with(name):
    for first, second in combinations(FLAGS, 2):
        if first == name and not FLAGS[first].keys() & FLAGS[second].keys():
            yield second


@pytest.mark.parametrize("name", FLAGS)
def test_every_pair(name, caplog):
    refused = {frozenset(pair): reason for reason, pairs in REFUSED.items() for pair in pairs}
    for other in pairs_with(name):
        if reason := refused.get(frozenset((name, other))):
            with pytest.raises(ValueError, match=f", as {reason}"):
                run(name, other)
            continue
        caplog.clear()
        model, asked = run(name, other), FLAGS[name] | FLAGS[other]
        is_told = "--model auto is" in caplog.text
        choosing = [each for each in (name, other) if each in CHOOSING]
        if len(choosing) < 2 and not is_told:
            assert kind_of(model) == kind_of(run(*choosing)), other
        if "dependence" in asked:
            assert model.dependence == asked["dependence"], other
        if "trees" in asked:
            assert model._has_trees, other
        if "calibrate" in asked:
            assert model.calibrate, other
        if asked.get("model") == "nb":
            assert not hasattr(model, "models"), other

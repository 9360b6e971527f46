"""What a head adds to the counts: entities' weights, taking labels back, and outliers."""

import math
import random

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score
from support.data import trained

from streamnb import Engine, NaiveBayes
from streamnb.model.handle import Handle
from streamnb.model.parameters import RESIDUAL

ANSWERS = {"id": "id", "time": "t", "positive": 1, "entity": ["student", "item"], "model": "auto"}


def answers(size):
    """Simulated. Abler students get harder items, so a share of right answers says little."""
    chance, records = random.Random(0), []
    for i in range(size):
        student = chance.randrange(40)
        item = student + chance.randrange(-8, 9)
        label = int(chance.random() < 1 / (1 + math.exp((item - student) / 3)))
        records.append({"id": i, "t": 1.7e9 + i, "student": student, "item": item, "label": label})
    return records


def scores(predictions):
    return [prediction["score"] for prediction in predictions]


def payments(size, seed):
    chance = random.Random(seed)
    events = [{"amount": chance.lognormvariate(3, 1), "age": chance.random()} for _ in range(size)]
    return [(x, chance.random() < (0.6 if x["amount"] > 40 else 0.1)) for x in events]


def chances(model, events):
    return np.array([model.predict_proba_one(x)[True] for x, _ in events])


def test_entities_are_weighed_against_each_other():
    records, losses = answers(6000), []
    for model in ("auto", NaiveBayes(dependence=RESIDUAL)):  # which has the shares alone
        with Engine(**ANSWERS | {"model": model}) as engine:
            given = scores(engine.process_many(records))
        losses.append(log_loss([record["label"] for record in records[4000:]], given[4000:]))
    assert losses[0] < losses[1] - 0.02


@pytest.mark.parametrize("trees", [False, True])
def test_late_labels_give_the_same_scores_across_a_restart(trees):
    records = answers(3600)
    settings, resumed = ANSWERS | {"label_delay": "1500s", "trees": trees}, []
    with Engine(**settings) as engine:
        whole = scores(engine.process_many(records))
    for part in (records[:1700], records[1700:3450], records[3450:]):
        with Engine(state="s.db", **settings) as engine:
            resumed += scores(engine.process_many(part))
    assert resumed == whole


def test_an_entity_can_be_forgotten_with_its_pairs():
    with Engine(**ANSWERS) as engine:
        engine.process_many(answers(2000))
        query = {"t": 1.8e9, "student": 20, "item": 14}
        other = {"t": 1.8e9, "student": 21, "item": 14}
        before = engine.predict(query)["score"], engine.predict(other)["score"]
        held = np.count_nonzero(engine.model._export()["dependence"]["entities"][:, 0])
        Handle(engine.model).forget_entity("student", "20")
        left = np.count_nonzero(engine.model._export()["dependence"]["entities"][:, 0])
        assert 2 <= held - left <= 18
        assert engine.predict(query)["score"] != before[0]
        assert engine.predict(other)["score"] == before[1]


@pytest.mark.parametrize("head", ["corrections", "trees"])
def test_wrong_labels_are_taken_back(head):
    events, queries = payments(1500, 0), payments(200, 1)
    clean, model = trained(NaiveBayes(head=head), events), NaiveBayes(head=head)
    for i, (x, y) in enumerate(events):
        model.learn_one(x, y or (i % 5 == 0 and i < 1480))
        if i >= 20 and i % 5 == 0 and not events[i - 20][1]:
            model.unlearn_one(events[i - 20][0], True)
            model.learn_one(*events[i - 20])
    assert model._describe()["classes"] == clean._describe()["classes"]
    assert chances(model, queries).mean() == pytest.approx(chances(clean, queries).mean(), abs=0.03)


def test_a_burst_of_outliers_washes_out():
    burst = [(x | {"amount": 100 * x["amount"]}, y) for x, y in payments(1000, 1)]
    before, after, queries = payments(5000, 0), payments(5000, 2), payments(3000, 3)
    clean, hit = (
        roc_auc_score([y for _, y in queries], chances(model, queries))
        for model in (
            trained(NaiveBayes(head="corrections"), before + middle + after)
            for middle in ([], burst)
        )
    )
    assert hit > clean - 0.015


def test_a_stray_label_upsets_nothing():
    model, queries = trained(NaiveBayes(head="corrections"), payments(2000, 0)), payments(200, 1)
    before = chances(model, queries)
    model.learn_one(queries[0][0], "typo")
    assert chances(model, queries) == pytest.approx(before, abs=0.02)


def test_the_parameter():
    with pytest.raises(ValueError, match="expected corrections or trees"):
        NaiveBayes(head="network")
    with pytest.raises(ValueError, match="takes no dependence"):
        NaiveBayes(head="corrections", dependence="tan")

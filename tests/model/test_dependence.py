import math
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support.data import TABULAR, accuracy, full_only, stream, trained
from support.streams import KINDS, assert_same_scores, queries, streams

from streamnb import NaiveBayes
from streamnb.model.dependence import _pairs

KNOWN = ["tan", "aode", "covariance", "mixture", "_residual"]
VARIANTS = [
    {"dependence": dependence, "calibrate": calibrate, "half_life": half_life}
    for dependence in (None, *KNOWN, {"x": "colour", "cut": "x"})
    for calibrate in (False, True)
    for half_life in (None, 2)
]


@pytest.mark.parametrize(
    ("parameters", "goal"),
    [
        ({"numeric": "histogram", "calibrate": True}, 80),
        ({"dependence": "tan"}, 81.5),
        ({"dependence": "covariance"}, 81.5),
        ({"dependence": "aode"}, 82),
        ({"dependence": "mixture"}, 82),
        ({"dependence": "_residual"}, 81.5),
    ],
    ids=str,
)
@full_only
def test_accuracy_on_the_tabular_streams(parameters, goal):
    assert np.mean([accuracy(NaiveBayes(**parameters), stream(name)) for name in TABULAR]) >= goal


def test_tan_recovers_a_planted_tree():
    planted, chance, events = (
        {"b": "a", "c": "a", "d": "c", "e": "c", "f": "e"},
        random.Random(0),
        [],
    )
    for _ in range(4000):
        y = chance.randrange(2)
        x = {"a": chance.gauss(y, 1), "alone": chance.random()}
        for child, parent in planted.items():
            x[child] = x[parent] + chance.gauss(y, 1)
        events.append((x | {"f": "high" if x["f"] > 2 else "low"}, y))
    arcs = trained(NaiveBayes(dependence="tan"), events)._describe()["arcs"]
    assert {child: parent for child, parent in arcs.items() if child != "alone"} == planted


@pytest.mark.parametrize("numbers", [False, True])
@pytest.mark.parametrize("dependence", [None, "tan", "aode", {"b": "a"}], ids=str)
def test_xor(dependence, numbers):
    chance = random.Random(1)
    points = [(chance.uniform(-1, 1), chance.uniform(-1, 1)) for _ in range(5000)]
    spell = float if numbers else lambda value: value > 0
    events = [({"a": spell(a), "b": spell(b), "c": chance.random()}, a * b > 0) for a, b in points]
    score = accuracy(trained(NaiveBayes(dependence=dependence), events[:4000]), events[4000:])
    assert score > 92 if dependence else score < 65


EVENTS = [
    *[({"u": "p", "v": "r"}, "a", 3), ({"u": "p", "v": "s"}, "a"), ({"u": "p"}, "a", 2)],
    *[({"u": "q", "v": "s"}, "a", 4), ({"u": "q", "v": "r"}, "b", 10)],
]


def test_known_arcs_by_hand():
    raw = trained(NaiveBayes(dependence={"v": "u"}, alpha=0), EVENTS)
    joint = raw.joint_log_likelihood({"u": "p", "v": "r"})
    assert (math.exp(joint["a"]), joint["b"]) == (pytest.approx(1 / 2 * 6 / 10 * 3 / 4), -math.inf)
    assert math.exp(raw.joint_log_likelihood({"v": "r"})["a"]) == pytest.approx(1 / 2 * 3 / 8)


def test_aode_by_hand():
    u, v = 7 / 12, 4 / 10
    expected = 1 / 2 * (u * (3 + 6 * v) / (4 + 6) + v * (3 + 6 * u) / (3 + 6)) / 2
    joint = trained(NaiveBayes(dependence="aode"), EVENTS).joint_log_likelihood(
        {"u": "p", "v": "r"}
    )
    assert math.exp(joint["a"]) == pytest.approx(expected)


@pytest.mark.parametrize("dependence", ["aode", {"job": "age", "balance": "job"}], ids=str)
def test_the_first_gap_may_come_late(dependence):
    chance, whole = random.Random(5), stream("bank")[::40]
    gappy = [({k: v for k, v in x.items() if chance.random() < 0.9}, y) for x, y in whole[800:]]
    trace = ({}, whole[0][1], 1e-15)  # an event that lacks everything, and weighs next to nothing
    late, early = (
        trained(NaiveBayes(dependence=dependence), [whole[0], *extra, *whole[1:800], *gappy])
        for extra in ([], [trace])
    )
    assert_same_scores(late, early, [x for x, _ in gappy[:50]])


def test_covariance_is_students_t_with_missing_values_marginalised():
    mixing = np.array([[1, 0.5, 0], [0, 1, -2], [0.3, 0, 1]])
    data = np.random.default_rng(2).normal(size=(500, 3)) @ mixing + 1e6
    model = NaiveBayes(dependence="covariance", var_prior=0)
    model.learn_many(data, [0] * 500)
    for kept in ([0, 1, 2], [0, 2], [0, 1, 2]):
        covariance = np.cov(data[:, kept].T, bias=True)
        trust = 0.999 * 500 / (500 + len(kept))
        shape = trust * covariance + (1 - trust) * np.diag(covariance.diagonal())
        peer = stats.multivariate_t(data[:, kept].mean(axis=0), shape, df=8)
        joint = model.joint_log_likelihood({i: data[7, i] for i in kept})
        assert joint[0] == pytest.approx(peer.logpdf(data[7, kept]), rel=1e-8)


@pytest.mark.parametrize("parameters", [{"calibrate": True}, {"dependence": "covariance"}], ids=str)
def test_ten_copies_count_about_once(parameters):
    chance = random.Random(3)
    events = [(dict.fromkeys(range(10), chance.gauss(i % 2, 1)), i % 2) for i in range(6000)]
    posterior = trained(NaiveBayes(**parameters), events).predict_proba_one(
        dict.fromkeys(range(10), 1.5)
    )
    assert 0.68 < posterior[1] < 0.9  # one copy gives 0.73, and ten naive ones 0.99995


def test_calibration_leaves_a_given_prior_alone():
    events = [({}, i % 10 == 0) for i in range(3000)]
    model = trained(NaiveBayes(calibrate=True, priors="uniform"), events)
    assert model.predict_proba_one({})[True] == pytest.approx(0.5, abs=0.06)


@settings(max_examples=400)
@given(streams, streams, queries, st.sampled_from(VARIANTS))
def test_gaps_copies_batches_and_explanations(first, second, queries, parameters):
    model = trained(NaiveBayes(features=KINDS, **parameters), [({}, "a"), ({}, "b"), *first])
    twin = pickle.loads(pickle.dumps(model))
    for x in queries:
        model.predict_one(x)
    trained(model, second)
    if second:
        rows, labels, weights = zip(*second, strict=True)
        twin.learn_many(pd.DataFrame(list(rows)), labels, weights)
    for x in queries:
        why, joint = model.explain_one(x), model.joint_log_likelihood(x)
        assert twin.joint_log_likelihood(x) == pytest.approx(joint, rel=1e-9, abs=1e-9)
        assert sum(model.predict_proba_one(x).values()) == pytest.approx(1)
        odds = joint[why["prediction"]] - joint[why["versus"]]
        assert why["prior"] + sum(why["features"].values()) == pytest.approx(odds, abs=1e-8)


@pytest.mark.parametrize("dependence", ["tan", "aode", "covariance", "mixture"])
def test_a_thousand_features_degrade_with_a_message(dependence, caplog):
    labels = np.arange(200) % 2
    data = np.random.default_rng(4).normal(size=(200, 1000))
    data[:, -1] += 200 * labels
    data[:, -50:] += 3 * labels[:, None]
    model = NaiveBayes(dependence=dependence)
    model.learn_many(data, labels)
    assert caplog.text.count("dependence is limited to 64 features") == 1
    assert len(pickle.dumps(model)) < 20_000_000
    assert (model.predict_many(data) == labels).all()


def test_more_classes_leave_room_for_fewer_pairs(monkeypatch, caplog):
    monkeypatch.setattr(_pairs, "MAX_PAIR_COUNTS", 20_000)
    events = [(dict.fromkeys("abcdef", y % 12), y % 12) for y in range(300)]
    model = trained(NaiveBayes(dependence="tan"), events)
    assert "dependence is limited to" in caplog.text
    assert model._export()["dependence"]["counts"]["cells"].size <= 20_000
    assert pickle.loads(pickle.dumps(model)).predict_one(events[5][0]) == 5


@pytest.mark.parametrize("parameters", [{"calibrate": True}, {"dependence": "tan"}], ids=str)
def test_what_cannot_be_exact_is_refused(parameters):
    model = trained(NaiveBayes(**parameters), EVENTS)
    with pytest.raises(ValueError, match="cannot be merged"):
        model.merge(model)


def test_bad_arcs():
    with pytest.raises(ValueError, match="cycle"):
        NaiveBayes(dependence={"a": "b", "b": "a"})
    with pytest.raises(ValueError, match="'a' is gaussian, but has an arc"):
        NaiveBayes(dependence={"a": "b"}, features={"a": "gaussian"})

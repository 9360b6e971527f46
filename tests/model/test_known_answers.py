import csv
import json
import math
from fractions import Fraction

import numpy as np
import pytest
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from support.data import shared, stream, trained

from streamnb import NaiveBayes


def test_textbook_joints():
    examples = json.loads(shared("textbook/expected.json").read_text())
    assert len(examples) == 7
    for example in examples:
        with shared(f"textbook/{example['table']}").open() as file:
            events = [(row, row.pop("label")) for row in csv.DictReader(file)]
        joint = trained(NaiveBayes(alpha=0), events).joint_log_likelihood(example["query"])
        expected = {label: float(Fraction(p)) for label, p in example["joint"].items()}
        got = {label: math.exp(value) for label, value in joint.items()}
        assert got == pytest.approx(expected, rel=1e-12, abs=0)


def test_cases_that_other_libraries_get_wrong():
    cases = json.loads(shared("cases.json").read_text())
    assert len(cases) == 12
    for case in cases:
        posterior = trained(NaiveBayes(), case["learn"]).predict_proba_one(case["query"])
        assert posterior == pytest.approx(case["posterior"], abs=5e-7), case["case"]


def test_m_estimate():
    events = [({"v": "a"}, "y", 4), ({"v": "c"}, "y", 6), ({"v": "b"}, "n", 10)]
    model = trained(NaiveBayes(m=1), events)
    likelihoods = [2 * math.exp(model.joint_log_likelihood({"v": v})["y"]) for v in "abc"]
    assert [round(p, 3) for p in likelihoods] == [0.394, 0.030, 0.576]


@pytest.mark.parametrize(
    ("priors", "expected"), [(None, 0.75), ("uniform", 0.5), ({"a": 0.1, "b": 0.9}, 0.1)]
)
def test_priors(priors, expected):
    model = trained(NaiveBayes(priors=priors), [({}, "a", 3), ({}, "b")])
    assert model.predict_proba_one({}) == pytest.approx({"a": expected, "b": 1 - expected})


def test_agrees_with_scikit_learn_on_numbers():
    events = stream("letter")[:3000]
    matrix = np.array([list(x.values()) for x, _ in events])
    weights = np.random.default_rng(0).uniform(0.1, 3, len(events))
    peer = GaussianNB(var_smoothing=0).fit(matrix, [y for _, y in events], weights)
    model = trained(
        NaiveBayes(var_prior=0), [(*e, w) for e, w in zip(events, weights, strict=True)]
    )
    for (x, _), row in zip(events, peer.predict_joint_log_proba(matrix[:200]), strict=False):
        expected = dict(zip(peer.classes_, row, strict=True))
        assert model.joint_log_likelihood(x) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("alpha", [1, 0.2])
def test_agrees_with_scikit_learn_on_categories(alpha):
    random = np.random.default_rng(1)
    matrix, labels = random.integers(0, [2, 5, 9], (400, 3)), random.integers(0, 4, 400)
    peer = CategoricalNB(alpha=alpha).fit(matrix, labels)
    events = [(dict(enumerate(row)), y) for row, y in zip(matrix, labels, strict=True)]
    model = trained(NaiveBayes(numeric="categorical", alpha=alpha), events)
    for (x, _), row in zip(events, peer.predict_proba(matrix), strict=True):
        assert model.predict_proba_one(x) == pytest.approx(dict(enumerate(row)), abs=1e-12)


@pytest.mark.parametrize(("unit", "offset"), [(1e-90, 0), (1e90, 0), (1, 1.7e15), (-3, 5)])
def test_units_and_offsets_change_nothing(unit, offset):
    values = np.random.default_rng(2).integers(0, 9, 5000).tolist()
    events = [(value + 2 * (i % 3), i % 3) for i, value in enumerate(values)]
    plain = trained(NaiveBayes(), [({"x": x}, y) for x, y in events])
    moved = trained(NaiveBayes(), [({"x": x * unit + offset}, y) for x, y in events])
    expected = pytest.approx(plain.predict_proba_one({"x": 5}), abs=1e-12)
    assert moved.predict_proba_one({"x": 5 * unit + offset}) == expected


def test_thousands_of_features_do_not_underflow():
    def event(x, colour):
        return {f"x{i}": x * 1e-40 for i in range(2000)} | {f"c{i}": colour for i in range(2000)}

    events = [(0, "r", "a"), (2, "r", "a"), (1, "g", "b"), (3, "g", "b")]
    model = trained(NaiveBayes(), [(event(x, colour), y) for x, colour, y in events])
    each = -0.5 * math.log(2 * math.pi * 1e-80) + math.log(3 / 4)
    assert model.joint_log_likelihood(event(1, "r"))["a"] == pytest.approx(
        math.log(0.5) + 2000 * each, rel=1e-12
    )


def test_every_class_at_zero_gives_the_prior():
    events = [({"u": "p", "v": "p"}, "a", 3), ({"u": "q", "v": "q"}, "b")]
    model = trained(NaiveBayes(alpha=0), events)
    query = {"u": "p", "v": "q"}
    assert model.joint_log_likelihood(query) == {"a": -math.inf, "b": -math.inf}
    assert model.predict_proba_one(query) == pytest.approx({"a": 0.75, "b": 0.25})
    assert model.explain_one(query)["prior"] == pytest.approx(math.log(3))


def test_untrained():
    model = NaiveBayes()
    assert model.predict_proba_one({"x": 1}) == model.joint_log_likelihood({"x": 1}) == {}
    assert model.predict_one({"x": 1}, t=5) is None

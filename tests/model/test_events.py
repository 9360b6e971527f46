"""Odd spellings, bad events and caps."""

import math
import pickle
from collections import OrderedDict
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from support.data import trained

from streamnb import EventError, NaiveBayes
from streamnb.model import limits

EVENTS = [({"x": 1, "c": "p"}, "a"), ({"x": 2, "c": "p"}, "a"), ({"x": 7, "c": "q"}, "b")]


@pytest.fixture
def model():
    return trained(NaiveBayes(features={"text": "multinomial"}), EVENTS)


@pytest.mark.parametrize("value", ["3.5", " 3.5 ", "35e-1", np.float32(3.5), Decimal("3.5")])
def test_spellings_of_a_number(model, value):
    assert model.predict_proba_one({"x": value}) == model.predict_proba_one({"x": 3.5})


@pytest.mark.parametrize("value", [None, math.nan, np.float32("nan"), pd.NA, pd.NaT])
def test_spellings_of_missing(model, value):
    x = {"x": value, "c": value, "text": value, "new": value}
    assert model.predict_proba_one(x) == model.predict_proba_one({})
    model.learn_one(x, "a")
    assert list(model._kinds()) == ["x", "c"]


def test_spellings_of_a_category():
    ones = [1, 1.0, "1", "1.0", np.int8(1), np.str_("1")]
    others = ["01", 2**70, 2**70 + 1, True, "TRUE", np.True_]
    model = trained(
        NaiveBayes(features={"c": "categorical"}), [({"c": v}, 0) for v in ones + others]
    )
    described = model._describe()["features"]["c"]
    assert dict(zip(described["keys"], described["counts"][:, 0], strict=True)) == {
        "1": 9,
        "01": 1,
        str(2**70): 1,
        str(2**70 + 1): 1,
    }


def test_the_first_value_fixes_the_kind():
    model = NaiveBayes(features={"id": "ignore"})
    model.learn_one({"s": "1", "b": True, "n": np.int64(1), "late": None, "id": [1]}, "a")
    model.learn_one(OrderedDict(s=2, b=0, n="2", late=1.5), "a")
    kinds = {"s": "categorical", "b": "categorical", "n": "gaussian", "late": "gaussian"}
    assert model._kinds() == kinds


def test_labels_come_back_as_given():
    labels = [1, "1", 2.5, (1, "a"), False, np.int16(7)]
    model = trained(NaiveBayes(), [({}, label) for label in labels])
    assert [(type(y), y) for y in model.predict_proba_one({})] == [(type(y), y) for y in labels]


@pytest.mark.parametrize(
    ("x", "y", "w", "message"),
    [
        ({"x": math.inf}, "new", 1, "'x' is inf, not a finite number"),
        ({"x": "-inf"}, "new", 1, "'x' is '-inf', not a finite number"),
        ({"x": 1e300}, "new", 1, "'x' is 1e.300.*rescale"),
        ({"x": 10**5000}, "new", 1, "'x' is an integer of"),
        ({"c": math.inf}, "new", 1, "'c' is inf"),
        ({"other": math.inf}, "new", 1, "'other' is inf"),
        ({"x": "tall"}, "new", 1, "'x' is 'tall', not a number.*'x': 'categorical'"),
        ({"x": "1_0"}, "new", 1, "not a number"),
        ({"x": [1]}, "new", 1, "not a number"),
        ({"tags": ["a"]}, "new", 1, "'tags'.*not a single value.*multinomial"),
        ({"text": 3}, "new", 1, "'text' is 3, not text"),
        ({"text": {"a": -1}}, "new", 1, "'text' counts 'a' -1 times"),
        ({"text": [None]}, "new", 1, "token None"),
        ({"n" * 1001: 1}, "new", 1, "over 1,000 characters"),
        ({}, None, 1, "label is missing"),
        ({}, math.nan, 1, "label is missing"),
        ({}, ["a"], 1, "one string, number or boolean"),
        ({}, "new", -1, "weight is -1"),
        ({}, "new", math.nan, "weight is nan"),
        ({}, "new", "2", "weight is '2'"),
    ],
    ids=range(20),
)
def test_a_bad_event_changes_nothing(model, x, y, w, message):
    before = pickle.dumps(model)
    with pytest.raises(EventError, match=message):
        model.learn_one({"fresh": 1.0, "c": "unseen", "text": "new words"} | x, y, w)
    assert pickle.dumps(model) == before
    model.learn_one({"fresh": "a word now"}, "a")
    assert model._kinds()["fresh"] == "categorical"


def test_a_label_needs_its_given_prior():
    with pytest.raises(EventError, match="'c' has no prior"):
        NaiveBayes(priors={"a": 0.5, "b": 0.5}).learn_one({}, "c")


def test_classes_past_the_cap_are_refused():
    model = trained(NaiveBayes(), [({"x": y}, y) for y in range(limits.MAX_CLASSES)])
    with pytest.raises(EventError, match="limit of 1,000 classes"):
        model.learn_one({}, "one more")
    assert model.predict_one({"x": 500}) == 500


def test_features_past_the_cap_are_refused():
    model = NaiveBayes()
    model.learn_one(dict.fromkeys(range(limits.MAX_FEATURES), 1.0), "a")
    with pytest.raises(EventError, match="'last' would pass the limit of 100,000 features"):
        model.learn_one({"last": 1}, "a")


def test_values_past_the_cap_share_a_cell(caplog):
    model = trained(NaiveBayes(), [({"id": f"v{i}"}, "a") for i in range(limits.MAX_VALUES)])
    assert model.overflows == {}
    trained(model, [({"id": f"w{i}"}, "b") for i in range(50)])
    assert model.overflows == {"id": 50}
    assert len(model._describe()["features"]["id"]["keys"]) == limits.MAX_VALUES + 1
    assert model.explain_one({"id": "never seen"})["features"]["id"] < -3
    assert caplog.text.count("feature 'id' has over 100,000 distinct values") == 1


def test_long_values_stay_distinct_in_little_memory():
    long = "x" * 100_000
    model = trained(NaiveBayes(), [({"c": long + "a"}, "a"), ({"c": long + "b"}, "b")])
    assert model.predict_one({"c": long + "b"}) == "b"
    assert len(pickle.dumps(model)) < 3000


@pytest.mark.parametrize(
    "parameters",
    [
        {"alpha": -1},
        {"alpha": math.nan},
        {"m": "1"},
        {"var_prior": math.inf},
        {"priors": "equal"},
        {"priors": {"a": 0.5, "b": 0.6}},
        {"numeric": "normal"},
        {"features": {"x": "normal"}},
        {"features": {"x": []}},
        {"features": {"x": [2, 1]}},
        {"features": ["x"]},
        {"half_life": 0},
    ],
    ids=str,
)
def test_bad_parameters(parameters):
    with pytest.raises(ValueError, match="expected"):
        NaiveBayes(**parameters)


def test_only_scoring_parameters_can_change(model):
    model.mutate({"alpha": 3, "priors": "uniform"})
    fresh = trained(NaiveBayes(alpha=3, priors="uniform"), EVENTS)
    assert model.predict_proba_one({"c": "p"}) == fresh.predict_proba_one({"c": "p"})
    with pytest.raises(AttributeError, match="make a new model"):
        model.half_life = 5
    with pytest.raises(ValueError, match="lacks the class 'b'"):
        model.priors = {"a": 1}
    assert model.priors == "uniform"

import pickle

import numpy as np
import pytest
from support.data import TABULAR, accuracy, stream, trained

from streamnb import NaiveBayes

SIZE = 20_000


def learned(values, labels=None, **parameters):
    model = NaiveBayes(numeric="histogram", **parameters)
    model.learn_many(np.array(values)[:, None], [0] * len(values) if labels is None else labels)
    return model


def shares(model, values):
    """The true share of the values in each bin."""
    cuts = model._describe()["features"][0]["cuts"]
    return np.bincount(np.searchsorted(cuts, values, "right"), minlength=len(cuts) + 1) / len(
        values
    )


@pytest.mark.parametrize("shape", ["normal", "standard_cauchy", "lognormal", "rising", "falling"])
def test_bins_hold_about_equal_weight(shape):
    ramp = np.arange(SIZE) * 1.0
    values = {"rising": ramp, "falling": -ramp}.get(shape)
    if values is None:
        values = getattr(np.random.default_rng(0), shape)(size=SIZE)
    model = learned(values)
    assert len(shares(model, values)) == 16
    assert shares(model, values).max() < 3 / 16
    assert model._describe()["features"][0]["counts"].sum() == pytest.approx(SIZE)


def test_a_spike_leaves_bins_for_the_rest():
    random = np.random.default_rng(1)
    values = np.where(random.random(SIZE) < 0.9, 0, random.lognormal(5, 2, SIZE))
    model = learned(values, values > 0)
    assert shares(model, values[values > 0]).max() < 0.25
    assert model.predict_proba_one({0: 0})[False] > 0.98
    assert model.predict_proba_one({0: 30})[True] > 0.9


def payments(seed, size=SIZE):
    """Honest amounts end at 200. One in a hundred is a fraud, and half of those are above it."""
    random = np.random.default_rng(seed)
    frauds = random.random(size) < 0.01
    large = frauds & (random.random(size) < 0.5)
    return np.where(large, random.uniform(200, 1000, size), random.uniform(0, 200, size)), frauds


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_class_gets_cuts_of_its_own(seed):
    model = learned(*payments(seed, 3 * SIZE))
    usual, high, huge = (model.predict_proba_one({0: x})[True] for x in (150, 300, 900))
    assert usual < 0.02
    assert high > 0.2
    assert huge > 0.5
    assert len(model._describe()["features"][0]["cuts"]) == 29


def test_bins_are_bounded_however_many_classes_are_rare():
    random = np.random.default_rng(6)
    labels = np.minimum(random.zipf(1.5, SIZE), 300)
    assert len(shares(learned(labels + random.normal(size=SIZE), labels), [0])) <= 30


def test_models_with_few_and_many_bins_merge():
    values, frauds = payments(7)
    many, few = learned(values, frauds), learned(values[:2000], values[:2000] > 100)
    for merged in (many.merge(few), few.merge(many), few.clone().merge(many).merge(few)):
        assert merged._describe()["features"][0]["counts"].sum() == pytest.approx(SIZE + 2000)
        assert merged.predict_one({0: 900})
        assert not merged.predict_one({0: 50})


def test_weights_too_small_to_invert_leave_the_bins_whole():
    model = NaiveBayes(numeric="histogram")
    for i, x in enumerate(np.random.default_rng(8).normal(size=500)):
        model.learn_one({0: x}, i % 2, 1e-320)
    assert len(shares(model, [0])) <= 16


def test_bins_follow_a_range_that_moves():
    random = np.random.default_rng(2)
    noise = random.random(SIZE)
    values = noise + np.where(np.arange(SIZE) < SIZE / 2, 0, 1000)
    model = learned(values, (noise > 0.3) & (noise < 0.7))
    assert [model.predict_one({0: x}) for x in (1000.1, 1000.5, 1000.9)] == [False, True, False]
    assert [model.predict_one({0: x}) for x in (0.1, 0.5, 0.9)] == [False, True, False]
    faded = learned(values, half_life=300)
    assert shares(faded, values[-2000:]).max() < 3 / 16


def test_few_distinct_values_are_counted_exactly():
    random = np.random.default_rng(3)
    values, labels = random.integers(0, 12, 500), random.integers(0, 3, 500)
    categories = NaiveBayes(numeric="categorical")
    categories.learn_many(values[:, None], labels)
    merged = learned(values[:9], labels[:9]).merge(learned(values[9:], labels[9:]))
    merged.learn_one({0: 3.3}, 0)
    merged.unlearn_one({0: 3.3}, 0)
    for model in (learned(values, labels), merged):
        for x in range(12):
            expected = pytest.approx(categories.predict_proba_one({0: x}))
            assert model.predict_proba_one({0: x + 0.3}) == expected


def test_memory_is_bounded():
    values = np.random.default_rng(4).normal(size=SIZE)
    assert len(pickle.dumps(learned(values))) < len(pickle.dumps(learned(values[:100]))) + 200


def test_merging_and_unlearning_keep_weights_and_shape():
    random = np.random.default_rng(5)
    labels = random.integers(0, 2, 4000)
    values = random.normal(size=4000) + 2 * labels
    merged = learned(values[:2000], labels[:2000]).merge(learned(values[2000:], labels[2000:]))
    assert NaiveBayes(numeric="histogram").merge(merged).predict_proba_one({0: 1}) == (
        merged.predict_proba_one({0: 1})
    )
    for x, y in zip(values[:3000], labels, strict=False):
        merged.unlearn_one({0: x}, y)
    counts = merged._describe()["features"][0]["counts"]
    assert counts.min() >= 0
    assert sorted(counts.sum(axis=0)) == pytest.approx(sorted(np.bincount(labels[3000:])))
    assert [merged.predict_one({0: x}) for x in (-1, 0, 2, 3)] == [0, 0, 1, 1]


def test_one_cut_point_is_a_two_way_split():
    events = [({"x": -5}, "low"), ({"x": 9.9}, "low"), ({"x": 10}, "high")]
    model = trained(NaiveBayes(features={"x": [10]}, alpha=0), events)
    assert model.predict_proba_one({"x": 1e9}) == {"low": 0, "high": 1}
    assert model.predict_proba_one({"x": 0}) == {"low": 1, "high": 0}


def test_accuracy_on_the_tabular_streams():
    scores = [accuracy(NaiveBayes(numeric="histogram"), stream(name)) for name in TABULAR]
    assert np.mean(scores) >= 77

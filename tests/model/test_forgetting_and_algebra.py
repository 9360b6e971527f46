import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from support.data import accuracy, stream, trained
from support.reference import Reference
from support.streams import assert_same_scores

from streamnb import EventError, NaiveBayes

HOUR = timedelta(hours=1)
NOON = datetime(2024, 1, 1, 12)


def test_an_event_counts_half_after_a_half_life():
    model = trained(NaiveBayes(half_life=2), [({}, "old"), ({}, "between"), ({}, "new")])
    assert model._describe()["classes"] == pytest.approx(
        {"old": 0.5, "between": 0.5**0.5, "new": 1}
    )


@pytest.mark.parametrize(
    "t", [NOON, NOON.replace(tzinfo=UTC), np.datetime64(NOON), NOON.replace(tzinfo=UTC).timestamp()]
)
def test_spellings_of_a_time(t):
    model = trained(
        NaiveBayes(half_life=HOUR), [({}, "new", 1, NOON + 2 * HOUR), ({}, "old", 1, t)]
    )
    assert model.predict_proba_one({}) == pytest.approx({"new": 0.8, "old": 0.2})


@pytest.mark.parametrize("t", [None, "noon", float("nan"), 1.7e12])
def test_a_duration_needs_a_time(t):
    with pytest.raises(EventError, match="give each event a t"):
        NaiveBayes(half_life=HOUR).learn_one({}, "a", t=t)


def test_no_overflow_over_a_hundred_thousand_half_lives():
    kinds = {"t": "multinomial", "b": "bernoulli"}
    words = [["p"], ["q"], ["p", "q"]]
    events = [
        ({"x": i % 7 * 1e95, "c": "pq"[i % 2], "t": words[i % 3], "b": words[i % 3]}, i % 5 % 2)
        for i in range(100_000)
    ]
    model = trained(NaiveBayes(features=kinds, half_life=1), events)
    reference = trained(Reference(kinds, half_life=1), events[-100:])
    assert_same_scores(model, reference, [x for x, _ in events[:6]])


def test_a_long_silence_forgets_everything_earlier():
    model = NaiveBayes(features={"b": "bernoulli"}, half_life=timedelta(seconds=1))
    for t, y in [(0, "a"), (1, "b"), (1e9, "c"), (2, "d")]:
        model.learn_one({"x": t, "c": y, "b": y}, y, t=t)
    expected = {"a": 0, "b": 0, "c": 1, "d": 0}
    assert model.predict_proba_one({"x": 1, "c": "a", "b": "a"}) == expected


def test_a_short_memory_follows_elec2():
    assert accuracy(NaiveBayes(half_life=20), stream("elec2")) >= 87


@pytest.mark.parametrize("half_life", [5, HOUR])
def test_the_latest_event_can_be_unlearned_under_forgetting(half_life):
    events = [({"x": i % 5, "c": "pq"[i % 2]}, i % 3, 1, NOON) for i in range(160)]
    model = trained(NaiveBayes(half_life=half_life), events)
    model.unlearn_one(*events[-1])
    expected = trained(NaiveBayes(half_life=half_life), events[:-1])
    assert_same_scores(model, expected, [{"x": 1, "c": "p"}])


@pytest.mark.parametrize(
    "event",
    [
        ({"c": "p"}, "unknown"),
        ({"c": "q"}, "a"),
        ({"c": "unseen"}, "a"),
        ({"c": "p"}, "a", 3),
        ({"c": "p", "new": 1}, "a"),
        ({"x": 1}, "b"),
        ({"t": "hi hi hi"}, "a"),
        ({"t": "hi unseen"}, "a"),
        ({"b": ""}, "a"),
    ],
    ids=str,
)
def test_unlearning_refuses_a_negative_count(event):
    events = [({"c": "p", "x": 1, "t": "hi", "b": "hi"}, "a", 2), ({"c": "q"}, "b")]
    model = trained(NaiveBayes(features={"t": "multinomial", "b": "bernoulli"}), events)
    before = pickle.dumps(model)
    with pytest.raises(EventError, match="unlearn only what was learned"):
        model.unlearn_one(*event)
    assert pickle.dumps(model) == before


def test_a_sliding_window_stays_accurate():
    values = np.random.default_rng(0).normal(1e6, 1, 50_000).tolist()
    events = [({"x": x + i % 2}, i % 2) for i, x in enumerate(values)]
    model = trained(NaiveBayes(), events[:20])
    for old, new in zip(events, events[20:], strict=False):
        model.learn_one(*new)
        model.unlearn_one(*old)
    assert_same_scores(model, trained(NaiveBayes(), events[-20:]), [{"x": 1e6}], 1e-8)


def test_merging_needs_the_same_shape():
    with pytest.raises(ValueError, match="half_life is None in one model and 3"):
        NaiveBayes().merge(NaiveBayes(half_life=3))
    number, word = (trained(NaiveBayes(), [({"x": x}, 0)]) for x in (1, "one"))
    with pytest.raises(ValueError, match="'x' is gaussian in one model and categorical"):
        number.merge(word)

import math
import pickle
from datetime import timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.data import trained
from support.reference import Reference
from support.streams import KINDS, assert_same_scores, queries, streams

from streamnb import NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore:the model knows none")

smoothing = st.fixed_dictionaries(
    {},
    optional={
        "alpha": st.sampled_from([0.5, 2]),
        "m": st.sampled_from([1, 3.5]),
        "var_prior": st.sampled_from([0, 0.3]),
        "priors": st.just("uniform"),
        "half_life": st.sampled_from([0.7, 3, 50]),
    },
)


def model_of(events, **parameters):
    return trained(NaiveBayes(features=KINDS, **parameters), events)


@given(streams, queries, smoothing)
def test_agrees_with_the_reference(events, queries, parameters):
    model, reference = model_of(events, **parameters), Reference(KINDS, **parameters)
    assert_same_scores(model, trained(reference, events), queries, 1e-8)


@given(streams, queries)
def test_agrees_with_the_reference_without_smoothing(events, queries):
    model, reference = model_of(events, alpha=0), trained(Reference(KINDS, alpha=0), events)
    assert_same_scores(model, reference, queries, 1e-8)
    for x in queries:
        assert model.predict_proba_one(x) == pytest.approx(reference.predict_proba_one(x), abs=1e-8)


@given(streams, queries, st.integers(8, 19), st.sampled_from([0, 1]), st.sampled_from([1, 1e40]))
def test_agrees_with_the_reference_on_many_classes(events, queries, classes, alpha, scale):
    """From eight classes on, the kernel takes its own logarithms and exponentials."""
    events = [({"x": y * scale, "colour": "red"}, y, 1) for y in range(classes)] * 2 + events
    model = model_of(events, alpha=alpha)
    reference = trained(Reference(KINDS, alpha=alpha), events)
    assert_same_scores(model, reference, queries, 1e-8)
    for x in queries:
        assert model.predict_proba_one(x) == pytest.approx(reference.predict_proba_one(x), abs=1e-8)


@given(streams, queries)
def test_a_weight_of_two_is_two_events(events, queries):
    doubled = model_of([(x, y, 2 * w) for x, y, w in events])
    assert_same_scores(doubled, model_of([e for e in events for _ in range(2)]), queries)


@given(streams, streams, streams, queries)
def test_merging_in_any_order_equals_one_pass(first, second, third, queries):
    a, b, c = model_of(first), model_of(second), model_of(third)
    before = pickle.dumps([a, b, c])
    whole = model_of(first + second + third)
    for merged in (a.merge(b).merge(c), a.merge(b.merge(c)), c.merge(b).merge(a)):
        assert_same_scores(merged, whole, queries)
    assert pickle.dumps([a, b, c]) == before


@given(streams, streams, queries, st.randoms(use_true_random=False))
def test_unlearning_takes_events_back_in_any_order(kept, taken, queries, random):
    mixed = random.sample(kept + taken, len(kept + taken))
    model = model_of(mixed)
    for event in taken:
        model.unlearn_one(*event)
    assert_same_scores(model, model_of(kept), queries, 1e-8)


@given(streams, queries, st.randoms(use_true_random=False))
def test_in_event_time_order_and_splitting_do_not_matter(events, queries, random):
    timed = [(*event, 1.7e9 + random.randrange(100)) for event in events]
    fading = {"half_life": timedelta(seconds=7)}
    ordered = model_of(sorted(timed, key=lambda event: event[3]), **fading)
    assert_same_scores(model_of(timed, **fading), ordered, queries, 1e-7)
    merged = model_of(timed[::2], **fading).merge(model_of(timed[1::2], **fading))
    assert_same_scores(merged, ordered, queries, 1e-7)


@given(streams, queries, st.integers(1, 8), st.sampled_from([None, 3]))
def test_any_batching_gives_the_same_model(events, queries, size, half_life):
    model = NaiveBayes(features=KINDS, half_life=half_life)
    for start in range(0, len(events), size):
        rows, labels, weights = zip(*events[start : start + size], strict=True)
        model.learn_many(pd.DataFrame(list(rows)), labels, weights)
    single = model_of(events, half_life=half_life)
    for x in queries:
        assert model.joint_log_likelihood(x) == single.joint_log_likelihood(x)
    table = model.predict_proba_many(pd.DataFrame(queries))
    for row, x in enumerate(queries):
        assert dict(table.iloc[row]) == pytest.approx(single.predict_proba_one(x), abs=1e-9)


@given(streams, queries, smoothing)
def test_points_add_up_to_the_log_odds(events, queries, parameters):
    model = model_of([*events, ({}, "a"), ({}, "b")], **parameters)
    for x in queries:
        why, joint = model.explain_one(x), model.joint_log_likelihood(x)
        assert why["prediction"] == model.predict_one(x) != why["versus"]
        assert joint[why["versus"]] == max(v for y, v in joint.items() if y != why["prediction"])
        odds = joint[why["prediction"]] - joint[why["versus"]]
        assert math.fsum([why["prior"], *why["features"].values()]) == pytest.approx(
            odds, rel=1e-12, abs=1e-5 if parameters.get("var_prior") == 0 else 1e-10
        )


@given(streams, queries, smoothing)
def test_predicting_changes_nothing(events, queries, parameters):
    model = model_of(events, **parameters)
    before = pickle.dumps(model)
    for x in queries:
        model.predict_proba_one(x)
        model.debug_one(x)
    model.predict_many(pd.DataFrame(queries))
    assert pickle.dumps(model) == before

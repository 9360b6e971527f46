"""Hypothesis strategies for small streams of mixed, gappy, weighted events."""

import math

import pytest
from hypothesis import strategies as st

KINDS = {
    "code": "categorical",
    "cut": [0.0, 2.0],
    "words": "multinomial",
    "flags": "bernoulli",
    "others": "complement",
}
numbers = st.integers(-40, 40).map(lambda n: n / 10)
words = st.lists(st.sampled_from("abcdefg"), max_size=4)
gap = st.sampled_from([None, math.nan])
features = st.fixed_dictionaries(
    {},
    optional={
        "x": numbers | gap,
        "level": st.sampled_from([1.5, 7.0]) | gap,
        "colour": st.sampled_from(["red", "green", "blue"]) | gap,
        "code": st.sampled_from([1, 1.0, "1", 2, "2", 2.5]),
        "cut": numbers,
        "words": words,
        "flags": words,
        "others": words,
    },
)
labels = st.sampled_from(["a", "b", "c", 4, 5])
events = st.tuples(features, labels, st.sampled_from([1, 1, 2, 0.25, 0.1, 0]))
streams = st.lists(events, max_size=14)
queries = st.lists(features, min_size=1, max_size=3)


def assert_same_scores(left, right, queries, tolerance=1e-9):
    for x in [{}, *queries]:
        expected = pytest.approx(right.joint_log_likelihood(x), rel=tolerance, abs=tolerance)
        assert left.joint_log_likelihood(x) == expected

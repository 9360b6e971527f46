"""Made-up records, and a check that a state holds exactly them."""

import random

import pytest

import streamnb


def made_up(count, seed=0):
    chance = random.Random(seed)
    labels = [chance.choice("aabc") for _ in range(count)]
    return [
        {"x": round(chance.gauss(ord(y), 1), 4), "colour": chance.choice([y, "p", "q"]), "label": y}
        for y in labels
    ]


def features(record):
    return {name: value for name, value in record.items() if name not in ("label", "id")}


def model_of(records, **parameters):
    model = streamnb.NaiveBayes(**parameters)
    for record in records:
        model.learn_one(features(record), record["label"])
    return model


def statistics(model):
    """Counts, and moments, in a form that does not depend on the order of events."""
    described = model._describe()
    counts, moments = dict(described["classes"]), {}
    for name, feature in described["features"].items():
        for c, label in enumerate(described["classes"]):
            counts[name, label] = feature["weights"][c]
            for row, key in enumerate(feature.get("keys", ())):
                counts[name, label, key] = feature["counts"][row, c]
            if feature["kind"] == "gaussian":
                moments[name, label, "mean"] = feature["means"][c]
                moments[name, label, "variance"] = feature["variances"][c]
    return counts, moments


def assert_holds(state, records, **parameters):
    counts, moments = statistics(streamnb.load(state))
    expected_counts, expected_moments = statistics(model_of(records, **parameters))
    assert counts == expected_counts
    assert moments == pytest.approx(expected_moments, rel=1e-9)

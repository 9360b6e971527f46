import csv
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from river import datasets, tree
from support.data import TABULAR, accuracy, shared, stream, trained
from support.quality import forecasts, quality
from support.streams import KINDS, queries, streams

import streamnb
from streamnb import Blend, EventError, NaiveBayes, StateError

PHISHING = list(datasets.Phishing())


def test_beats_the_best_river_model_on_every_stream():
    with shared("baselines.csv").open() as file:
        baselines = list(csv.DictReader(file))
    results = {name: quality(forecasts(Blend(), stream(name))) for name in TABULAR}
    for name, (score, _, calibration_error) in results.items():
        assert score > max(float(row["accuracy"]) for row in baselines if row["stream"] == name)
        assert calibration_error < 0.03
    score, loss, _ = np.mean(list(results.values()), axis=0)
    assert score >= 88
    assert loss <= 0.305
    assert results["letter"][0] > 92.23  # refitted boosting, from `make bench ONLY=rivals`


def test_late_labels_are_judged_by_the_predictions_made_at_the_time():
    events = stream("elec2")[:15_000]

    class Forgetful(Blend):
        """Asks a copy of the event, so it cannot tell which prediction a label answers."""

        def predict_proba_one(self, x):
            return super().predict_proba_one(x | {"unknown feature": 1})

    honest, fooled = (quality(forecasts(model, events, 48)) for model in (Blend(), Forgetful()))
    assert honest[0] > fooled[0]
    assert honest[1] < fooled[1]


@pytest.mark.parametrize(("delay", "forest"), [(48, 78.3), (1000, 75.4)])
def test_stays_ahead_of_rivers_forest_on_a_drifting_stream_with_late_labels(delay, forest):
    """The forest's accuracy is from `make bench ONLY=models`."""
    assert quality(forecasts(Blend(), stream("elec2"), delay))[0] > forest


def test_equal_events_that_never_get_a_label_mislead_no_later_one():
    events = [({"a": i % 3 == 0, "b": i % 5 == 0}, i % 7 < 3) for i in range(300)]
    asked = Blend()
    for x, y in events:
        asked.predict_one(dict(events[0][0]))
        asked.predict_one(x)
        asked.learn_one(x, y)
    x = events[0][0]
    assert asked.predict_proba_one(x) == trained(Blend(), events).predict_proba_one(x)


def test_predicting_just_before_learning_changes_nothing():
    asked = Blend()
    accuracy(asked, PHISHING)
    x = PHISHING[0][0]
    assert asked.predict_proba_one(x) == trained(Blend(), PHISHING).predict_proba_one(x)


@given(streams, queries)
def test_points_add_up_to_the_log_odds(events, queries):
    model = trained(Blend._from_settings({"features": KINDS}), [({}, "a"), ({}, "b"), *events])
    for x in queries:
        why, p = model.explain_one(x), model.predict_proba_one(x)
        odds = math.log(p[why["prediction"]] / p[why["versus"]])
        assert why["prior"] + sum(why["features"].values()) == pytest.approx(odds, abs=1e-6)


def test_a_bad_event_changes_no_member():
    model = Blend([NaiveBayes(numeric="categorical"), NaiveBayes()])
    model.learn_one({"x": 1}, "a")
    before = pickle.dumps(model)
    for event in [({"x": "word"}, "a"), ({"x": 1}, None), ({"x": 1}, "a", -1)]:
        with pytest.raises(EventError):
            model.learn_one(*event)
    with pytest.raises(EventError, match="row 1"):
        model.learn_many(np.array([[1], [np.inf]]), ["b", "b"])
    assert pickle.dumps(model) == before


def test_the_users_own_models():
    veteran = trained(NaiveBayes(), PHISHING[:100])
    model = Blend([veteran, tree.HoeffdingTreeClassifier()])
    x = PHISHING[0][0]
    assert model.predict_one(x) == veteran.predict_one(x)
    assert accuracy(model, PHISHING[100:]) > 87
    assert "(HoeffdingTreeClassifier)" in model.debug_one(x)
    assert model.clone().predict_proba_one(x) == {}
    assert pickle.loads(pickle.dumps(model)).predict_proba_one(x) == model.predict_proba_one(x)
    with pytest.raises(StateError, match="pickle this one"):
        model.save("m.db")


def test_saving_and_refusals():
    model = trained(Blend(), PHISHING[:500])
    model.save("m.db")
    loaded = trained(streamnb.load("m.db"), PHISHING[500:])
    x = PHISHING[0][0]
    assert loaded.predict_proba_one(x) == trained(model, PHISHING[500:]).predict_proba_one(x)
    with pytest.raises(ValueError, match="cannot be merged"):
        model.merge(loaded)
    with pytest.raises(ValueError, match="has not been learned"):
        model.unlearn_one(x, "unheard of")
    with pytest.raises(ValueError, match="one or more"):
        Blend([])

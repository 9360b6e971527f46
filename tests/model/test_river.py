import sys
import threading

import numpy as np
import pytest
from river import base, checks, compat, datasets, drift, ensemble, evaluate, metrics, preprocessing
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from support.data import full_only, trained

from streamnb import Blend, NaiveBayes

MODELS = {
    "plain": NaiveBayes(),
    "histogram": NaiveBayes(numeric="histogram", half_life=100),
    "tan": NaiveBayes(dependence="tan", calibrate=True),
    "aode": NaiveBayes(dependence="aode"),
    "covariance": NaiveBayes(dependence="covariance"),
    "mixture": NaiveBayes(dependence="mixture"),
    "residual": NaiveBayes(dependence="_residual"),
    "blend": Blend(),
    "trees": Blend(trees=True),
}


@pytest.mark.parametrize("name", [*list(MODELS)[:-1], pytest.param("trees", marks=full_only)])
def test_rivers_own_checks(name):
    assert isinstance(MODELS[name], base.MiniBatchClassifier)
    assert MODELS[name]._unit_test_skips() == set()
    checks.check_estimator(MODELS[name])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: preprocessing.StandardScaler() | model,
        lambda model: ensemble.BaggingClassifier(model, n_models=3, seed=1),
        lambda model: drift.DriftRetrainingClassifier(model),
    ],
    ids=["alone", "pipeline", "bagging", "retraining"],
)
@pytest.mark.parametrize("delay", [None, 20])
def test_progressive_validation(wrap, delay):
    score = evaluate.progressive_val_score(
        datasets.Phishing(), wrap(NaiveBayes()), metrics.Accuracy(), delay=delay
    )
    assert score.get() > 0.85


def test_a_pipeline_passes_the_weight():
    pipeline = preprocessing.StandardScaler() | NaiveBayes()
    pipeline.learn_one({}, "a", w=3)
    pipeline.learn_one({}, "b")
    assert pipeline.predict_proba_one({})["a"] == pytest.approx(0.75)


@pytest.mark.parametrize("name", MODELS)
def test_a_clone_with_its_statistics_carries_on_alone(name):
    *events, (x, _) = datasets.ImageSegments().take(600)
    model = trained(MODELS[name].clone(), events[:300])
    before = model.predict_proba_one(x)
    twin = trained(model.clone(None, True), events[300:])
    assert model.predict_proba_one(x) == before
    assert twin.predict_proba_one(x) == trained(model, events[300:]).predict_proba_one(x)
    assert model.clone().predict_proba_one(x) == {}


def test_scikit_learn_wrapper():
    wrapped = compat.convert_river_to_sklearn(NaiveBayes())
    assert cross_val_score(wrapped, *load_iris(return_X_y=True)).mean() > 0.9


class Label(int):
    """Runs Python code inside the kernel's calls, where the interpreter may switch threads."""

    def __hash__(self):
        return sum(range(20)) + int(self)


def test_threads_never_see_half_an_event():
    model = NaiveBayes(features={"t": "multinomial"}, alpha=0)
    model.learn_one({"c": "same", "t": "same"}, Label(0))
    done, faults = threading.Event(), []

    def watch():
        # Every event has these values, so each likelihood is 1 unless the counts are out of step.
        try:
            while not done.is_set():
                joint = model.joint_log_likelihood({"c": "same", "t": "same"})
                assert sum(np.exp(list(joint.values()))) == pytest.approx(1)
                assert np.allclose(model.predict_proba_many(np.ones((600, 2))).sum(axis=1), 1)
        except Exception as error:
            faults.append(error)

    threads = [threading.Thread(target=watch) for _ in range(3)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    for thread in threads:
        thread.start()
    try:
        for i in range(1500):
            model.learn_one({"c": "same", "t": "same", 0: i, f"f{i % 99}": i}, Label(i // 30))
            if i % 50 == 0:
                model.learn_many(np.arange(2000.0).reshape(-1, 2), [Label(0)] * 1000)
    finally:
        done.set()
        for thread in threads:
            thread.join()
        sys.setswitchinterval(interval)
    assert faults == []
    assert model._events == 31_501

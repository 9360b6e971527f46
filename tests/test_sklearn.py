"""`StreamNBClassifier`, under scikit-learn's own checks and in its own tools."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import naive_bayes
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
from support.data import full_only

import streamnb
from streamnb.sklearn import StreamNBClassifier

MIXED = pd.DataFrame(
    {
        "shop": ["a", "b", None, "a", "b", "b"] * 5,
        "amount": [1.0, 9.0, 2.0, np.nan, 8.0, 7.5] * 5,
        "note": ["fine", "stolen card", "all fine", None, "card lost", "stolen"] * 5,
    }
)
LABELS = np.array(["ok", "bad", "ok", "ok", "bad", "bad"] * 5)
TEXT = {"note": "multinomial"}

WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
IN_ORDER = "the check shuffles the rows, and a blend's weights and short memories follow the order"
OWN_WORDS = "a negative count is refused, but with its row and column, not in scikit-learn's words"


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, {}),
        ({"numeric": "multinomial"}, {"check_positive_only_tag_during_fit": OWN_WORDS}),
        pytest.param({"numeric": "histogram"}, {}, marks=full_only),
        pytest.param({"model": "blend"}, dict.fromkeys(WEIGHT_CHECKS, IN_ORDER), marks=full_only),
    ],
    ids=["default", "counts", "histogram", "blend"],
)
def test_check_estimator(parameters, expected):
    results = check_estimator(StreamNBClassifier(**parameters), on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 50
    assert failed.keys() == expected.keys(), failed


def test_feature_names():
    check_dataframe_column_names_consistency("StreamNBClassifier", StreamNBClassifier())


def test_it_agrees_with_scikit_learns_models_even_where_probabilities_underflow():
    X, y = load_iris(return_X_y=True)
    w = 1 + np.arange(len(y)) % 3
    counts = sparse.csr_array(np.round(X))
    for ours, theirs, data in [
        (StreamNBClassifier(var_prior=0), naive_bayes.GaussianNB(var_smoothing=0), X),
        (StreamNBClassifier(numeric="multinomial"), naive_bayes.MultinomialNB(), counts),
    ]:
        ours.fit(data, y, sample_weight=w), theirs.fit(data, y, sample_weight=w)
        assert ours.predict_proba(data) == pytest.approx(theirs.predict_proba(data), abs=1e-9)
        far = data * 3000
        assert theirs.predict_log_proba(far).min() < -1000
        assert ours.predict_log_proba(far) == pytest.approx(
            theirs.predict_log_proba(far), 1e-9, 1e-9
        )


def test_partial_fit_needs_no_class_list_and_a_bad_batch_changes_nothing():
    X, y = load_iris(return_X_y=True)
    parts, whole = StreamNBClassifier(), StreamNBClassifier().fit(X, y)
    for label in (2, 0, 1):
        parts.partial_fit(X[y == label], y[y == label])
    with pytest.raises(ValueError, match="inf"):
        parts.partial_fit([[1, 2, 3, 4], [1, 2, 3, np.inf]], [7, 8])
    assert parts.classes_.tolist() == [0, 1, 2]
    assert parts.predict_proba(X) == pytest.approx(whole.predict_proba(X))
    reserved = StreamNBClassifier().partial_fit(X[:9], y[:9] + 1, classes=[0, 1, 2])
    assert reserved.predict_proba(X[:1]).tolist() == [[0, 1, 0]]


def test_partial_fit_follows_a_changed_parameter_or_refuses_it():
    twice = StreamNBClassifier(alpha=9).partial_fit(MIXED, LABELS).partial_fit(MIXED, LABELS)
    changed = StreamNBClassifier().fit(MIXED, LABELS).set_params(alpha=9).partial_fit(MIXED, LABELS)
    assert changed.predict_proba(MIXED).tolist() == twice.predict_proba(MIXED).tolist()
    with pytest.raises(ValueError, match="numeric has changed"):
        changed.set_params(numeric="histogram").partial_fit(MIXED, LABELS)


@pytest.mark.parametrize("frame", [MIXED, pl.from_pandas(MIXED)], ids=["pandas", "polars"])
def test_a_mixed_frame_with_gaps_in_a_search_and_a_calibration(frame):
    search = GridSearchCV(StreamNBClassifier(features=TEXT), {"alpha": [0.5, 2]}, cv=3)
    best = search.fit(frame, LABELS).best_estimator_
    assert search.best_score_ == 1
    assert best.feature_names_in_.tolist() == ["shop", "amount", "note"]
    row = best.model_.predict_proba_one({"amount": 2.0, "note": "all fine"})
    assert best.predict_proba(frame)[2].tolist() == pytest.approx([row["bad"], row["ok"]])
    with pytest.raises(ValueError, match="in fit"):
        best.predict(frame[["amount", "shop", "note"]])
    calibrated = CalibratedClassifierCV(best, cv=3).fit(frame, LABELS)
    assert calibrated.predict(frame).tolist() == LABELS.tolist()


def test_a_pipeline_of_word_counts():
    notes = MIXED.note.fillna("fine")
    ours = make_pipeline(CountVectorizer(), StreamNBClassifier(numeric="multinomial"))
    theirs = make_pipeline(CountVectorizer(), naive_bayes.MultinomialNB())
    expected = theirs.fit(notes, LABELS).predict_proba(notes)
    assert ours.fit(notes, LABELS).predict_proba(notes) == pytest.approx(expected)


@pytest.mark.parametrize("model", ["nb", "blend"])
@pytest.mark.parametrize("y", [LABELS, (LABELS == "bad").astype(int)], ids=["text", "integers"])
def test_a_fitted_model_starts_a_state(model, y):
    fitted = StreamNBClassifier(model=model, features=TEXT).fit(MIXED, y)
    fitted.model_.save("start.db")
    record = MIXED.iloc[1].to_dict() | {"label": y[1].item()}
    with streamnb.Engine(state="start.db") as engine:
        said = engine.process(record)
    expected = dict(zip(map(str, fitted.classes_), fitted.predict_proba(MIXED)[1], strict=True))
    assert said["probabilities"] == pytest.approx(expected)
    assert said["model_version"] == 30
    assert len(streamnb.load("start.db").classes) == 2

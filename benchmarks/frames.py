"""ms of CPU for a million rows of 20 numbers and 5 classes."""

import numpy as np
import pandas as pd
from sklearn.naive_bayes import GaussianNB

from streamnb import NaiveBayes

from .timing import cpu_seconds, race

ROWS, FEATURES, CLASSES = 1_000_000, 20, 5


def compared(work, ours, theirs):
    costs = race(
        {
            "streamnb": lambda: 1e3 * cpu_seconds(ours),
            "scikit-learn": lambda: 1e3 * cpu_seconds(theirs),
        },
        5,
    )
    return {"work": work} | costs | {"times": costs["scikit-learn"] / costs["streamnb"]}


def rows(form, X, y):
    def learn():
        model = NaiveBayes(var_prior=0)
        model.learn_many(X, y)
        return model

    def fit():
        return GaussianNB(var_smoothing=0).partial_fit(X, y, classes=np.arange(CLASSES))

    ours, theirs = learn(), fit()
    np.testing.assert_allclose(
        ours.predict_proba_many(X[:1000]), theirs.predict_proba(X[:1000]), atol=1e-9
    )
    yield compared(f"learn_many, {form}", learn, fit)
    yield compared(
        f"predict_proba_many, {form}",
        lambda: ours.predict_proba_many(X),
        lambda: theirs.predict_proba(X),
    )


def tables():
    random = np.random.default_rng(1)
    y = random.integers(CLASSES, size=ROWS)
    X = random.normal(size=(ROWS, FEATURES)) + random.normal(size=(CLASSES, FEATURES))[y] / 2
    yield [*rows("NumPy", X, y), *rows("pandas", pd.DataFrame(X, copy=True), pd.Series(y))]

"""Accuracy of each model, with every event scored before it is learned."""

from functools import partial

import numpy as np
from river import datasets, forest, tree
from sklearn.metrics import average_precision_score
from support.data import TABULAR, stream
from support.quality import forecasts, quality

from streamnb import Blend, NaiveBayes

from .events import told_of_categories

FOREST, TREES = "River ARFClassifier", "Blend with trees"
MODELS = {
    "plain": NaiveBayes,
    "histogram": partial(NaiveBayes, numeric="histogram"),
    "half-life 20": partial(NaiveBayes, half_life=20),
    "calibrated histogram": partial(NaiveBayes, numeric="histogram", calibrate=True),
    "covariance": partial(NaiveBayes, dependence="covariance"),
    "TAN": partial(NaiveBayes, dependence="tan"),
    "AODE": partial(NaiveBayes, dependence="aode"),
    "mixture": partial(NaiveBayes, dependence="mixture"),
    "calibrated TAN": partial(NaiveBayes, dependence="tan", calibrate=True),
    "Blend": Blend,
    TREES: partial(Blend, trees=True),
    "River HoeffdingTree": tree.HoeffdingTreeClassifier,
    FOREST: partial(forest.ARFClassifier, seed=1),
}
LATE = ["plain", "half-life 20", "calibrated TAN", "Blend", TREES, FOREST]
BUNDLED = [datasets.Phishing(), datasets.Bananas(), datasets.ImageSegments()]


def maker(name, events):
    return told_of_categories(MODELS[name], events) if "River" in name else MODELS[name]


def scores(name, delay):
    made = {s: forecasts(maker(name, stream(s))(), stream(s), delay) for s in TABULAR}
    return {"model": name} | figures(made)


def figures(made):
    found = {s: quality(pairs) for s, pairs in made.items()}
    accuracy, loss, _ = np.mean(list(found.values()), axis=0)
    rare = min({y for y, _ in made["bank"]}, key=[y for y, _ in made["bank"]].count)
    ranked = zip(*((y == rare, p.get(rare, 0)) for y, p in made["bank"]), strict=True)
    return (
        {s: each[0] for s, each in found.items()}
        | {"mean": accuracy, "log loss": loss, "worst ECE": max(f[2] for f in found.values())}
        | {"bank PR area": average_precision_score(*ranked)}
    )


def tables():
    yield [scores(name, 0) for name in MODELS]
    yield [{"events late": delay} | scores(name, delay) for delay in (48, 1000) for name in LATE]
    yield [
        {"model": name}
        | {type(d).__name__: quality(forecasts(MODELS[name](), list(d)))[0] for d in BUNDLED}
        for name in ("plain", "Blend", TREES, "River HoeffdingTree", FOREST)
    ]

"""Which features mattered, judged on a sample that has a fair number of each class."""

from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from ...errors import EventError
from ...model.handle import TEXT_KINDS, Handle
from ...model.naive_bayes import NaiveBayes
from ...records.fields import number
from ..metrics import areas
from .measures import by_level, levels_among
from .replay import Array, Replay

_MOST_FEATURES = 300
_FEWEST_RECORDS = 10  # of a class, for it to be judged
_QUANTILES = np.linspace(0, 1, 9)


def _points(replay: Replay, model: Handle) -> dict[str, float]:
    """The log odds that each feature gives the true class, as a mean over the classes."""
    sums: dict[int, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    counts: Counter[int] = Counter()
    kinds = model.learned()
    texts = sorted((name for name in kinds if name and kinds[name] in TEXT_KINDS), reverse=True)

    @cache
    def feature_of(reason: str) -> str:
        """A word's reason is named feature:word."""
        owners = (name for name in texts if reason.startswith(f"{name}:"))
        return reason if reason in kinds else next(owners, reason)

    for label, x in replay.sample:
        with suppress(EventError):
            why = model.model.explain_one(x)
            if sign := {why["versus"]: -1, why["prediction"]: 1}.get(replay.labels[label]):
                counts[label] += 1
                for name, points in why["features"].items():
                    sums[label][feature_of(name)] += sign * points if np.isfinite(points) else 0
    means: defaultdict[str, float] = defaultdict(float)
    for label, row in sums.items():
        for name, total in row.items():
            means[name] += total / counts[label] / len(counts)
    return means


def _area(scores: Array, positive: Array) -> float:
    levels = np.unique(scores, return_inverse=True)[1]
    return areas(by_level(levels, positive, None))["roc_auc"] or 0.0


def _held_out(values: list[Any], kind: str, classes: Array) -> Array:
    """Each record's probabilities, from a model of this feature and the other half of them."""
    column = np.fromiter(values, object, len(values))[:, None]
    halves = np.empty(len(classes), int)
    halves[np.argsort(classes, kind="stable")] = np.arange(len(classes)) % 2
    found = np.zeros((len(classes), classes.max() + 1))
    for half in (halves == 0, halves == 1):
        model = NaiveBayes(features={0: kind}, priors="uniform", m=1)
        model.learn_many(column[~half], classes[~half])
        found[np.ix_(half, model.classes)] = model.predict_proba_many(column[half])
    return found


def _alone(values: list[Any], kind: Any, classes: Array, judged: list[int]) -> float:
    """The ROC area of one feature, as a mean over the judged classes. A gap is a value too."""
    numbers = None
    if kind in TEXT_KINDS:
        values = [value or "nothing" for value in values]
    elif kind == "categorical":
        values = list(map(repr, values))
    else:
        numbers = np.nan_to_num(list(map(number, values)), nan=-np.inf)
        cuts = [np.quantile(numbers[classes == c], _QUANTILES, method="lower") for c in judged]
        values = np.where(numbers > -np.inf, levels_among(np.unique(cuts), numbers), -1).tolist()
    found = _held_out(values, kind if kind in TEXT_KINDS else "categorical", classes)
    each = [_area(found[:, c], classes == c) for c in judged]
    if numbers is not None:  # bins blur a sharp border, which the number's own order keeps
        ranked = [_area(numbers, classes == c) for c in judged]
        each = [max(binned, area, 1 - area) for binned, area in zip(each, ranked, strict=True)]
    return float(np.mean(each))


def _stand_in(replay: Replay, declared: dict[Any, Any]) -> Handle:
    """For a run that has only a model for each key, or another library's."""
    model = NaiveBayes(features=declared)
    for label, x in replay.sample:
        with suppress(EventError):
            model.learn_one(x, replay.labels[label])
    return Handle(model)


def ranking(replay: Replay, model: Handle | None) -> list[dict[str, Any]]:
    """The features with most points first. `alone` is None if there are too few records."""
    if not (model and model.learned()):
        model = _stand_in(replay, model.declared() if model else {})
    points, kinds = _points(replay, model), model.learned()
    classes = np.array([label for label, _ in replay.sample])
    classes = np.minimum(classes, 1) if replay.positive else classes
    judged = [c for c, n in Counter(classes.tolist()).most_common(10) if n >= _FEWEST_RECORDS]
    names = sorted(filter(None, kinds), key=lambda name: -points.get(name, 0))
    rows = []
    for name in names[:_MOST_FEATURES]:
        values = [x.get(name) for _, x in replay.sample]
        alone = _alone(values, kinds[name], classes, judged) if len(judged) > 1 else None
        rows.append({"name": name, "points": points.get(name, 0.0), "alone": alone})
    return rows

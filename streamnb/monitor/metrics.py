"""How good the predictions have been: over all labelled records, and over the latest ones."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

WINDOW = 1000  # records
_LEAST_PROBABILITY = 1e-6  # for log loss
_HISTORY_POINTS = 240
_SCORE_BINS = 8192

# The label, the prediction, the probability that the label and the positive class got, the weight.
Outcome = tuple[str, str, float, float, float]


class _Tally:
    """Sums from which every metric follows. Outcomes with a negative weight are taken back."""

    def __init__(self, positive: str | None) -> None:
        self.positive = positive
        self.confusion: Counter[tuple[str, str]] = Counter()
        self.loss = 0.0
        # The weight of negatives and of positives, by the score that the positive class got.
        self.scores = np.zeros((2, _SCORE_BINS if positive else 0))

    def add(self, outcomes: Sequence[Outcome]) -> "_Tally":
        if not outcomes:
            return self
        labels, predictions, given, scores, weights = zip(*outcomes, strict=True)
        losses = np.log(np.maximum(np.fromiter(given, float, len(given)), _LEAST_PROBABILITY))
        if weights.count(1.0) == len(weights):
            self.confusion.update(zip(labels, predictions, strict=True))
            self.loss -= float(losses.sum())
        else:
            for label, prediction, weight in zip(labels, predictions, weights, strict=True):
                self.confusion[label, prediction] += weight
            self.loss -= float((losses * weights).sum())
        if self.positive:
            rows = np.array([label == self.positive for label in labels], np.intp)
            np.add.at(self.scores, (rows, _score_bins(np.array(scores))), weights)
        return self

    def report(self) -> dict[str, Any] | None:
        confusion: dict[str, dict[str, float]] = {}
        actual: Counter[str] = Counter()
        predicted: Counter[str] = Counter()
        right: Counter[str] = Counter()
        for (label, prediction), weight in sorted(dict(self.confusion).items()):
            if weight > 0:
                confusion.setdefault(label, {})[prediction] = weight
                actual[label] += weight
                predicted[prediction] += weight
                right[label] += weight * (label == prediction)
        total = actual.total()
        if not total:
            return None
        accuracy = right.total() / total
        chance = sum(actual[label] * predicted[label] for label in actual) / total**2
        return {
            "weight": total,
            "accuracy": accuracy,
            "baseline": max(actual.values()) / total,
            "log_loss": self.loss / total,
            "kappa": _ratio(accuracy - chance, 1 - chance),
            "precision": {y: _ratio(right[y], predicted[y]) for y in sorted({*actual, *predicted})},
            "recall": {y: _ratio(right[y], actual[y]) for y in sorted({*actual, *predicted})},
            "confusion": confusion,
        } | (_areas(self.scores) if self.positive else {})


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None


def _score_bins(probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
    """Even in asinh(log odds), which keeps the ranks of Naive Bayes' extreme probabilities."""
    odds = np.log(np.maximum(probabilities, 1e-300) / np.maximum(1 - probabilities, 1e-17))
    return ((np.arcsinh(odds) + 7.25) * (_SCORE_BINS / 11.7)).astype(np.intp)


def _areas(scores: NDArray[np.float64]) -> dict[str, float | None]:
    negatives, positives = np.maximum(scores[:, ::-1], 0)
    if not negatives.any() or not positives.any():
        return {"roc_auc": None, "pr_auc": None}
    found, alarms = positives.cumsum(), negatives.cumsum()
    precision = found / np.maximum(found + alarms, 1e-300)
    return {
        "roc_auc": float((negatives * (found - positives / 2)).sum() / (found[-1] * alarms[-1])),
        "pr_auc": float((positives * precision).sum() / found[-1]),
    }


class Metrics:
    def __init__(self, positive: str | None, stored: Mapping[str, Any] | None = None) -> None:
        self._overall = _Tally(positive)
        self._recent: deque[Outcome] = deque(maxlen=WINDOW)
        self._count = 0
        self.history: list[list[float]] = []  # [records, recent accuracy, recent baseline]
        if stored:
            self._overall.confusion.update({(y, p): w for y, p, w in stored["confusion"]})
            self._overall.loss, self._count = stored["loss"], stored["count"]
            self.history = stored["history"]
            if stored["positive"] == positive:  # otherwise the stored scores are another class's
                self._overall.scores = np.array(stored["scores"])
                self._recent.extend(map(tuple, stored["recent"]))

    def add(self, outcomes: Sequence[Outcome]) -> None:
        self._overall.add(outcomes)
        while outcomes:
            last = int(self.history[-1][0]) if self.history else 0
            due = max(1, last + max(10, last // (_HISTORY_POINTS // 4)) - self._count)
            part, outcomes = outcomes[:due], outcomes[due:]
            self._recent.extend(part)
            self._count += len(part)
            if len(part) == due:
                self._add_to_history()

    def _add_to_history(self) -> None:
        if recent := _Tally(None).add(self._recent).report():
            self.history.append([self._count, recent["accuracy"], recent["baseline"]])
        if len(self.history) > _HISTORY_POINTS:
            self.history = self.history[::2]

    def correct(self, old: Outcome, new: Outcome) -> None:
        """Replace an outcome whose label has changed."""
        self._overall.add([(*old[:4], -old[4]), new])
        if old in self._recent:
            self._recent[self._recent.index(old)] = new

    def overall(self) -> dict[str, Any] | None:
        return self._overall.report()

    def recent(self) -> dict[str, Any] | None:
        return _Tally(self._overall.positive).add(list(self._recent)).report()

    def export(self) -> dict[str, Any]:
        return {
            "confusion": [[*pair, weight] for pair, weight in self._overall.confusion.items()],
            "loss": self._overall.loss,
            "count": self._count,
            "positive": self._overall.positive,
            "scores": self._overall.scores.copy(),
            "recent": list(map(list, self._recent)),
            "history": self.history.copy(),
        }

"""How good the predictions have been: over all labelled records, and over the latest ones."""

import uuid
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import erasure
from ._tally import WINDOW as WINDOW
from ._tally import MetricSums


def _report(tally: MetricSums) -> dict[str, Any] | None:
    confusion: dict[str, dict[str, float]] = {}
    actual: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    right: Counter[str] = Counter()
    for label, prediction, weight in tally.confusion():
        if weight > 0:
            weight = int(weight) if weight.is_integer() else weight  # a count reads as one in JSON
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
        "log_loss": tally.loss / total,
        "kappa": _ratio(accuracy - chance, 1 - chance),
        "precision": {y: _ratio(right[y], predicted[y]) for y in sorted({*actual, *predicted})},
        "recall": {y: _ratio(right[y], actual[y]) for y in sorted({*actual, *predicted})},
        "confusion": confusion,
    } | (areas(tally.scores) if tally.positive else {})


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None


def areas(scores: NDArray[np.float64]) -> dict[str, float | None]:
    """From the weights of negatives and of positives at each score, the lowest first."""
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
        self.observer = tally = MetricSums(positive)
        if stored:
            same = stored["positive"] == positive  # otherwise the stored scores are another class's
            tally.restore(stored["confusion"], stored["recent"] if same else [])
            tally.loss, tally.count = stored["loss"], stored["count"]
            tally.records, tally.labels = stored.get("labelled", (0, 0))
            tally.history = stored["history"]
            if same:
                tally.scores[:] = stored["scores"]

    def add(self, outcomes: Iterable[Sequence[Any]]) -> None:
        self.observer.add(outcomes)

    @property
    def history(self) -> list[list[float]]:
        return self.observer.history

    @property
    def labelled_share(self) -> float | None:
        """Of the records that were scored, those whose label is settled, and so is measured."""
        tally = self.observer
        return _ratio(min(tally.labels, tally.records), tally.records)

    def overall(self) -> dict[str, Any] | None:
        return _report(self.observer)

    def recent(self) -> dict[str, Any] | None:
        tally = MetricSums(self.observer.positive)
        tally.add(self.observer.recent())
        return _report(tally)

    def texts(self) -> set[str]:
        """Its classes, whole and word by word."""
        return set(erasure.texts_in(list(self.observer.numbers)))

    def erase(self, gone: set[str], held: set[str]) -> None:
        """A class in `gone` loses its name, and keeps its counts."""
        for label in gone.intersection(self.observer.numbers):
            self.observer.rename(label, f"(erased {uuid.uuid4().hex[:8]})")

    def export(self) -> dict[str, Any]:
        tally = self.observer
        return {
            "confusion": tally.confusion(),
            "loss": tally.loss,
            "count": tally.count,
            "labelled": [tally.records, tally.labels],
            "positive": tally.positive,
            "scores": tally.scores.copy(),
            "recent": tally.recent(),
            "history": tally.history,
        }

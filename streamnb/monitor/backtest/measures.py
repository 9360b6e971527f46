"""Exact measures of a replay's cases. Rates follow the records' weights, and counts do not."""

from typing import Any

import numpy as np

from ...records.times import written
from ..metrics import areas
from .replay import DAY, Array, Replay, grouped

_LEAST_PROBABILITY = 1e-6  # as in the running log loss
_CALIBRATION_EDGES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_PERIODS = {"hour": 3600.0, "day": DAY, "week": 7 * DAY, "30 days": 30 * DAY, "year": 365 * DAY}
_MOST_PERIODS = 45
_CURVE_STEPS = 200

Rows = list[dict[str, Any]]


def losses(cases: Array) -> Array:
    return np.asarray(-np.log(np.maximum(cases["given"], _LEAST_PROBABILITY)))


def levels_among(cuts: Array, values: Array) -> Array:
    """Each cut is a level of its own, and so is each span between two."""
    return np.searchsorted(cuts, values, "left") + np.searchsorted(cuts, values, "right")


def by_level(levels: Array, positive: Array, weights: Array | None) -> Array:
    """The weights of negatives and of positives at each level."""
    size = int(levels.max()) + 1
    return np.bincount(levels + size * positive, weights, 2 * size).reshape(2, size).astype(float)


def _by_score(cases: Array) -> tuple[Array, Array]:
    scores, levels = np.unique(cases["score"], return_inverse=True)
    return scores, by_level(levels, cases["label"] == 0, cases["weight"])


def overall(cases: Array, has_positive: bool) -> dict[str, Any]:
    weights = cases["weight"]
    shares = np.bincount(cases["label"], weights) / weights.sum()
    found = areas(_by_score(cases)[1]) if has_positive else {}
    held = shares[shares > 0]
    return {
        "records": len(cases),
        "positives": int((cases["label"] == 0).sum()) if has_positive else None,
        "accuracy": float(np.average(cases["label"] == cases["prediction"], weights=weights)),
        "log_loss": float(np.average(losses(cases), weights=weights)),
        "roc_auc": found.get("roc_auc"),
        "average_precision": found.get("pr_auc"),
        # What one would get who knew the share of each class, and nothing of the records.
        "baseline": {
            "accuracy": float(shares.max()),
            "log_loss": abs(float(held @ np.log(held))),
            "roc_auc": 0.5 if has_positive else None,
            "average_precision": float(shares[0]) if has_positive else None,
        },
    }


def classes(replay: Replay) -> Rows:
    cases, size = replay.cases, len(replay.labels)
    label, prediction, weights = cases["label"], cases["prediction"], cases["weight"]
    counts = np.bincount(label, minlength=size)
    actual, predicted = np.bincount(label, weights, size), np.bincount(prediction, weights, size)
    right = np.bincount(label, weights * (label == prediction), size)
    return [
        {
            "label": replay.labels[c],
            "records": int(counts[c]),
            "precision": float(right[c] / predicted[c]) if predicted[c] else None,
            "recall": float(right[c] / actual[c]),
        }
        for c in np.argsort(-counts, kind="stable")
        if counts[c]
    ]


def precision_recall(cases: Array) -> Rows:
    """Enough points of the curve to draw it, from the highest threshold down."""
    scores, weights = _by_score(cases)
    alarms, found = weights[:, ::-1].cumsum(axis=1)
    if not found[-1]:
        return []
    recall = found / found[-1]
    steps = np.unique(np.searchsorted(recall, np.linspace(0, 1, _CURVE_STEPS + 1)))
    return [
        {
            "threshold": float(scores[-1 - i]),
            "recall": float(recall[i]),
            "precision": float(found[i] / (found[i] + alarms[i])),
        }
        for i in steps
    ]


def calibration(cases: Array) -> Rows:
    return [
        {
            "records": len(rows),
            "score": float(np.average(cases["score"][rows], weights=cases["weight"][rows])),
            "share": float(np.average(cases["label"][rows] == 0, weights=cases["weight"][rows])),
        }
        for _, rows in grouped(np.digitize(cases["score"], _CALIBRATION_EDGES))
    ]


def periods(replay: Replay) -> dict[str, Any]:
    """Spans of the calendar in UTC or, where records have no times, tenths of them."""
    cases, times = replay.cases, replay.cases["time"]
    if replay.timed:
        fitting = (name for name, span in _PERIODS.items() if np.ptp(times) < _MOST_PERIODS * span)
        unit = next(fitting, "year")
        span = _PERIODS[unit]
        start = times.min() // min(span, DAY) * min(span, DAY)
        keys = start + (times - start) // span * span
    else:
        unit, keys = "tenth", np.arange(len(cases)) * 10 // len(cases)
    rows = [
        {"start": written(key) if replay.timed else int(places[0]) + 1}
        | overall(cases[places], replay.positive is not None)
        for key, places in grouped(keys)
    ]
    return {"period": unit, "periods": rows}


def top(cases: Array, count: int, seconds: float) -> dict[str, Any]:
    """Of the `count` highest scores in each span. Records that tie for the last place share it."""
    flagged = found = 0.0
    for _, rows in grouped(cases["time"] // seconds):
        scores, positive = cases["score"][rows], cases["label"][rows] == 0
        taken = min(count, len(rows))
        last = np.partition(scores, -taken)[-taken]
        above = scores > last
        found += positive[above].sum() + (taken - above.sum()) * positive[scores == last].mean()
        flagged += taken
    positives = (cases["label"] == 0).sum()
    return {
        "count": count,
        "seconds": seconds,
        "flagged": int(flagged),
        "precision": float(found / flagged),
        "recall": float(found / positives) if positives else None,
    }

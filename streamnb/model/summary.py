"""A model in brief, as plain data for people: `streamnb inspect` and the dashboard show it."""

from typing import Any

import numpy as np

from ..records.spelling import as_text
from ._kernel import Kernel
from .classifier import Classifier
from .frames import Array
from .likelihoods._schema import TEXT_KINDS

_LISTED_VALUES = 20
_GRID = np.linspace(-4, 4, 17)  # standard deviations, for averaging over a normal curve


def entries(feature: dict[str, Any]) -> tuple[Array, Array, Array]:
    """The row, the class and the weight of each count that is not zero."""
    rows, classes = np.nonzero(feature["counts"])
    dense = rows, classes, feature["counts"][rows, classes]
    if "sparse" in feature:
        rows, classes, weights = map(np.concatenate, zip(dense, feature["sparse"], strict=True))
        return rows, classes, weights
    return dense


def title_of(name: Any) -> str:
    return "(word counts)" if name is None else as_text(name)


def value_of(key: Any) -> str:
    return "(other values)" if key == () else as_text(key)


def _gaussian(feature: dict[str, Any]) -> dict[str, Any]:
    weights, means, smoothed = feature["weights"], feature["means"], feature["smoothed_variances"]
    bits, deviations = 0.0, np.sqrt(feature["variances"])
    if smoothed is not None and weights.any():
        # The mean of log2 P(class | x) / P(class) over the curves of the heaviest classes.
        top = np.argsort(-weights)[: min(50, np.count_nonzero(weights))]
        prior, mean, sd = weights[top] / weights[top].sum(), means[top], np.sqrt(smoothed[top])
        z = ((mean[:, None] + sd[:, None] * _GRID)[..., None] - mean) / sd
        with np.errstate(all="ignore"):
            mixture = np.logaddexp.reduce(np.log(prior / sd) - z * z / 2, axis=-1)
        own = -np.log(sd)[:, None] - _GRID**2 / 2
        density = np.exp(-(_GRID**2) / 2)
        bits = float(prior @ (own - mixture) @ density / density.sum() / np.log(2))
    return {"information": bits, "means": means.tolist(), "deviations": deviations.tolist()}


def _counted(feature: dict[str, Any]) -> dict[str, Any]:
    rows, classes, weights = entries(feature)
    height, width = len(feature.get("keys", feature["counts"])), len(feature["weights"])
    by_row, by_class = np.bincount(rows, weights, height), np.bincount(classes, weights, width)
    # Each row's part of the mutual information, in bits, between values and classes.
    total = max(weights.sum(), 1e-300)
    with np.errstate(all="ignore"):
        terms = weights / total * np.log2(weights / by_row[rows] / (by_class[classes] / total))
    parts = np.bincount(rows, np.nan_to_num(terms, posinf=0), height)
    result: dict[str, Any] = {"information": float(parts.sum())}
    if "cuts" in feature:
        return result | {"cuts": feature["cuts"].tolist(), "counts": feature["counts"].tolist()}
    keys = feature["keys"]
    rank = parts if feature["kind"] in TEXT_KINDS else by_row
    listed = [row for row in np.argsort(-rank)[:_LISTED_VALUES] if keys[row] is not None]
    return result | {
        "distinct": len(keys) - keys.count(None),
        "overflows": feature["overflows"],
        "values": [value_of(keys[row]) for row in listed],
        "counts": [
            np.bincount(classes[rows == row], weights[rows == row], width).astype(float).tolist()
            for row in listed
        ],
        "totals": by_class.astype(float).tolist(),
    }


def summary(model: Classifier, most: int | None = None) -> dict[str, Any]:
    """Features come most informative first. Their lists follow the order of "classes"."""
    names = None if most is None else {None, *list(model._kinds())[:most]}  # None: the word counts
    return summary_of(model, model._describe(names))


def summary_of(model: Classifier, described: dict[str, Any]) -> dict[str, Any]:
    features = {}
    for name, feature in described["features"].items():
        details = _gaussian(feature) if feature["kind"] == "gaussian" else _counted(feature)
        details["information"] = max(0.0, details["information"])
        features[title_of(name)] = {
            "kind": feature["kind"],
            "weights": feature["weights"].tolist(),
        } | details
    parameters = model._settings()
    if isinstance(model, Kernel):
        parameters["numeric"] = model._numeric_in_use()
    return described | {
        "model": model._TYPE,
        "parameters": parameters,
        "classes": {as_text(label): weight for label, weight in described["classes"].items()},
        "arcs": {as_text(child): as_text(parent) for child, parent in described["arcs"].items()},
        "labels": list(map(as_text, described["classes"])),
        "feature_count": model._feature_count,
        "features": dict(sorted(features.items(), key=lambda item: -item[1]["information"])),
    }

"""All that a model has counted, as plain rows."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .classifier import Classifier
from .summary import entries, title_of, value_of

# No cell is None, so that every library finds each column's type in the first row.
_BLANK = {"feature": "", "kind": "", "class": "", "value": ""} | dict.fromkeys(
    ("low", "high", "weight", "share", "mean", "deviation"), math.nan
)


def _moments(feature: dict[str, Any]) -> Iterator[tuple[int, dict[str, Any]]]:
    columns = feature["weights"], feature["means"], np.sqrt(feature["variances"])
    for c, (weight, mean, deviation) in enumerate(np.transpose(columns).tolist()):
        if weight:
            yield c, {"weight": weight, "mean": mean, "deviation": deviation}


def _counts(feature: dict[str, Any]) -> Iterator[tuple[int, dict[str, Any]]]:
    rows, classes, weights = entries(feature)
    # A word is in a share of a class's records. Any other count is a share of all its counts.
    totals = feature["weights"] if feature["kind"] == "bernoulli" else np.bincount(classes, weights)
    edges = [-math.inf, *feature["cuts"].tolist(), math.inf] if "cuts" in feature else None
    for i in np.lexsort((classes, rows)):
        row, c = rows[i], classes[i]
        cells: dict[str, Any] = {
            "weight": float(weights[i]),
            "share": float(weights[i] / totals[c]),
        }
        if edges:
            low, high = edges[row : row + 2]
            yield c, cells | {"value": f"[{low!r}, {high!r})", "low": low, "high": high}
        elif feature["keys"][row] is not None:
            yield c, cells | {"value": value_of(feature["keys"][row])}


def describe(model: Classifier) -> list[dict[str, Any]]:
    if not model._is_describable:
        raise ValueError("this blend has other River models in it: describe one of its `models`")
    described = model._describe()
    classes = described["classes"]
    labels, total = list(classes), sum(classes.values())
    rows = [
        _BLANK | {"kind": "prior", "class": label, "weight": weight, "share": weight / (total or 1)}
        for label, weight in classes.items()
    ]
    for name, feature in described["features"].items():
        head = _BLANK | {"feature": title_of(name), "kind": feature["kind"]}
        found = _moments(feature) if feature["kind"] == "gaussian" else _counts(feature)
        rows += [head | {"class": labels[c]} | cells for c, cells in found]
    return rows

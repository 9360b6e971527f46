"""Finds the features that have a new value in nearly every record."""

import shlex
from typing import Any

_LEAST_RECORDS = 30
_DISTINCT_SHARE = 0.8


def _advice(name: str, feature: dict[str, Any], events_by_weight: float) -> str | None:
    if feature["kind"] != "categorical":
        return None
    records = sum(feature["weights"]) * events_by_weight
    values = feature["distinct"] + feature["overflows"]
    if records < _LEAST_RECORDS or values < _DISTINCT_SHARE * records:
        return None
    start = "nearly every record has a new value, so it looks like"
    if 2 * sum(len(value.split()) > 2 for value in feature["values"]) > len(feature["values"]):
        flag = f"--feature {shlex.quote(f'{name}=multinomial')}"
        return f"{start} free text. To learn its words, start a new state with {flag}"
    return f"{start} an id. Name it with --id {shlex.quote(name)}, or drop it with --ignore"


def with_ids_marked(summary: dict[str, Any]) -> dict[str, Any]:
    """Such a feature seems to tell the class exactly, but says nothing about the next record."""
    events_by_weight = summary["events_learned"] / (sum(summary["classes"].values()) or 1)
    features = dict(summary["features"])
    for name, feature in summary["features"].items():
        if advice := _advice(name, feature, events_by_weight):
            features[name] = features.pop(name) | {"information": 0.0, "advice": advice}
    return summary | {"features": features}

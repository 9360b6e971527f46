"""What `streamnb inspect` says about keys."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.table import Table

from .logs import printable
from .tables import percent, table_of

_FIGURES = ["events", "accuracy", "recent accuracy", "log loss"]


def _figures(events: int, metrics: Mapping[str, Any]) -> list[str]:
    loss = "" if metrics["log_loss"] is None else f"{metrics['log_loss']:.3f}"
    return [f"{events:,}", percent(metrics["accuracy"]), percent(metrics["recent_accuracy"]), loss]


def listed(keys: Mapping[str, Any]) -> Iterator[str | Table]:
    kind = "each isolated" if keys["isolated"] else "beside the shared model"
    yield printable(f"keys by {keys['field']}: {keys['count']:,}, {kind}. --key shows one.")
    for name in ("largest", "worst"):
        if rows := [[each["key"], *_figures(each["events_learned"], each)] for each in keys[name]]:
            yield table_of([f"{name} keys", *_FIGURES], rows)


def described(facts: Mapping[str, Any]) -> Iterator[Table]:
    row = facts["key"], *_figures(facts["events_learned"], facts["metrics"])
    yield table_of(["key", *_FIGURES], [row])
    if "views" in facts:
        yield table_of(["view", "weight"], [(k, percent(w)) for k, w in facts["views"].items()])

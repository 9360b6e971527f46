"""A backtest's findings on the terminal."""

from typing import Any

from rich.console import Console
from rich.table import Table

from .logs import printable
from .tables import percent, table_of

_MEASURES = {
    "average_precision": "average precision",
    "roc_auc": "ROC area",
    "log_loss": "log loss",
    "accuracy": "accuracy",
}
_FEATURES = _CLASSES = 5
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def _opening(found: dict[str, Any]) -> str:
    text = f"{found['records']:,} records"
    if found["first"]:
        text += f" from {found['first'][:16]} to {found['last'][:16]} UTC"
    if found["positive"]:
        text += f", {found['positives']:,} with the label {found['positive']}"
    return f"{text}. {found['left_out']}".strip()


def _difference(other: dict[str, Any], name: str) -> list[str]:
    row = other["differences"][name]
    interval = " to ".join(f"{end:+.4f}" for end in row["interval"] or ())
    figures = f"{other[name]:.4f}", f"{row['difference']:+.4f}"
    return [_MEASURES[name], *figures, interval, row["verdict"]]


def _thresholds(thresholds: list[dict[str, Any]]) -> Table:
    step = 1 + len(thresholds) // 7
    rows = [
        (
            row["threshold"],
            f"{row['flagged']:,}",
            f"{row['share']:.2%}",
            percent(row["precision"]),
            percent(row["recall"]),
            row["note"] or "",
        )
        for place, row in enumerate(thresholds)
        if row["note"] or not place % step
    ]
    return table_of(["threshold", "flagged", "of all", "precision", "recall", ""], rows)


def _precision(decision: dict[str, Any]) -> str:
    if decision["unknown"] and decision["precision"] is not None:
        return f"{decision['least_precision']:.0%} to {decision['precision']:.0%}"
    return percent(decision["precision"])


def _decisions(decisions: list[dict[str, Any]]) -> Table:
    rows = [
        (
            row["name"],
            f"{row['records']:,}",
            "" if row["per_day"] is None else f"{row['per_day']:,.1f}",
            _precision(row),
            percent(row["recall"]),
            "" if row["stake_caught"] is None else f"{row['stake_caught']:,.0f}",
            f"{row['unknown']:,}",
        )
        for row in decisions
    ]
    headings = ["decision", "records", "a day", "precision", "recall", "stake caught", "unknown"]
    return table_of(headings, rows)


def _span(seconds: float) -> str:
    unit = next((unit for unit, size in _UNITS.items() if seconds >= size), "s")
    return f"{seconds / _UNITS[unit]:.1f}{unit}"


def _delays(delays: dict[str, Any]) -> Table:
    commonest = sorted(delays.items(), key=lambda pair: -pair[1]["labels"])[:_CLASSES]
    rows = [
        (label, f"{row['labels']:,}", *(_span(row[name]) for name in ("median", "p90", "p99")))
        for label, row in commonest
    ]
    return table_of(["class", "labels", "median delay", "90% within", "99% within"], rows)


def show(found: dict[str, Any]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)

    def say(text: str) -> None:
        console.print(printable(text), soft_wrap=True)

    say(_opening(found))
    say(found["about_labels"])
    rows = [
        (title, f"{found[name]:.4f}", f"{found['baseline'][name]:.4f}")
        for name, title in _MEASURES.items()
        if found[name] is not None
    ]
    if top := found["top"]:
        guess = found["positives"] / found["records"]
        rows.append((f"precision, top {top['given']}", f"{top['precision']:.4f}", f"{guess:.4f}"))
    console.print(table_of(["", "model", "guessing"], rows))
    if not found["positive"]:
        say("For the areas, curves and thresholds, name a class with --positive.")
    if found["thresholds"]:
        console.print(_thresholds(found["thresholds"]))
    if found["decisions"]:
        console.print(_decisions(found["decisions"]))
    if any(row["p99"] for row in found["delays"].values()):
        console.print(_delays(found["delays"]))
    if features := [
        (row["name"], f"{row['points']:+.2f}", f"{row['alone']:.3f}" if row["alone"] else "")
        for row in found["features"][:_FEATURES]
    ]:
        console.print(table_of(["feature", "points", "ROC area alone"], features))
    for other in found["against"]:
        say(
            f"Against {other['name']}, on {other['records']:,} records, "
            f"resampled as {other['blocks']:,} whole {other['resampled']}:"
        )
        headings = ["", "other", "difference", "95% interval", "this run is"]
        console.print(table_of(headings, [_difference(other, n) for n in other["differences"]]))

"""`streamnb inspect`."""

import sys
from collections.abc import Callable
from typing import Any

import msgspec
from rich.console import Console

from ..decision._decision import decisions
from ..labels.report import report as label_report
from ..model.handle import Handle
from ..model.slots import comparison
from ..monitor.ids import with_ids_marked
from ..monitor.metrics import WINDOW, Metrics
from ..monitor.watch import stored_alerts
from ..runtime import per_key
from ..state import migrations, storage
from . import keys
from .logs import printable
from .progress import COUNT_NAMES, challenger_lines, decision_lines, label_lines, quality
from .tables import percent, table_of

_WIDEST_CONFUSION = 8  # classes; --json has any matrix


def _gathered(path: str) -> dict[str, Any]:
    parts = storage.read(path, thorough=True)
    run = migrations.current(parts.get("run", {}))
    metrics = Metrics(run.get("settings", {}).get("positive"), run.get("metrics"))
    return with_ids_marked(Handle.revive(parts["model"]).summary()) | {
        **per_key.listing_in(run),
        "settings": run.get("settings", {}),
        "counts": run.get("counts", {}),
        "waiting": run.get("labels", {}).get("sizes", {}),
        "labels": label_report(run.get("labels"), run.get("counts", {})),
        "challengers": {
            entry["name"]: comparison.report(entry.get("comparison"))
            for entry in run.get("models", {}).get("challengers", ())
        },
        "decisions": decisions(run.get("settings", {}).get("decide", ()), run.get("decision")),
        "positions": {
            name: at
            for name, at in run.get("positions", {}).items()
            if at and not name.startswith("unused:")
        },
        "metrics": {"overall": metrics.overall(), "recent": metrics.recent()},
        "alerts": stored_alerts(run.get("watch")),
    }


def _amount(weight: float) -> str:
    return f"{weight:,.2f}".removesuffix(".00")


def _detail(feature: dict[str, Any]) -> str:
    if "cuts" in feature:
        return f"{len(feature['counts'])} bins"
    if "distinct" in feature:
        past = f", {feature['overflows']:,} past the cap" if feature["overflows"] else ""
        return f"{feature['distinct']:,} values{past}"
    means = [mean for mean, n in zip(feature["means"], feature["weights"], strict=True) if n] or [0]
    return f"class means {min(means):.4g} to {max(means):.4g}"


def _position(position: dict[str, Any]) -> str:
    if "offsets" in position:
        return ", ".join(f"partition {p} at {offset:,}" for p, offset in position["offsets"])
    if "batch" in position:
        return f"batch {position['batch']:,} of the query {position['query']}"
    return ", ".join(
        f"{position[unit]:,} {unit}" for unit in ("lines", "bytes") if unit in position
    )


def show(path: str, as_json: bool, key: str | None = None) -> None:
    facts = _gathered(path) if key is None else per_key.describe_stored(path, key)
    if as_json:
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(facts)) + b"\n")
        return
    console = Console(markup=False, highlight=False, emoji=False)

    def say(text: str) -> None:
        console.print(printable(text), soft_wrap=True)

    if key is not None:
        console.print(*keys.described(facts))
        _show_model(facts, None, console, say)
        return
    isolated = facts["settings"].get("isolate")
    events = facts["events_learned"]
    if isolated:
        events = facts["counts"].get("learned", 0) - facts["counts"].get("erased", 0)
    given = ", ".join(f"{k}={v}" for k, v in facts["parameters"].items() if v and k != "features")
    say(f"{events:,} events learned by the model {facts['model']} ({given})")
    if counts := [
        f"{facts['counts'][k]:,} {v}" for k, v in COUNT_NAMES.items() if facts["counts"].get(k)
    ]:
        say(f"records: {', '.join(counts)}")
    if any(facts["waiting"].values()):
        say("waiting: " + ", ".join(f"{n:,} {stage}" for stage, n in facts["waiting"].items()))
    for line in label_lines(facts["labels"], facts["waiting"]):
        say(line)
    for name, position in facts["positions"].items():
        say(f"{name}: {_position(position)}")
    overall, recent = facts["metrics"].values()
    for title, report in (("overall", overall), (f"last {WINDOW:,}", recent)):
        if report:
            say(f"{title}: {quality(report)}")
    for line in challenger_lines(facts["challengers"]) + decision_lines(facts["decisions"]):
        say(line)
    firing = facts["alerts"]["firing"]
    for alert in firing:
        say(f"ALERT since {alert['time']}, at {alert['source']}: {alert['message']}")
    for alert in [alert for alert in facts["alerts"]["latest"] if alert not in firing][-6:]:
        say(f"earlier, {alert['state']} at {alert['time']}: {alert['message']}")
    if not isolated:
        _show_model(facts, overall, console, say)
    for part in keys.listed(facts["keys"]) if "keys" in facts else ():
        console.print(part)


def _show_model(
    facts: dict[str, Any], overall: Any, console: Console, say: Callable[[str], None]
) -> None:
    classes = facts["classes"]
    scores = [(overall or {}).get(name, {}) for name in ("precision", "recall")]
    rows = [
        (
            label,
            _amount(w),
            percent(w / (sum(classes.values()) or 1)),
            *(percent(s.get(label)) for s in scores),
        )
        for label, w in sorted(classes.items())
    ]
    console.print(table_of(["class", "weight", "share", "precision", "recall"], rows))
    if overall and len(classes) <= _WIDEST_CONFUSION:
        cells = [
            (label, *(_amount(row.get(predicted, 0)) for predicted in sorted(classes)))
            for label, row in overall["confusion"].items()
        ]
        console.print(table_of(["actual \\ predicted", *sorted(classes)], cells))
    features = [
        (name, feature["kind"], _detail(feature), f"{feature['information']:.3f}")
        for name, feature in facts["features"].items()
    ]
    console.print(table_of(["feature", "kind", "", "bits about the class"], features, 3))
    for name, feature in facts["features"].items():
        if "advice" in feature:
            say(f"{name}: {feature['advice']}")
    if facts.get("arcs"):
        console.print(table_of(["feature", "depends on"], facts["arcs"].items(), 2))
    if facts.get("members"):
        members = [(member["name"], f"{member['weight']:.3f}") for member in facts["members"]]
        console.print(table_of(["member of the blend", "weight"], members))

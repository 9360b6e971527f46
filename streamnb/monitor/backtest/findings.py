"""All that a backtest reports, as plain data, with what should make its reader wary."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from ...errors import shown
from ...model.handle import Handle
from ...records.times import written
from . import features, measures
from .replay import Replay
from .thresholds import ThresholdTable

_SUSPECT_AREA = 0.99
_FEW_POSITIVES = 30


def findings(
    replay: Replay,
    model: Handle | None,
    settings: Any,
    top: tuple[int, float] | None,
    prompt_by_choice: bool,
) -> dict[str, Any]:
    """`model` is None if it is not one of ours. `prompt_by_choice` means that the user has said
    that labels come at once."""
    cases, positive = replay.cases, replay.positive
    found = measures.overall(cases, positive is not None) | {
        "positive": positive,
        "first": written(cases["time"].min()) if replay.timed else None,
        "last": written(cases["time"].max()) if replay.timed else None,
        "classes": measures.classes(replay),
        **_thresholds(replay, settings, top),
        "precision_recall": measures.precision_recall(cases) if positive else [],
        "calibration": measures.calibration(cases) if positive else [],
        **measures.periods(replay),
        "features": features.ranking(replay, model),
    }
    warnings = [] if prompt_by_choice else list(_about_time(replay))
    if replay.all_unfinished:
        warnings.append(
            "Every measured record is too near the end of the data for its label to be sure, so "
            "the figures lean toward the default label, or the class that is reported sooner. "
            "Give more data."
        )
    return found | {"warnings": [*warnings, *_about_features(found), *_about_classes(found)]}


def _thresholds(replay: Replay, settings: Any, top: tuple[int, float] | None) -> dict[str, Any]:
    if not replay.positive:
        return {"top": None, "thresholds": [], "volumes": []}
    table, marked, highest = ThresholdTable(replay), {}, None
    if settings.flag_rate:
        marked["--flag-rate"] = table.for_share(settings.flag_rate)
    elif settings.threshold is not None:
        marked["this run"] = settings.threshold
    elif len(replay.labels) <= 2:
        marked["this run"] = 0.5
    if top:
        marked["--top"] = table.for_rate(*top)
        highest = measures.top(replay.cases, *top) | {"threshold": marked["--top"]}
    return {"top": highest, "thresholds": table.rows(marked), "volumes": table.volumes()}


def _is_time(value: Any) -> bool:
    try:
        return isinstance(value, date) or ("-" in value and bool(datetime.fromisoformat(value)))
    except (TypeError, ValueError):
        return False


def _about_time(replay: Replay) -> Iterator[str]:
    risk = "If labels really come later, these results are too good"
    if replay.timed and (share := replay.cases["prompt"].mean()) > 0.5:
        yield (
            f"{share:.0%} of the labels were used at once, although the records have times. "
            f"{risk}: give --label-delay or --label-time. If not, give --label-delay 0s."
        )
    elif not replay.timed:
        for name in [name for name, value in replay.sample[0][1].items() if _is_time(value)][:1]:
            yield (
                f"Labels were used at once, although the field {shown(name)} holds times. "
                f"{risk}: name it with --time, and give --label-delay."
            )


def _about_features(found: dict[str, Any]) -> Iterator[str]:
    for feature in found["features"]:
        if (feature["alone"] or 0) >= _SUSPECT_AREA:
            yield (
                f"The feature {shown(feature['name'])} alone predicts the label almost perfectly "
                f"(ROC area {feature['alone']:.3f}). If its value is known only after the "
                "outcome, it leaks the label: leave it out with --ignore."
            )


def _about_classes(found: dict[str, Any]) -> Iterator[str]:
    positive, count = shown(found["positive"]), found["positives"]
    if count == 0:
        labels = ", ".join(shown(row["label"]) for row in found["classes"][:10])
        yield f"No measured record has the label {positive} of --positive. They have {labels}."
    elif count == found["records"]:
        yield (
            f"Every measured record has the label {positive}, so there are no areas. "
            "If only those records get a label, give --default-label for the rest."
        )
    elif count and count < _FEW_POSITIVES:
        yield f"Only {count} of the records have the label {positive}, so the areas are rough."

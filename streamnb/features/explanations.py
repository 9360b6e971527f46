"""The names of the features, and what they say in plain words."""

import re
from typing import Any

from ..config.parsing import spelled
from ..config.settings import Settings

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def length(seconds: float) -> str:
    unit, size = next((pair for pair in _UNITS if seconds >= 1.5 * pair[1]), _UNITS[-1])
    count = round(seconds / size)
    return f"{count:,} {unit}{'s' * (count != 1)}"


def memory(seconds: float) -> str:
    unit, size = next((pair for pair in _UNITS if not seconds % pair[1]), _UNITS[-1])
    return f"{seconds / size:g}-{unit}"


def _times(ratio: float, mean: str) -> str:
    if ratio < 0:  # the number has both signs
        return f"{1 - ratio:,.1f} typical sizes below {mean}"
    return f"{ratio:,.{2 if ratio < 1 else 1}f} times {mean}"


def history_name(entity: str, what: str, subject: str | None, half_life: float | None) -> str:
    words = [what, subject] if what == "share" else [subject, what]
    words.append(None if half_life is None else spelled(half_life))
    return f"{entity}.{'_'.join(filter(None, words))}"


def is_taken(settings: Settings, name: str) -> bool:
    """Whether history, an activity or a distinct count may give a feature this name."""
    span = f"(?:{'|'.join(re.escape(spelled(half_life)) for half_life in settings.memory)})"
    endings = ["new|gap|waiting|run|run_age|last_label|share", f"(count|share|share_.+)_{span}"]
    endings += [f".+_(ratio|trend|peak)_{span}"]
    endings += [f"{re.escape(n)}_(gap|(count|.+_sum)_{span})" for n, _ in settings.activity]
    patterns = [rf"{re.escape(e)}\.({'|'.join(endings)})" for e in settings.entity_names]
    patterns += [re.escape(f"{one}.as_{other}.") + ".+" for one, other in settings.roles]
    patterns += [re.escape(f"{e}.distinct_{field}_") + span for e, field in settings.counted]
    return any(re.fullmatch(pattern, name) for pattern in patterns)


def _this(entity: str) -> str:
    return "this " + entity.replace(".as_", "-as-")


def share_sentence(
    share: float, counts: tuple[float, float] | None, entity: str, label: str, span: float | None
) -> str:
    """The feature is shrunk toward the share of all, so its counts are told where known."""
    place = _this(entity) if span is None else f"{_this(entity)}'s {memory(span)} memory"
    if counts is None:
        return f"the share of {label} for {place} is estimated at {share:.1%}"
    hits, labels = counts
    if labels < 0.05:
        return f"{place} has no labels"
    if span is None:
        return (
            f"{hits:,.0f} of {place}'s {labels:,.0f} labels {'is' if hits == 1 else 'are'} {label}"
        )
    return f"about {hits:,.1f} of the {labels:,.1f} labels in {place} are {label}"


def history_sentence(
    value: Any,
    label: str | None,
    longest: float,
    entity: str,
    what: str,
    subject: str | None,
    half_life: float | None,
) -> str:
    """`label` is the class that `run` is of."""
    this, span = _this(entity), "" if half_life is None else memory(half_life)
    match what:
        case "new":
            return f"{this} is new" if value else f"{this} has been seen before"
        case "gap":
            return f"{this} was last seen {length(value)} ago"
        case "waiting":
            return f"about {value:,.1f} of {this}'s recent records have no label yet"
        case "count":
            return f"{this} has about {value:,.1f} records in its {span} memory"
        case "ratio":
            return f"{subject} is about " + _times(value, f"{this}'s {span} mean")
        case "trend":
            mean = f"its {memory(longest)} mean"
            return f"{this}'s {span} mean {subject} is about {_times(value, mean)}"
        case "peak":
            height = _times(value, "its mean")
            return f"{this}'s highest {subject}, faded by its {span} memory, is {height}"
        case "run":
            last = f"{abs(value):,.0f} labels were" if abs(value) > 1 else "label was"
            return f"{this}'s last {last} {'' if value > 0 else 'not '}{label}"
        case "run_age":
            return f"{this}'s run of like labels began {length(value)} ago"
    return f"{this}'s last label {value}"


def table_sentence(key: str, column: str, value: Any) -> str:
    written = f"{value:,.6g}" if isinstance(value, float) else str(value)
    return f"{_this(key)}'s {column} is {written.lower() if isinstance(value, bool) else written}"


def activity_sentence(
    value: float, entity: str, activity: str, field: str | None, half_life: float | None
) -> str:
    if half_life is None:
        return f"{_this(entity)}'s last {activity} was {length(value)} ago"
    place = f"{_this(entity)}'s {memory(half_life)} memory"
    if field is None:
        return f"about {value:,.1f} {activity} events are in {place}"
    return f"the {activity} events in {place} have a total {field} of about {value:,.1f}"


def distinct_sentence(value: float, entity: str, field: str, half_life: float) -> str:
    values = f"about {value:,.1f} different values of {field}"
    return f"{_this(entity)} has had {values} in its {memory(half_life)} memory"


def calendar_sentence(what: str, value: float) -> str:
    if what == "hour":
        return f"it is {int(value):02}:{int(value % 1 * 60):02} UTC"
    return f"it is a {_WEEKDAYS[int(value)]}"

"""The names of history's features, and what they say in plain words."""

from typing import Any

from ..config.parsing import spelled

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


def history_sentence(
    value: Any,
    label: str | None,
    longest: float,
    entity: str,
    what: str,
    subject: str | None,
    half_life: float | None,
) -> str:
    """`label` is the class that `share` and `run` are of."""
    this, span = f"this {entity}", "" if half_life is None else memory(half_life)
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
            return f"{subject} is " + _times(value, f"{this}'s {span} mean")
        case "trend":
            mean = f"its {memory(longest)} mean"
            return f"{this}'s {span} mean {subject} is {_times(value, mean)}"
        case "peak":
            height = _times(value, "its mean")
            return f"{this}'s highest {subject}, faded by its {span} memory, is {height}"
        case "share" if half_life is None:
            return f"{value:.1%} of all of {this}'s labels are {label}"
        case "share":
            return f"{value:.1%} of the labels in {this}'s {span} memory are {subject or label}"
        case "run":
            last = f"{abs(value):,.0f} labels were" if abs(value) > 1 else "label was"
            return f"{this}'s last {last} {'' if value > 0 else 'not '}{label}"
        case "run_age":
            return f"{this}'s run of like labels began {length(value)} ago"
    return f"{this}'s last label {value}"


def calendar_sentence(what: str, value: float) -> str:
    if what == "hour":
        return f"it is {int(value):02}:{int(value % 1 * 60):02} UTC"
    return f"it is a {_WEEKDAYS[int(value)]}"

"""The names of history's features, and what they say in plain words."""

from collections.abc import Iterable
from typing import Any

from ..config.parsing import spelled
from ..config.settings import Settings
from ..records.fields import selection
from ..records.limits import LONGEST_NAME

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def _length(seconds: float) -> str:
    unit, size = next((pair for pair in _UNITS if seconds >= 1.5 * pair[1]), _UNITS[-1])
    count = round(seconds / size)
    return f"{count:,} {unit}{'s' * (count != 1)}"


def _memory(seconds: float) -> str:
    unit, size = next((pair for pair in _UNITS if not seconds % pair[1]), _UNITS[-1])
    return f"{seconds / size:g}-{unit}"


def _times(ratio: float, mean: str) -> str:
    if ratio < 0:  # the number has both signs
        return f"{1 - ratio:,.1f} typical sizes below {mean}"
    return f"{ratio:,.{2 if ratio < 1 else 1}f} times {mean}"


class Wording:
    def __init__(self, settings: Settings) -> None:
        self._spans, self._time = settings.memory, settings.time or "time"
        self._wanted = selection((), [n for n in settings.ignore if n not in settings.entity], ())
        self._meanings: dict[str, tuple[Any, ...]] = {}

    def name(self, entity: str | None, what: str, subject: str | None, memory: int | None) -> Any:
        """A feature's name, or None if --ignore leaves it out or a model would refuse it."""
        if memory is not None and memory < 0:
            return None
        words = [what, subject] if what == "share" else [subject, what]
        words.append(None if memory is None else spelled(self._spans[memory]))
        name = f"{entity or self._time}.{'_'.join(filter(None, words))}"
        self._meanings[name] = entity, what, subject, memory
        return name if self._wanted(name) and len(name) <= LONGEST_NAME else None

    def reasons(self, names: Iterable[str], values: dict[str, Any], label: Any) -> dict[str, str]:
        """A sentence for each of these features that history made. `label` is the tracked class."""
        return {
            name: self._sentence(values[name], label, *self._meanings[name])
            for name in names
            if name in self._meanings and name in values
        }

    def _sentence(
        self,
        value: Any,
        label: Any,
        entity: str,
        what: str,
        subject: str | None,
        memory: int | None,
    ) -> str:
        this, span = f"this {entity}", "" if memory is None else _memory(self._spans[memory])
        match what:
            case "new":
                return f"{this} is new" if value else f"{this} has been seen before"
            case "gap":
                return f"{this} was last seen {_length(value)} ago"
            case "waiting":
                return f"about {value:,.1f} of {this}'s recent records have no label yet"
            case "count":
                return f"{this} has about {value:,.1f} records in its {span} memory"
            case "ratio":
                return f"{subject} is " + _times(value, f"{this}'s {span} mean")
            case "trend":
                longest = f"its {_memory(self._spans[-1])} mean"
                return f"{this}'s {span} mean {subject} is {_times(value, longest)}"
            case "peak":
                height = _times(value, "its mean")
                return f"{this}'s highest {subject}, faded by its {span} memory, is {height}"
            case "share" if memory is None:
                return f"{value:.1%} of all of {this}'s labels are {label}"
            case "share":
                return f"{value:.1%} of the labels in {this}'s {span} memory are {subject or label}"
            case "run":
                last = f"{abs(value):,.0f} labels were" if abs(value) > 1 else "label was"
                return f"{this}'s last {last} {'' if value > 0 else 'not '}{label}"
            case "run_age":
                return f"{this}'s run of like labels began {_length(value)} ago"
            case "last_label":
                return f"{this}'s last label {value}"
            case "hour":
                return f"it is {int(value):02}:{int(value % 1 * 60):02} UTC"
        return f"it is a {_WEEKDAYS[int(value)]}"

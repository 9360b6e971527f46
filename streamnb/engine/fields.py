"""Takes the label, id, weight and time out of a record, which leaves its features."""

import math
import time
from datetime import datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple

from ..errors import EventError, shown
from ..records.limits import LARGEST_WEIGHT, LONGEST_NAME
from ..records.spelling import as_text, is_missing, seconds
from .protocols import Record
from .settings import Settings

# A time further ahead is a fault, and would end every wait and fade the whole model.
_FURTHEST_AHEAD_SECONDS = 366 * 86400


class Event(NamedTuple):
    x: Record
    y: str | None
    id: str | None
    w: float | None  # None if the record does not say
    t: float | None


def text_field(name: str, value: Any) -> str | None:
    """A label or id as text, or None if it is missing."""
    if type(value) is int:
        value = str(value)
    elif type(value) is not str:
        if is_missing(value):
            return None
        if isinstance(value, dict | list) or value in (math.inf, -math.inf):
            raise _bad(name, value, "expected one string, number or boolean")
        value = as_text(value)
    if len(value) > LONGEST_NAME:
        raise _bad(name, value, f"expected at most {LONGEST_NAME:,} characters")
    return value or None


def _bad(name: str, value: Any, fix: str) -> EventError:
    return EventError(f"field {shown(name)} is {shown(value)}: {fix}", name)


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _seconds(value: Any) -> float:
    """Numbers count from 1970. Past the year 5138 in seconds, they are in a finer unit."""
    number = _number(value)
    if math.isnan(number):
        try:
            return seconds(datetime.fromisoformat(value))
        except (TypeError, ValueError):
            return math.nan
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        number /= 1000 if number >= 1e11 else 1
    return number


class Fields:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._blank = {None, "", *settings.missing}
        self._filters = bool(settings.select or settings.ignore)
        self._wanted = lru_cache(maxsize=1 << 16)(self._matches)
        # Whether taking out the label is all that there is to do.
        self.plain = not (settings.id or settings.weight or settings.time or self._filters)

    def _matches(self, name: str) -> bool:
        def among(patterns: tuple[str, ...]) -> bool:
            return any(
                name == pattern or fnmatchcase(name, pattern) or name.startswith(f"{pattern}.")
                for pattern in patterns
            )

        settings = self._settings
        return (not settings.select or among(settings.select)) and not among(settings.ignore)

    def is_blank(self, value: Any) -> bool:
        return ((value is None or type(value) is str) and value in self._blank) or value != value

    def split(self, record: Record, t: float | None = None) -> Event:
        """`t` is the record's own timestamp, which a time field overrides. Consumes the record."""
        settings, pop = self._settings, record.pop
        y = pop(settings.label, None)
        id_ = pop(settings.id, None) if settings.id else None
        w = None
        if settings.weight and not self.is_blank(value := pop(settings.weight, None)):
            w = _number(value)
            if not 0 <= w <= LARGEST_WEIGHT:
                raise _bad(settings.weight, value, "expected a weight of 0 or more")
        if settings.time and not self.is_blank(value := pop(settings.time, None)):
            t = _seconds(value)
            if not t > -1e11:
                raise _bad(settings.time, value, "expected an ISO 8601 time or a Unix timestamp")
        if t is not None and t > time.time() + _FURTHEST_AHEAD_SECONDS:
            raise EventError("the record's time is over a year ahead: fix its clock", settings.time)
        if self._filters:
            record = {name: value for name, value in record.items() if self._wanted(name)}
        return Event(
            record,
            None if y is None else text_field(settings.label, y),
            None if id_ is None else text_field(settings.id or "", id_),
            w,
            t,
        )

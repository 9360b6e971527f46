"""Reads event times, however they are written, as seconds since 1970."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from ..errors import EventError
from .fields import bad_field, number
from .spelling import seconds

_DATE = re.compile(r"(\d{1,4})([-/.])(\d{1,2})\2(\d{4}|\d{1,2})(?:,?[ T]+(.*))?", re.ASCII)
_CLOCK = re.compile(r"(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?:([ap])m)? ?(.*)", re.ASCII | re.I)
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_WORDED = [  # Sun, 31 Mar 2024 and March 31, 2024
    re.compile(rf"(?:[a-z]{{3,9}},? )?{order},?[ /-](?P<year>\d{{4}})(?P<rest>,? .*)?", re.I | re.A)
    for order in (rf"(?P<day>\d\d?)[ /-]{_MONTH}", rf"{_MONTH} (?P<day>\d\d?)")
]
# Two numbers, unless they are in ISO 8601, as the impossible 0000-00-00 is.
_OTHER_FORM = re.compile(r"(?!\d{4}-\d\d-\d\d(?:[ T][-+\d:.Z]*)?$)\D*+\d++\D++\d")
_PACKED = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:[0-2]\d(?:[0-5]\d){1,2})?")
_EXPECTED = "expected an ISO 8601 time or a Unix timestamp, or give --time-format"


class AmbiguousTime(EventError):
    """It looks like a time, but only --time-format can say which. As the first, it stops a run."""


def written(t: float) -> str:
    return datetime.fromtimestamp(t, UTC).isoformat().replace("+00:00", "Z")


def doubt_about(value: Any) -> str | None:
    """What else a number may be that would pass for seconds since 1970."""
    if 30_000 < number(value) < 60_000:
        return "if it is a spreadsheet's day number, save its column as dates"
    if match := _PACKED.fullmatch(str(value)):
        return f"if it is a date, give --time-format {'%Y%m%d%H%M%S'[: len(match[0]) - 2]}"
    return None


def _on(year: str, month: str, day: str, clock: str | None) -> float:
    """Raises ValueError."""
    text = f"{year}-{month:0>2}-{day:0>2}"
    if clock:
        if not (match := _CLOCK.fullmatch(clock)) or (match[3] and not 1 <= int(match[1]) <= 12):
            raise ValueError(clock)
        hour = int(match[1]) % 12 + 12 * (match[3] in "pP") if match[3] else int(match[1])
        text += f"T{hour:02}{match[2]}{match[4].replace('UTC', 'Z').replace('GMT', 'Z')}"
    return seconds(datetime.fromisoformat(text))


def _in_digits(text: str) -> str:
    for match in filter(None, (form.fullmatch(text) for form in _WORDED)):
        month = _MONTHS.index(match["month"].lower()) + 1
        return f"{match['year']}-{month}-{match['day']}{match['rest'] or ''}"
    return text


class Times:
    """`day_first` is what the dates so far have shown, and is stored with a run."""

    def __init__(self, form: str | None = None, day_first: bool | None = None) -> None:
        self._form, self.day_first = form, day_first
        self.plain = form is None

    def export(self) -> bool | None:
        return self.day_first

    def seconds(self, name: str, value: Any) -> float:
        """A time without a zone is in UTC. Raises EventError."""
        t = math.nan
        if self._form:
            with suppress(ValueError):
                return seconds(datetime.strptime(str(value).strip(), self._form))
        if not math.isnan(t := number(value)):
            for _ in ("milliseconds", "microseconds", "nanoseconds"):
                t /= 1000 if t >= 1e11 else 1  # in seconds, that would be past the year 5138
        elif isinstance(value, str):
            try:
                t = seconds(datetime.fromisoformat(value.strip()))
            except ValueError:
                t = math.nan if self._form else self._local(name, value.strip())
        if not t > -1e11:
            error = bad_field(name, value, f"expected {self._form}" if self._form else _EXPECTED)
            if not self._form and isinstance(value, str) and _OTHER_FORM.match(value):
                raise AmbiguousTime(str(error), name)
            raise error
        return t

    def _local(self, name: str, text: str) -> float:
        if not (match := _DATE.fullmatch(text) or _DATE.fullmatch(_in_digits(text))):
            return math.nan
        first, mark, second, last, clock = match.groups()
        # Dates with dots have the day first wherever they are used.
        orders = {True: (last, second, first), False: (last, first, second)}
        if len(first) == 4 or mark == ".":
            orders = {True: (first, second, last) if len(first) == 4 else orders[True]}
        elif self.day_first is not None:
            orders = {self.day_first: orders[self.day_first]}
        readings = {}
        for day_first, date in orders.items():
            with suppress(ValueError):
                readings[day_first] = _on(*date, clock)
        if len(set(readings.values())) > 1:
            form = f"%d{mark}%m{mark}%Y" + (
                " %H:%M" + ":%S" * (clock.count(":") > 1) if clock else ""
            )
            error = bad_field(name, text, f"day or month first? Give --time-format, as in '{form}'")
            raise AmbiguousTime(str(error), name)
        if len(readings) == 1 and len(orders) == 2:
            (self.day_first,) = readings
        return next(iter(readings.values()), math.nan)

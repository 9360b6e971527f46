"""Reads event times, however they are written, as seconds since 1970."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from ..errors import EventError
from .fields import bad_field, number
from .iso_8601 import seconds_of
from .spelling import key_text, seconds
from .time_units import UNIT_NAMES, UNITS, YEAR_1980, in_unit, packed_format
from .values import OUT_OF_RANGE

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
_EXPECTED = "expected an ISO 8601 time or a Unix timestamp, or give --time-format"
_YEAR = 365.2425 * 86400
_YEAR_1 = -62135596800.0


class AmbiguousTime(EventError):
    """It looks like a time, but only --time-format can say which. As the first, it stops a run."""


def written(t: float) -> str:
    return datetime.fromtimestamp(t, UTC).isoformat().replace("+00:00", "Z")


def doubt_about(value: Any) -> str | None:
    """What else a number may be that would pass for seconds since 1970."""
    if 30_000 < number(value) < 60_000:
        return "if it is a spreadsheet's day number, give --time-format excel"
    return None


def _doubt(name: str, value: Any, form: str) -> AmbiguousTime:
    fix = f"a date, or a count since 1970? Give --time-format {form}, or a unit such as seconds"
    return AmbiguousTime(str(bad_field(name, value, fix)), name)


def _on(year: str, month: str, day: str, clock: str | None) -> float:
    """Raises ValueError."""
    text = f"{year}-{month:0>2}-{day:0>2}"
    if clock:
        if not (match := _CLOCK.fullmatch(clock)) or (match[3] and not 1 <= int(match[1]) <= 12):
            raise ValueError(clock)
        hour = int(match[1]) % 12 + 12 * (match[3] in "pP") if match[3] else int(match[1])
        text += f"T{hour:02}{match[2]}{match[4].replace('UTC', 'Z').replace('GMT', 'Z')}"
    return seconds_of(text)


def _in_digits(text: str) -> str:
    for match in filter(None, (form.fullmatch(text) for form in _WORDED)):
        month = _MONTHS.index(match["month"].lower()) + 1
        return f"{match['year']}-{month}-{match['day']}{match['rest'] or ''}"
    return text


class Times:
    """`form` is a unit, or the codes of strptime.

    `day_first` is what the dates so far have shown, and is stored with a run. Until it is
    `settled`, a number that spells a date is refused: a count of seconds passes such numbers later.
    """

    def __init__(self, form: str | None = None, day_first: bool | None = None) -> None:
        self._unit = form if form in UNIT_NAMES else None
        self._form = None if self._unit else form
        self.day_first, self.settled = day_first, form is not None
        self._latest = math.nan  # of the times read here; it stands in for a bare label's record's
        # A format with no marks between its parts has a fixed number of digits.
        packed = self._form and re.fullmatch(r"(%[YymdjHMS])+", self._form)
        self._digits = len(datetime(2000, 1, 1).strftime(packed[0])) if packed else 0

    def export(self) -> bool | None:
        return self.day_first

    @property
    def scale(self) -> float:
        """For compiled code: the seconds in a unit, 0 if a number's size tells, NaN to ask here."""
        if self._unit:
            return UNITS.get(self._unit, math.nan) if self._unit != "excel" else math.nan
        return 0 if self.settled and not self._form else math.nan

    def seconds(self, name: str, value: Any) -> float:
        """A time without a zone is in UTC. Raises EventError."""
        t = self._read(name, value)
        if not -1e11 < t < math.inf:
            raise self._refusal(name, value)
        self.settled, self._latest = True, t
        return t

    def outcome(self, name: str, value: Any, t: float) -> float:
        """A label's time or a due time, for a record of time `t`, which may be NaN.

        The ways to write "never" give a time far ahead, and those for "none" one long ago.
        """
        digits, t = key_text(value), self._latest if math.isnan(t) else t
        if digits.startswith("0000-00-00") or (number(value) == 0 and self._form):
            return _YEAR_1
        if digits.startswith("9999") and len(digits) in (8, 14) and not t < YEAR_1980:
            return math.inf
        if math.isnan(when := self._read(name, value)):
            raise self._refusal(name, value)
        if self._unit is None and 0 < when < YEAR_1980 and not t < YEAR_1980:
            if number(value) >= 1e11 and not packed_format(value):
                return math.inf  # the years past 5138, which pass for the 1970s in a smaller unit
            if not math.isnan(t + (count := number(value))):
                near = (u for u in ("days", "excel") if -_YEAR < in_unit(count, u) - t < 10 * _YEAR)
                if form := packed_format(value) or next(near, None):
                    raise _doubt(name, value, form)
        return max(when, _YEAR_1)

    def _read(self, name: str, value: Any) -> float:
        """NaN if it is no time."""
        if self._form:
            text = key_text(value)
            if len(text) == self._digits - 1 and not self._form.startswith("%Y"):
                text = f"0{text}"  # which a number loses
            with suppress(ValueError):
                return seconds(datetime.strptime(text, self._form))
            if text.isdigit() and self._digits and len(text) <= max(self._digits, 8):
                return math.nan
        if not math.isnan(count := number(value)):
            if not self.settled and (form := packed_format(value)):
                raise _doubt(name, value, form)
            return in_unit(count, self._unit)
        if not isinstance(value, str):
            return math.nan
        if value.startswith(OUT_OF_RANGE):
            return -math.inf if "-" in value else math.inf
        try:
            return seconds_of(value.strip())
        except ValueError:
            return math.nan if self._form else self._local(name, value.strip())

    def _refusal(self, name: str, value: Any) -> EventError:
        error = bad_field(name, value, f"expected {self._form}" if self._form else _EXPECTED)
        if not self._form and isinstance(value, str) and _OTHER_FORM.match(value):
            return AmbiguousTime(str(error), name)
        return error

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

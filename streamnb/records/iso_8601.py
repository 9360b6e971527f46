"""Times in ISO 8601, with what RFC 3339 and RFC 9557 allow besides."""

import re
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

_TIME = re.compile(
    r"""
    (?: (?P<far>[-+]\d{4,9})-\d\d-\d\d
      | (?P<date>\d{4}-\d\d-\d\d | \d{8} | \d{4}-?W\d\d(?:-?\d)?)
      | (?P<month>\d{4}-\d\d)$
      | (?P<year>\d{4})-?(?P<day>\d{3}) )
    (?: [T _](?P<clock>\d\d(?::?\d\d){0,2}) (?:[.,](?P<fraction>\d+))? )?
    \ ?(?P<offset>Z | [-+]\d\d(?::?\d\d){0,2})?
    (?: \ (?P<named>UTC | GMT | [A-Z]+/[-+\w/]+)
      | \[!?(?P<zone>[-+\w/:.]+)\] )?
    (?:\[[-\w]+=[-\w]+\] | \[!u-ca=[-\w]+\])*  # any other tag with ! must be understood
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)
_YEAR_SECONDS = 365.2425 * 86400


def _span(clock: str, fraction: str = "") -> timedelta:
    """A fraction is of the last part. A leap second is the next second, as in Unix time."""
    parts = [int(part) for part in re.findall(r"\d\d", clock)]
    hours, minutes, seconds = [*parts, 0, 0][:3]
    micros = int(fraction[:6].ljust(6, "0")) * 60 ** (3 - len(parts))
    span = timedelta(hours=hours, minutes=minutes, seconds=seconds, microseconds=micros)
    if minutes > 59 or seconds > 60 or (hours > 23 and span != _DAY):
        raise ValueError(clock)
    return span


def _offset(text: str, day: date, clock: timedelta) -> timedelta:
    """Of +01:00, or of a zone such as Europe/Paris at that local time."""
    if text.upper() in ("Z", "UTC", "GMT"):
        return timedelta()
    if text[0] in "+-":
        if (span := _span(text)) >= _DAY:
            raise ValueError(text)
        return -span if text[0] == "-" else span
    try:
        local = datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(text)) + clock
    except (KeyError, OSError, OverflowError):
        raise ValueError(text) from None
    return local.utcoffset() or timedelta()


def _day(match: re.Match[str]) -> date:
    if not match["year"]:
        return date.fromisoformat((match["date"] or f"{match['month']}-01").upper())
    first = date(int(match["year"]), 1, 1)
    if not 1 <= int(match["day"]) <= first.replace(month=12, day=31).timetuple().tm_yday:
        raise ValueError(match["day"])
    return first + (int(match["day"]) - 1) * _DAY


def seconds_of(text: str) -> float:
    """Since 1970. An offset outranks a zone's name; with neither it is UTC. Raises ValueError."""
    if not (match := _TIME.fullmatch(text.replace("\u2212", "-"))):
        moment = datetime.fromisoformat(text)  # which takes any character between date and time
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if match["far"]:
        if not 1 <= int(match["far"]) <= 9999:  # it stands for no time, so its day does not matter
            return (int(match["far"]) - 1970) * _YEAR_SECONDS
        return seconds_of(f"{int(match['far']):04}{text[match.end('far') :]}")
    day, clock = _day(match), _span(match["clock"] or "00", match["fraction"] or "")
    offset = _offset(match["offset"] or match["zone"] or match["named"] or "Z", day, clock)
    return (day - _EPOCH.date() + clock - offset).total_seconds()

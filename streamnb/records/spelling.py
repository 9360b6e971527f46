"""What a value means, however it is spelled. The kernel handles the common types itself."""

import hashlib
import math
import numbers
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np

from ..errors import EventError, shown
from .limits import LONGEST_VALUE

_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
# 1,5  1 234  $12  12%  (3.50): numbers to a person, but not to a parser.
_DRESSED_NUMBER = re.compile(
    r"['(]?[-+\u2212]?\s?[$€£¥₹]?\s?[-+\u2212]?\d+(?:[.,]\d+|[\s'\u2019_]\d{3})*"
    r"(?:[eE][-+]?\d+)?\s?[%$€£¥₹]?[-)]?"
)
_GROUPS = r"[-+]?[1-9][0-9]{0,2}"
_COMMA_GROUPS = re.compile(_GROUPS + r"(?:(?:,[0-9]{3})+\.[0-9]+|(?:,[0-9]{3}){2,})")
_POINT_GROUPS = re.compile(_GROUPS + r"(?:\.[0-9]{3})+,[0-9]+")
_DOTTED_CODE = re.compile(r"\d+(?:\.\d+){2,}")  # versions, addresses and dates
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3}){2}")
_MAY_BE_NAN = float, np.floating, np.datetime64, np.timedelta64
_SECOND = np.timedelta64(1, "s")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# Unicode's default ignorable code points: they take no room on a page.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
# Text that may be a category, but is too likely a blank to decide a feature's kind.
DOUBTFUL = frozenset(
    {"-", "--", ".", "\u2013", "\u2014", "None", "none", "nil", "na", "<NA>"}
    | {"#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
)


class Category(str):
    """A value whose input says that it is a category, whatever it looks like."""

    __slots__ = ()


def is_missing(value: object) -> bool:
    """Whether this is None, or a NaN of any library."""
    if type(value) is str:
        return False
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    if isinstance(value, Decimal):
        return value.is_nan()
    return isinstance(value, _MAY_BE_NAN) and bool(value != value)


def is_doubtful(value: object) -> bool:
    return type(value) is str and (value in DOUBTFUL or not value.strip())


def is_time(value: object) -> bool:
    return isinstance(value, date | np.datetime64)


def is_duration(value: object) -> bool:
    return isinstance(value, timedelta | np.timedelta64)


def duration_seconds(value: timedelta | np.timedelta64) -> float:
    if isinstance(value, timedelta):
        return value.total_seconds()
    return float(value.astype("timedelta64[s]" if _is_calendar(value) else value.dtype) / _SECOND)


def _is_calendar(value: np.timedelta64) -> bool:
    """NumPy divides months and years only once they are cast to their average length."""
    return np.datetime_data(value.dtype)[0] in ("Y", "M")


def written_time(text: str) -> datetime | None:
    """The time that text gives in ISO 8601, with dashes, so that no number is taken for one."""
    if _ISO_DATE.match(text := text.strip()):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    return None


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool)


def is_collection(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | tuple)


def is_dressed_number(text: str) -> bool:
    """Whether text that does not parse as a number was probably meant as one."""
    if _DOTTED_CODE.fullmatch(text):
        return bool(_DOTTED_THOUSANDS.fullmatch(text))
    return bool(_DRESSED_NUMBER.fullmatch(text.strip()))


def ungrouped(text: str) -> str | None:
    """1,234.50, 1.234,50 or 1,234,567 as a plain number. These have only one reading."""
    if _COMMA_GROUPS.fullmatch(text):
        return text.replace(",", "")
    return text.replace(".", "").replace(",", ".") if _POINT_GROUPS.fullmatch(text) else None


def untyped(text: str) -> str:
    """Spell a whole number or a boolean as `as_text` would, had its type been known."""
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else _BOOLEANS.get(text, text)


def key_text(value: object) -> str:
    """The one spelling of an id, entity or key. 007 and 1.10 stay as they are."""
    return untyped(as_text(value).strip())


def as_text(value: object) -> str:
    """The one spelling of a scalar: 1, 1.0 and "1" agree, and strings stay as they are."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, numbers.Real | Decimal):
        if isinstance(value, numbers.Integral) or (math.isfinite(value) and value == int(value)):  # type: ignore[arg-type]
            return str(int(value))  # type: ignore[arg-type]
        return repr(float(value))
    return str(value)


def category(value: object) -> str:
    return shortened(untyped(value) if type(value) is str else untyped(as_text(value)))


def folded(text: str) -> str:
    """Words without their case, their Unicode form and their invisible characters."""
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    # Folding the case can undo the composition of accents.
    return unicodedata.normalize("NFKC", text.casefold())


def shortened(text: str) -> str:
    """Bound the memory that one value takes, while distinct values stay distinct."""
    if len(text) <= LONGEST_VALUE:
        return text
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()
    return f"{text[: LONGEST_VALUE - 25]}#{digest}"


def seconds(t: object) -> float:
    """An event's time in seconds since 1970. A time without a zone is in UTC."""
    if not is_missing(t):
        if isinstance(t, datetime):
            return (t if t.tzinfo else t.replace(tzinfo=UTC)).timestamp()
        if isinstance(t, date):
            return datetime(t.year, t.month, t.day, tzinfo=UTC).timestamp()
        if isinstance(t, np.datetime64):
            return int(t.astype("datetime64[us]").astype(np.int64)) / 1e6
        if is_number(t) and abs(t) < 1e12:  # type: ignore[arg-type]
            return float(t)  # type: ignore[arg-type]
    raise EventError(
        f"the time is {shown(t)}, but half_life is a duration: "
        "give each event a t that is a datetime or a number of seconds"
    )

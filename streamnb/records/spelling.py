"""What a value means, however it is spelled. The kernel handles the common types itself."""

import hashlib
import math
import numbers
import re
from collections.abc import Collection
from datetime import UTC, date, datetime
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
_DOTTED_CODE = re.compile(r"\d+(?:\.\d+){2,}")  # versions, addresses and dates
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3}){2}")


def is_missing(value: object) -> bool:
    """Whether this is None, or a NaN of any library."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    if isinstance(value, Decimal):
        return value.is_nan()
    return isinstance(value, float | np.floating | np.datetime64) and bool(value != value)


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool)


def is_collection(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | tuple)


def is_dressed_number(text: str) -> bool:
    """Whether text that does not parse as a number was probably meant as one."""
    if _DOTTED_CODE.fullmatch(text):
        return bool(_DOTTED_THOUSANDS.fullmatch(text))
    return bool(_DRESSED_NUMBER.fullmatch(text.strip()))


def untyped(text: str) -> str:
    """Spell a whole number or a boolean as `as_text` would, had its type been known."""
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else _BOOLEANS.get(text, text)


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

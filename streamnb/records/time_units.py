"""Times that are written as numbers: their units, and the numbers that may be something else."""

import math
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any

from .fields import number
from .spelling import key_text

# The seconds in each unit that --time-format takes. `excel` counts days from the end of 1899.
UNITS = {"weeks": 604800, "days": 86400, "excel": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_PER_SECOND = {"milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
UNIT_NAMES = (*UNITS, *_PER_SECOND)
_EXCEL_1970 = 25569
_PACKED = (
    *("%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%d%H%M%S%f", "%Y%m", "%Y%j"),
    *("%y%m%d", "%y%m%d%H", "%y%m%d%H%M", "%y%m%d%H%M%S", "%d%m%Y", "%m%d%Y"),
)
YEAR_1980 = 315532800
_LAST_DAY = 253402214400  # 9999-12-31


def unix_seconds(count: float) -> float:
    """Its size tells its unit: in seconds, 1e11 would be past the year 5138."""
    for _ in _PER_SECOND:
        if abs(count) >= 1e11 and abs(count - _LAST_DAY) > 2 * 86400:
            count /= 1000
    return count


def in_unit(count: float, unit: str | None) -> float:
    """Minutes and longer units never reach 1e8, so a field of Unix times may stand beside them."""
    if unit in _PER_SECOND:
        return count / _PER_SECOND[unit]
    if unit is None or (unit != "seconds" and abs(count) >= 1e8):
        return unix_seconds(count)
    return (count - _EXCEL_1970 * (unit == "excel")) * UNITS[unit]


def packed_format(value: Any) -> str | None:
    """The format of a number that spells a date, as 20240331 does, and is no recent Unix time."""
    digits = key_text(value)
    if re.fullmatch(r"\d{6,20}", digits, re.ASCII):
        if not YEAR_1980 <= unix_seconds(float(digits)) <= time.time() + 86400:
            for form in _PACKED:
                with suppress(ValueError):
                    moment = datetime.strptime(digits, form)
                    spelled = moment.strftime(form)
                    if digits in (spelled, spelled[:17]) and 1950 <= moment.year <= 2100:
                        return form
    return None


def doubt_about_unit(values: Iterable[Any], duration: float, complete: bool) -> str | None:
    """Why a run's first times may be steps or days, and not seconds.

    As seconds they would lie in the first days of 1970, and not come near to spanning the
    `duration` that the user has given. `complete` says that no more are coming.
    """
    counts = [count for count in map(number, values) if not math.isnan(count)]
    if len(counts) < 100 or not 0 <= min(counts) <= max(counts) < 1e5:
        return None
    if (max(counts) - min(counts)) * (1 if complete else 100) >= duration:
        return None
    return (
        f"goes from {min(counts):g} to {max(counts):g}, which as seconds is far too short a time: "
        "give its unit with --time-format days, hours, minutes, seconds or excel"
    )

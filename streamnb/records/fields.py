"""What the values of the label, id and weight fields mean, and which fields are features."""

import math
from collections.abc import Callable, Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any

from ..errors import EventError, shown
from .limits import LARGEST_WEIGHT, LONGEST_NAME, MISSING
from .spelling import as_text, is_missing

KEY = "@key"  # stands for a record's Kafka key


def bad_field(name: str, value: Any, fix: str) -> EventError:
    return EventError(f"field {shown(name)} is {shown(value)}: {fix}", name)


def text_field(name: str, value: Any) -> str | None:
    """A label or id as text, or None if it is missing."""
    if type(value) is not str:
        if is_missing(value):
            return None
        if isinstance(value, dict | list) or value in (math.inf, -math.inf):
            raise bad_field(name, value, "expected one string, number or boolean")
        value = as_text(value)
    if len(value) > LONGEST_NAME:
        raise bad_field(name, value, f"expected at most {LONGEST_NAME:,} characters")
    return value or None


def number(value: Any) -> float:
    """NaN if it is not one."""
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def weight(name: str, value: Any) -> float:
    if not 0 <= number(value) <= LARGEST_WEIGHT:
        raise bad_field(name, value, "expected a weight of 0 or more")
    return number(value)


def missing_labels(missing: Collection[str]) -> Collection[str]:
    """In a format with types, the label "NA" is a class unless the user says otherwise."""
    return () if tuple(missing) == MISSING else missing


def counted_lists(lists: Mapping[str, list[Any]]) -> list[str]:
    """Those of a record's undeclared lists that are learned by their length.

    In a flat record, a list of plain values is likely to be words, for which the model asks.
    """
    is_document = any(
        "." in name or not items or {dict, list} & set(map(type, items))
        for name, items in lists.items()
    )
    return list(lists) if is_document else []


def selection(
    select: Collection[str], ignore: Collection[str], keys: Collection[str]
) -> Callable[[str], bool]:
    """Tells whether a field is a feature. A name covers the fields nested under it."""

    def among(name: str, patterns: Collection[str]) -> bool:
        return any(
            name == pattern or fnmatchcase(name, pattern) or name.startswith(f"{pattern}.")
            for pattern in patterns
        )

    return lambda name: (
        not among(name, keys) and (not select or among(name, select)) and not among(name, ignore)
    )

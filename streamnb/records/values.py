"""Typed values from Python, Parquet, Avro, Protobuf or Connect, as the JSON that means the same."""

import base64
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from .spelling import is_missing

OUT_OF_RANGE = "out of range: "
_EPOCH = datetime.fromtimestamp(0, UTC)


class Respelled(NamedTuple):
    """A value whose schema gave it a meaning, until its field's name decides between the two."""

    written: Any
    meant: Any
    is_time: bool = False  # then it is meant only in a field that is read as a time


_PLAIN = {str, int, float, bool, type(None), Respelled}


def plain(value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Mapping):
        if (
            len(value) == 2
            and type(value.get("value")) is bytes
            and type(value.get("scale")) is int
        ):
            return scaled(value["value"], value["scale"])  # Debezium's VariableScaleDecimal
        return {str(k): v if type(v) in _PLAIN else plain(v) for k, v in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    if is_missing(value):
        return None
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, np.ndarray | np.generic):
        kind = value.dtype.kind
        listed = (value.astype(f"{kind}8[us]") if kind in "mM" else value).tolist()
        return out_of_range(listed) if kind == "M" and type(listed) is int else plain(listed)
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return next((kind(value) for kind in (int, float) if isinstance(value, kind)), str(value))


def scaled(digits: bytes, scale: int) -> Any:
    """The number that a big-endian two's complement integer and its decimal places spell."""
    if len(digits) > 128 or abs(scale) > 300:
        raise ValueError(f"a decimal of {len(digits):,} bytes at scale {scale} is too large")
    return plain(Decimal(f"{int.from_bytes(digits, signed=True)}e{-scale}"))


def out_of_range(count: int) -> str:
    """Stands for a time that no calendar has. It is text, like the other times of its field."""
    return f"{OUT_OF_RANGE}{count}"


def since_1970(count: int, per_second: int) -> str:
    """As ISO 8601 text, to the microsecond."""
    try:
        return (_EPOCH + timedelta(microseconds=count * 10**6 // per_second)).isoformat()
    except OverflowError:
        return out_of_range(count)

"""Makes Arrow arrays that Python can hold from any that a Parquet file gives."""

import base64
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from streamnb.engine.errors import shown
from streamnb.records.values import out_of_range

_EPOCH = datetime(1970, 1, 1)
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # of the years 1 and 9999
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_TEXT = (pa.string(), pa.large_string(), pa.string_view())


def tamed(array: Any, meant: Any = None) -> Any:
    """`meant` is its writer's type, with 64 bits for 128. Raises ValueError with the cause."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return array if kind == pa.uuid() else tamed(array.storage)
    if types.is_dictionary(kind):
        return tamed(array.dictionary).take(array.indices)
    if types.is_nested(kind):
        return _nested(array, meant)
    if kind in _TEXT or kind in _BYTES:
        return _text(array)
    if kind == pa.binary(16) and meant in (pa.int64(), pa.uint64()):
        signed = meant == pa.int64()
        return _each(array, lambda v: int.from_bytes(v, "little", signed=signed), pa.decimal256(39))
    if types.is_timestamp(kind) or types.is_date32(kind):
        return _time(array)
    if types.is_duration(kind):
        counts = array.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(counts, PER_SECOND[kind.unit])
    return array.cast(pa.time64("us"), safe=False) if types.is_time(kind) else array


def _each(array: Any, convert: Callable[[Any], Any], kind: Any) -> Any:
    return pa.array([None if v is None else convert(v) for v in array.to_pylist()], kind)


def _nested(array: Any, meant: Any) -> Any:
    kind, nulls = array.type, array.is_null()
    within = [meant.field(i).type for i in range(meant.num_fields)] if meant else []
    within = within if len(within) == kind.num_fields else [None] * kind.num_fields
    if types.is_struct(kind):
        names = [field.name for field in kind]
        if twins := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two fields are named {shown(twins[0])}")
        children = list(map(tamed, array.flatten(), within))
        return pa.StructArray.from_arrays(children, names, mask=nulls)
    if types.is_map(kind):
        array = pa.concat_arrays([array])  # so that it begins where its children do
        keys, items = tamed(array.keys), tamed(array.items)
        return pa.MapArray.from_arrays(array.offsets, keys, items, mask=nulls)
    lengths = pc.list_value_length(array).fill_null(0).cast(pa.int64())
    offsets = pa.concat_arrays([pa.array([0], pa.int64()), pc.cumulative_sum(lengths)])
    return pa.LargeListArray.from_arrays(offsets, tamed(array.flatten(), within[0]), mask=nulls)


def _text(array: Any) -> Any:
    """Impala and older writers leave the UTF-8 mark off. What is not text becomes base64."""
    data = array.cast(pa.large_binary())
    if array.type in _TEXT or not pc.any(pc.match_substring_regex(data, _CONTROL.pattern)).as_py():
        try:
            return data.cast(pa.large_string())
        except pa.ArrowInvalid:
            pass
    return _each(data, _spelled, pa.large_string())


def _spelled(data: bytes) -> str:
    text = data.decode(errors="replace")
    is_text = text.encode() == data and not _CONTROL.search(data)
    return text if is_text else base64.b64encode(data).decode()


def _time(array: Any) -> Any:
    """In microseconds or days, or else as text if a value is beyond Python's calendar."""
    is_date = types.is_date32(array.type)
    zone = None if is_date else _known_zone(array.type.tz)
    per_day = 1 if is_date else 86_400 * PER_SECOND[array.type.unit]
    counts = array.cast(pa.int32() if is_date else pa.int64())
    least, most = (pc.min_max(counts)[end].as_py() or 0 for end in ("min", "max"))
    margin = 1 if zone else 0
    if _FIRST_DAY + margin <= least // per_day and most // per_day <= _LAST_DAY - margin:
        return array if is_date else array.cast(pa.timestamp("us", zone), safe=False)

    def spelled(count: int) -> str:
        try:
            time = _EPOCH + timedelta(microseconds=count * 86_400_000_000 // per_day)
        except OverflowError:
            return out_of_range(count)
        return (time.date() if is_date else time.replace(tzinfo=UTC if zone else None)).isoformat()

    return _each(counts, spelled, pa.large_string())


def _known_zone(zone: str | None) -> str | None:
    """The instants are the same in any zone."""
    if zone and not re.fullmatch(r"UTC|[-+]\d\d:\d\d", zone):
        try:
            ZoneInfo(zone)
        except (KeyError, ValueError):
            return "UTC"
    return zone

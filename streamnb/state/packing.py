"""State as MessagePack, with extension types for what labels and statistics need beyond it."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
from msgspec import Raw, msgpack

from ..errors import StateError, shown

_ARRAY, _SCALAR, _TUPLE, _INTEGER, _DURATION, _DECIMAL, _DATETIME, _DATE, _PAIRS = range(1, 10)
_PLAIN = {str, float, bool, bytes, type(None)}
# A subclass, such as an IntEnum or a named tuple, is stored as the plain value that it equals.
_BASES: dict[type, Any] = {str: str.__str__, int: int.__int__, float: float.__float__, tuple: tuple}
_ENCODER = msgpack.Encoder()


def pack(value: Any) -> bytes:
    buffer = bytearray()
    try:
        # Not `encode`, which crashes the process where memory runs out (msgspec 0.23).
        _ENCODER.encode_into(_plain(value), buffer)
    except UnicodeEncodeError as error:
        raise StateError(f"cannot store {shown(error.object)}: it is not valid Unicode") from None
    return bytes(buffer)


def unpack(data: bytes | memoryview) -> Any:
    return msgpack.decode(data, ext_hook=_revive)


def _plain(value: Any) -> Any:
    kind = type(value)
    if kind in _PLAIN or (kind is int and -(2**63) <= value < 2**64):
        return value
    if kind is list:
        if set(map(type, value)) <= _PLAIN:
            return value
        # Packed at once, many small dicts take far less memory than plain copies of them would.
        return [Raw(pack(item)) if type(item) is dict else _plain(item) for item in value]
    if kind is dict and all(type(key) is str for key in value):
        return {key: _plain(item) for key, item in value.items()}
    if not isinstance(value, np.generic):
        for base, exact in _BASES.items():
            if kind is not base and isinstance(value, base):
                return _plain(exact(value))
    code, body = _extension(value)
    return msgpack.Ext(code, pack(body))


def _extension(value: Any) -> tuple[int, Any]:
    kind = type(value)
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        array = np.asarray(value)
        array = array.astype(array.dtype.newbyteorder("<"), copy=False)
        code = _ARRAY if kind is np.ndarray else _SCALAR
        return code, [array.dtype.str, list(array.shape), array.tobytes()]
    if kind is dict:
        return _PAIRS, [[key, item] for key, item in value.items()]
    if kind is tuple:
        return _TUPLE, list(value)
    if kind is timedelta:
        return _DURATION, value.total_seconds()
    if kind in (int, Decimal):
        return _INTEGER if kind is int else _DECIMAL, str(value)
    if kind in (datetime, date):
        return _DATETIME if kind is datetime else _DATE, value.isoformat()
    raise StateError(
        f"cannot store {shown(value)}, a {kind.__name__}: "
        "use strings, numbers, booleans, dates or tuples of them as labels and feature names"
    )


def _revive(code: int, data: memoryview) -> Any:
    body = unpack(data)
    if code in (_ARRAY, _SCALAR):
        array = np.frombuffer(body[2], body[0]).reshape(body[1])
        return array if code == _ARRAY else array[()]
    revivers: dict[int, Any] = {
        _TUPLE: tuple,
        _INTEGER: int,
        _DURATION: lambda seconds: timedelta(seconds=seconds),
        _DECIMAL: Decimal,
        _DATETIME: datetime.fromisoformat,
        _DATE: date.fromisoformat,
        _PAIRS: dict,
    }
    return revivers[code](body)

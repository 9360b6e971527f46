"""From JSON to flat records."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from ..errors import shown
from .limits import MAX_DEPTH, MAX_RECORD_BYTES

Record = dict[str, Any]  # flat: nested objects have become dotted names
DELETED = "@deleted"  # true in a record that removes a table's row


class Unreadable(NamedTuple):
    """Stands in a batch for a record that could not be decoded."""

    reason: str


TOO_LARGE = Unreadable(f"the record is over the limit of {MAX_RECORD_BYTES:,} bytes")
_TOO_DEEP = f"the record is nested over the limit of {MAX_DEPTH} levels"
_TYPE_NAMES = {list: "an array", str: "a string", bool: "a boolean", type(None): "null"}

# Most records are flat already, and this finds that out while it decodes them.
_decode_flat = msgspec.json.Decoder(dict[str, str | int | float | bool | None]).decode


def parse(data: bytes) -> Any:
    """Any JSON value. Raises ValueError with the cause."""
    try:
        try:
            return msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # This parser takes the NaN that Python producers write, and says where it fails.
            value = json.loads(data.decode("utf-8-sig"))
            msgspec.json.encode(value)  # refuses half a surrogate pair
            return value
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except UnicodeDecodeError as error:
        raise ValueError(f"not UTF-8 at byte {error.start + 1}") from None
    except UnicodeEncodeError:
        raise ValueError("not valid Unicode: a \\u escape is half of a pair") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON: {error.msg.lower()} at character {error.pos + 1}") from None


class Decoder:
    """The fields in `whole` are not flattened.

    `unwrap` takes a record out of its envelope, gives None to skip it, or raises ValueError.
    """

    def __init__(
        self, whole: Collection[str] = (), unwrap: Callable[[Record], Any] = lambda record: record
    ) -> None:
        self._whole, self._unwrap = whole, unwrap

    def decode_all(self, values: Sequence[bytes]) -> list[Record | Unreadable | None]:
        try:
            if max(map(len, values), default=0) <= MAX_RECORD_BYTES:
                return list(map(_decode_flat, values))
        except (msgspec.DecodeError, UnicodeDecodeError):
            pass
        return list(map(self.decode, values))

    def decode(self, data: bytes) -> Record | Unreadable | None:
        if len(data) > MAX_RECORD_BYTES:
            return TOO_LARGE
        try:
            return self.record(parse(data))
        except ValueError as error:
            return Unreadable(str(error))

    def record(self, value: Any) -> Record | None:
        """A decoded value as a flat record. Raises ValueError with the cause."""
        if type(value) is dict:
            value = self._unwrap(value)
            if value is None:
                return None
        if type(value) is not dict:
            kind = _TYPE_NAMES.get(type(value), "a number")
            raise ValueError(f"the record is {kind}: expected one JSON object")
        flat: Record = {}
        self._flatten(value, "", flat, 1)
        return flat

    def _flatten(self, value: Mapping[str, Any], prefix: str, flat: Record, depth: int) -> None:
        if depth > MAX_DEPTH or len(prefix) > 1000:
            raise ValueError(_TOO_DEEP if depth > MAX_DEPTH else f"{shown(prefix)} is too long")
        for key, item in value.items():
            name = f"{prefix}{key}" if prefix else key
            if type(item) is dict and name not in self._whole:
                self._flatten(item, f"{name}.", flat, depth + 1)
                continue
            if name in flat:
                raise ValueError(f"two fields flatten to the name {shown(name)}: rename one")
            if type(item) is dict or type(item) is list:
                _check_depth([item], depth)
            flat[name] = item


def _check_depth(items: Iterable[Any], depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    for item in items:
        if type(item) is dict or type(item) is list:
            _check_depth(item.values() if type(item) is dict else item, depth + 1)

"""Values that Connect, Debezium and MongoDB spell in their own way, as the plain ones meant.

A model may have learned such a spelling as it stood, and a setting may name a part of one, as in
`--time 'at.$date'`. That field is then left as it is written.
"""

import base64
import logging
from collections.abc import Callable
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from streamnb.engine.errors import shown
from streamnb.engine.protocols import Opening
from streamnb.records.decoding import DELETED
from streamnb.records.limits import MAX_DEPTH
from streamnb.records.values import Respelled, plain, since_1970

logger = logging.getLogger("streamnb")

DELETE_FLAG = "__deleted"
_UNAVAILABLE = "__debezium_unavailable_value"
_UNAVAILABLE_BYTES = base64.b64encode(_UNAVAILABLE.encode())
# In a text, binary and hstore column.
PLACEHOLDERS = {
    _UNAVAILABLE,
    _UNAVAILABLE_BYTES.decode(),
    f'{{"{_UNAVAILABLE}":"{_UNAVAILABLE}"}}',
}
_SCALARS = {int, float, bool, type(None)}
_TEXT_KINDS = ("categorical", "multinomial", "bernoulli", "complement")


def as_written(value: Any) -> Any:
    if type(value) is dict:
        return {key: as_written(item) for key, item in value.items()}
    if type(value) is list:
        return list(map(as_written, value))
    return value.written if type(value) is Respelled else value


def is_marked(data: bytes) -> bool:
    """False if JSON with no nesting has nothing to translate."""
    return b"__de" in data or _UNAVAILABLE_BYTES in data


def _date(value: Any) -> str:
    if type(value) is str:
        return value
    return since_1970(int(value["$numberLong"] if type(value) is dict else value), 1000)


def _decimal(text: str) -> Any:
    number = Decimal(text)
    return plain(number) if abs(number.adjusted()) < 300 else float(number)


_EXTENDED_JSON: dict[str, Callable[[Any], Any]] = {
    "$date": _date,
    "$timestamp": lambda value: _date(int(value["t"]) * 1000),
    "$numberInt": int,
    "$numberLong": int,
    "$numberDouble": float,
    "$numberDecimal": _decimal,
    "$oid": str,
}


class Dialects:
    def __init__(self, opening: Opening) -> None:
        settings = opening.settings
        self._kinds = {name: kind for name, kind in opening.features.items() if type(name) is str}
        self._named = {*self._kinds, *settings.special_fields}
        self._patterns = (*settings.select, *settings.ignore)
        self._parts_are_used = lru_cache(maxsize=1 << 12)(self._uses_parts)
        self._times = {settings.time, settings.label_time, settings.label_due}
        self._is_table = opening.role == "table"
        self._keeps_deletes = (
            DELETE_FLAG in self._named and self._kinds.get(DELETE_FLAG) != "ignore"
        )
        self._said: set[str] = set()

    def translate(self, row: Any) -> Any:
        """Changes the row in place. Gives None for a delete, unless it is a table's."""
        if type(row) is not dict:
            return row
        if DELETE_FLAG in row:
            if self._keeps_deletes and not self._is_table:
                self._say(DELETE_FLAG, "is in use, so Debezium's deletes are read as records")
            elif row.pop(DELETE_FLAG) in (True, "true"):
                if not self._is_table:
                    return None
                row[DELETED] = True
        self._fields(row, "", 1)
        return row

    def _fields(self, fields: dict[str, Any], prefix: str, depth: int) -> None:
        for key, value in fields.items():
            kind = type(value)
            if kind not in _SCALARS and (kind is not str or value in PLACEHOLDERS):
                fields[key] = self._value(value, f"{prefix}{key}", depth)

    def _value(self, value: Any, name: str, depth: int) -> Any:
        kind = type(value)
        if kind is Respelled:
            if value.is_time:
                return value.meant if name in self._times else value.written
            if type(value.written) is dict and self._parts_are_used(name, *value.written):
                return value.written
            is_text = type(value.written) is str and self._kinds.get(name) in _TEXT_KINDS
            return value.written if is_text else value.meant
        if kind is str:
            return self._unavailable(name) if value in PLACEHOLDERS else value
        if kind in _SCALARS or depth > MAX_DEPTH:  # which the caller refuses
            return value
        if len(value) == 1:
            (only,) = value
            if type(only) is str and only in PLACEHOLDERS:  # in an array or a map
                return self._unavailable(name)
            if kind is dict and only in _EXTENDED_JSON:
                return self._extended(value, name, only)
        if kind is list:
            return [self._value(item, name, depth + 1) for item in value]
        self._fields(value, f"{name}.", depth + 1)
        return value

    def _extended(self, value: dict[str, Any], name: str, key: str) -> Any:
        inner = value[key] if type(value[key]) is dict and len(value[key]) < 3 else ()
        if self._parts_are_used(name, key, *(f"{key}.{part}" for part in inner)):
            return value
        try:
            return _EXTENDED_JSON[key](value[key])
        except (ValueError, TypeError, KeyError, ArithmeticError):
            return value  # then it is not MongoDB's

    def _uses_parts(self, name: str, *keys: str) -> bool:
        parts = [f"{name}.{key}" for key in keys]
        return not self._named.isdisjoint(parts) or any(
            (part == pattern or fnmatchcase(part, pattern)) and not fnmatchcase(name, pattern)
            for part in parts
            for pattern in self._patterns
        )

    def _unavailable(self, name: str) -> None:
        if name in self._kinds:
            self._say(name, f"has {_UNAVAILABLE}, which is read as a missing value")

    def _say(self, name: str, what: str) -> None:
        if name not in self._said:
            self._said.add(name)
            logger.warning("field %s %s", shown(name), what)

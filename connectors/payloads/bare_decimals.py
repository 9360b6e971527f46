"""Stops a run whose Debezium changes hold decimals that no schema explains."""

import re
from typing import Any

from streamnb.engine.errors import RunError, shown
from streamnb.engine.protocols import Opening
from streamnb.records.fields import selection

_BASE64 = re.compile(r"(?:[A-Za-z\d+/]{4}){0,2}[A-Za-z\d+/]{2}(?:==|[A-Za-z\d+/][A-Za-z\d+/=])")
_ROWS = 100  # only the first are looked at, so that no later record can stop a run
_PADDED_VALUES = 3


class BareDecimals:
    """Their scale is unknown, and as base64 they would be learned as categories."""

    def __init__(self, opening: Opening) -> None:
        settings = opening.settings
        named = [*map(str, opening.features), *settings.special_fields, *settings.key_fields]
        self._is_feature = selection(settings.select, settings.ignore, named)
        explained = settings.transform or settings.schema_registry
        self._left = 0 if explained or opening.role in ("score", "labels") else _ROWS
        self._padded: dict[str, set[str]] = {}
        self._words: set[str] = set()

    def check(self, row: Any) -> None:
        if not self._left or type(row) is not dict:
            return
        self._left -= 1
        for name, value in row.items():
            if type(value) is not str or name in self._words:
                continue
            if not _BASE64.fullmatch(value) or not self._is_feature(name):
                self._words.add(name)
            elif value.endswith("="):
                self._padded.setdefault(name, set()).add(value)
                if len(self._padded[name]) == _PADDED_VALUES:
                    raise RunError(
                        f"field {shown(name)} is {shown(value)}, like a decimal without its "
                        "schema: set Debezium's decimal.handling.mode to double, or give "
                        f"--schema-registry. If it is no number, add --feature {name}=categorical"
                    )

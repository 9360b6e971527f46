"""`--pass`: the fields and features that are copied to a prediction."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from ..config.settings import Settings
from .protocols import PREDICTION_FIELDS


class FieldCopier:
    """`named` are the fields whose values it is given."""

    def __init__(self, settings: Settings, named: Sequence[str]) -> None:
        self._places = [(name, named.index(name)) for name in settings.passed_fields]
        self._patterns = patterns = [name for name in settings.pass_ if "*" in name]
        self._derives = bool(settings.key_fields)

        @lru_cache(1 << 16)
        def matches(name: str) -> bool:
            return name not in PREDICTION_FIELDS and any(fnmatchcase(name, p) for p in patterns)

        self._matches = matches

    def __call__(self, values: list[Any], features: Any) -> dict[str, Any]:
        copied = {name: values[place] for name, place in self._places}
        if self._patterns or (self._derives and None in copied.values()):
            for name, value in features.items():
                if copied.get(name) is None and (name in copied or self._matches(name)):
                    copied[name] = value
        return copied

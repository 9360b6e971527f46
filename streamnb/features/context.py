"""What an operator is told when it is made."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..config.settings import Settings
from ..records.fields import selection
from ..records.limits import LONGEST_NAME
from ..state._store import Store
from ..state.stores import Stores


@dataclass
class OperatorContext:
    name: str  # under which it is registered
    settings: Settings
    stored: Any  # what it last exported, or None
    stores: Stores
    is_number: Callable[[str], bool]  # False for a field that is known to be something else

    def open_store(self) -> Store:
        return self.stores.open(self.name)

    def place_of(self, field: str) -> int:
        return self.settings.key_fields.index(field)

    @cached_property
    def _selection(self) -> Callable[[str], bool]:
        return selection((), [n for n in self.settings.ignore if n not in self.settings.entity], ())

    def wants(self, feature: str) -> bool:
        """False if --ignore leaves it out, or a model would refuse its name."""
        return self._selection(feature) and len(feature) <= LONGEST_NAME

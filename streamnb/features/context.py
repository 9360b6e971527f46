"""What an operator is told when it is made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ..config.settings import Settings
from ..records.fields import selection
from ..records.limits import LONGEST_NAME
from ..state._store import Store
from ..state.stores import Stores


class CrossedEntity(NamedTuple):
    """With --entity A,B: what is known of A's value as a B."""

    name: str  # A.as_B
    number: int  # B's, among the operator's entities
    fields: list[str]  # A's


@dataclass
class OperatorContext:
    name: str  # of its state
    subject: str  # what the settings ask it for, such as the key of one table
    settings: Settings
    stored: Any  # what it last exported, or None
    stores: Stores
    is_number: Callable[[str], bool]  # False for a field that is known to be something else
    suggest: Callable[[dict[str, str]], None]  # kinds, for features that the models have not met

    def open_store(self, cache_bytes: int) -> Store:
        return self.stores.open(self.name, cache_bytes)

    def roles(self, entities: Sequence[str]) -> list[CrossedEntity]:
        return [
            CrossedEntity(f"{one}.as_{other}", entities.index(other), self.settings.fields_of(one))
            for one, other in self.settings.roles
            if other in entities
        ]

    def place_of(self, field: str) -> int:
        return self.settings.named_fields.index(field)

    @cached_property
    def _selection(self) -> Callable[[str], bool]:
        return selection(
            (), [n for n in self.settings.ignore if n not in self.settings.entity_names], ()
        )

    def wants(self, feature: str) -> bool:
        """False if --ignore leaves it out, or a model would refuse its name."""
        return self._selection(feature) and len(feature) <= LONGEST_NAME

from typing import Any

from ...state._store import Store
from .._protocol import Shared
from ._keys import Keys

class SharedKeys(Keys):
    def __init__(
        self, shared: Shared, store: Store, field: str, place: int, budget: int, stored: Any
    ) -> None: ...
    def without_value(self, feature: int, row: int, stored: bytes) -> bytes: ...
    def part(self, name: str) -> dict[str, Any]: ...

from typing import Any

from ...state._store import Store
from ._keys import Keys
from ._shared import KeyPrior

class SharedKeys(Keys):
    def __init__(
        self, shared: KeyPrior, store: Store, field: str, place: int, budget: int, stored: Any
    ) -> None: ...
    def without_value(self, feature: int, row: int, stored: bytes) -> bytes: ...
    def part(self, name: str) -> dict[str, Any]: ...

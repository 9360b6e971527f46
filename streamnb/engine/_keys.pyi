from collections.abc import Callable, Mapping
from typing import Any

from ..model._protocol import Learner, Shared
from ..model.keyed import Copy
from ..monitor._observers import Observer
from ..state._store import Store

class Keys(Learner):
    store: Store
    count: int
    def export(self) -> dict[str, Any]: ...
    def rankings(self) -> dict[str, Any]: ...
    def report(self, name: str) -> dict[str, Any] | None: ...
    def forget(self, name: str) -> None: ...
    def rewrite(self, change: Callable[[bytes], bytes]) -> None: ...

class KeyMetrics(Observer):
    def __init__(self, keys: Keys) -> None: ...

class Shrunk(Keys):
    def __init__(
        self, shared: Shared, store: Store, field: str, place: int, budget: int, stored: Any
    ) -> None: ...
    def without_value(self, feature: int, row: int, stored: bytes) -> bytes: ...
    def part(self, name: str) -> dict[str, Any]: ...

class Isolated(Keys):
    def __init__(
        self,
        copies: Callable[[Any], Copy],
        suggested: Mapping[str, Any],
        store: Store,
        field: str,
        place: int,
        budget: int,
        stored: Any,
    ) -> None: ...
    def model_of(self, name: str) -> Copy: ...

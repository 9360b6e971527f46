from collections.abc import Callable, Mapping
from typing import Any

from ...state._store import Store
from .._protocol import Learner
from . import IsolatedModel

class Keys(Learner):
    store: Store
    count: int
    def export(self) -> dict[str, Any]: ...
    def rankings(self) -> dict[str, Any]: ...
    def report(self, name: str) -> dict[str, Any] | None: ...
    def forget(self, name: str) -> None: ...
    def rewrite(self, change: Callable[[bytes], bytes]) -> None: ...

class IsolatedKeys(Keys):
    def __init__(
        self,
        copies: Callable[[Any], IsolatedModel],
        suggested: Mapping[str, Any],
        store: Store,
        field: str,
        place: int,
        budget: int,
        stored: Any,
    ) -> None: ...
    def model_of(self, name: str) -> IsolatedModel: ...

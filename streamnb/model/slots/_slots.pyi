from collections.abc import Callable
from typing import Any

from ...state.erasure import Erasure
from .._protocol import Learner

class Slot:
    name: str
    serial: int
    def __init__(
        self,
        name: str,
        serial: int,
        learner: Learner,
        can_unlearn: bool,
        wants: Callable[[str, bool], bool] | None = None,
        stored: Any = None,
    ) -> None: ...
    def comparison(self) -> Any: ...

class Models:
    slots: list[Slot]
    serials: int
    lessons: int
    def __init__(
        self, slots: list[Slot], stored: Any, positive: str | None, default: str | None
    ) -> None: ...
    def export(self) -> dict[str, Any]: ...
    def texts(self) -> set[str]: ...
    def forget(self, erasure: Erasure) -> None: ...

from collections.abc import Sequence
from typing import Any

from ._operator import Operator

class History(Operator):
    def assume(
        self,
        records: float,
        classes: list[str],
        counts: list[float],
        delays: list[float] | None = None,
    ) -> None: ...
    def recall(self, number: int, values: Sequence[str], now: float) -> dict[str, Any] | None: ...

class Calendar(Operator): ...

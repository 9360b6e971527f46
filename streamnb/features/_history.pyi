from collections.abc import Sequence
from typing import Any

from ._operator import Operator

class History(Operator):
    def recall(self, number: int, values: Sequence[str], now: float) -> dict[str, Any] | None: ...

class Calendar(Operator): ...

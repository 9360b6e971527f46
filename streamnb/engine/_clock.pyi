from collections import Counter
from collections.abc import Mapping
from typing import Any

class Clock:
    now: float
    latest: float
    timed: bool
    wall: float
    behind: bool
    cut_off: bool
    def __init__(self, stored: Any, stamping: bool) -> None: ...
    def export(self) -> Any: ...

class Counts:
    others: Counter[str]
    def __init__(self, stored: Mapping[str, int] | None = None) -> None: ...
    def export(self) -> dict[str, int]: ...

from typing import Any

WINDOW: int

class Check:
    kind: str
    field: str | None
    ready: bool
    suspicion: tuple[int, float, bool]
    def shares(self) -> list[tuple[float, float, float]]: ...
    def export(self) -> dict[str, Any]: ...
    def restore(self, stored: dict[str, Any]) -> None: ...
    def start_afresh(self) -> None: ...

class LossCheck(Check):
    def losses(self) -> list[float]: ...

class SilenceCheck(Check):
    records: int
    longest: float

class StuckCheck(Check):
    run: int
    value: float | bytes | None

class PresenceCheck(Check):
    def is_usual(self) -> bool: ...

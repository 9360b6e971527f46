from typing import Any

class Check:
    kind: str
    field: str | None
    ready: bool
    def shares(self) -> list[tuple[float, float, float]]: ...
    def export(self) -> dict[str, Any]: ...
    def restore(self, stored: dict[str, Any]) -> None: ...
    def start_afresh(self) -> None: ...

class LossCheck(Check):
    def losses(self) -> list[float]: ...

class SilenceCheck(Check):
    records: int
    longest: float

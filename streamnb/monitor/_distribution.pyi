from collections.abc import Callable

from ._checks import Check
from .bins import Value

LAYOUT: tuple[int, int, int]

class DistributionCheck(Check):
    run: int
    is_stuck: bool
    edges: list[float]
    texts: list[bytes]
    sample: list[Value]
    latest: list[Value]
    def mask(self, masked: Callable[[Value], Value]) -> None: ...

class OutlierCheck(Check):
    since: float
    until: float
    count: int

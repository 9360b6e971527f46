from collections import Counter
from typing import Any

from numpy.typing import NDArray

from .._observers import Observer

class Recorder(Observer):
    timed: bool
    first: float
    last: float
    repeats: int
    decisions: dict[str, int]
    decided: Counter[str]
    resolved: Counter[str]
    defaults: bool
    dated: bool
    start: float
    end: float
    horizon: float
    settled: int
    defaulted: int
    seen: int
    unscored: int
    def __init__(
        self, since: float, until: float, labels: dict[str, int], lanes: dict[str, int]
    ) -> None: ...
    def table(self) -> NDArray[Any]: ...
    def scores(self) -> NDArray[Any]: ...
    def sample(self) -> list[tuple[int, dict[str, Any]]]: ...

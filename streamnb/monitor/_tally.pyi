from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._observers import Observer

WINDOW: int

class MetricSums(Observer):
    positive: str | None
    numbers: dict[str, int]
    loss: float
    count: int
    records: int
    labels: int
    history: list[list[float]]
    scores: NDArray[np.float64]
    def __init__(self, positive: str | None) -> None: ...
    def add(self, outcomes: Iterable[Sequence[Any]]) -> None: ...
    def restore(self, confusion: Iterable[Any], recent: Iterable[Any]) -> None: ...
    def rename(self, label: str, name: str) -> None: ...
    def confusion(self) -> list[list[Any]]: ...
    def recent(self) -> list[list[Any]]: ...

class Trend(Observer):
    flagged_share: float
    label_delay: float
    def __init__(self, positive: str | None, stored: Any = None) -> None: ...
    def export(self) -> dict[str, Any]: ...
    def points(self) -> list[dict[str, Any]]: ...

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._observers import Observer

WINDOW: int

class Tally(Observer):
    positive: str | None
    loss: float
    count: int
    history: list[list[float]]
    scores: NDArray[np.float64]
    def __init__(self, positive: str | None) -> None: ...
    def add(self, outcomes: Iterable[Sequence[Any]]) -> None: ...
    def restore(self, confusion: Iterable[Any], recent: Iterable[Any]) -> None: ...
    def confusion(self) -> list[list[Any]]: ...
    def recent(self) -> list[list[Any]]: ...

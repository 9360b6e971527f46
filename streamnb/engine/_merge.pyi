from collections.abc import Callable
from typing import Any

from ..records._events import Events
from ._predictions import Predictions
from ._rule import Rule

class Lane:
    name: str
    awaited: bool
    starved: bool
    size: int
    bytes: int
    place: int
    def __init__(self, name: str, purpose: str) -> None: ...
    def add(
        self, events: Events, places: Any, stamps: Any, original: Callable[[int], Any]
    ) -> None: ...

class Merge:
    lanes: list[Lane]
    label_next: bool
    def __init__(self, rule: Rule) -> None: ...
    def use(self, rule: Rule) -> None: ...
    def run(self, budget: int, out: Predictions) -> bool: ...

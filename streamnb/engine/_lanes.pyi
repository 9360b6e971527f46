from collections.abc import Callable
from typing import Any

from ..records._events import Events

class Lane:
    name: str
    awaited: bool
    is_new: bool
    starved: bool
    size: int
    bytes: int
    place: int
    def __init__(
        self, name: str, purpose: str, is_file: bool, stored: Any, frontier: float
    ) -> None: ...
    def export(self) -> Any: ...
    def begins_again(self, place: int) -> bool: ...
    def add(
        self, events: Events, places: Any, stamps: Any, original: Callable[[int], Any]
    ) -> None: ...

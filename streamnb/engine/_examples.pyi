from collections.abc import Callable
from typing import Any

from ..config.settings import Settings
from ..monitor._observers import Observer

class ExampleColumns(Observer):
    wanted: bool
    def use(self, settings: Settings, is_number: Callable[[str], bool]) -> None: ...
    def __len__(self) -> int: ...
    def take(self) -> dict[str, Any]: ...

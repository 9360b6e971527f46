from typing import Any

from ..config.settings import Settings
from ._schedule import Schedule

class LearnedSchedule(Schedule):
    def __init__(self, settings: Settings, clock: Any, stored: Any, learned: int) -> None: ...

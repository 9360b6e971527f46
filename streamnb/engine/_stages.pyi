from collections.abc import Callable, Iterable
from typing import Any

from ..config.settings import Settings
from ..decision._decision import Decision
from ..features._operator import Features
from ..labels._join import LabelListener
from ..labels._schedule import Schedule
from ..model.slots._slots import Models
from ..monitor._observers import Observer
from ._clock import Clock, Counts

class Stages(LabelListener):
    review_list: Any
    def __init__(
        self,
        settings: Settings,
        clock: Clock,
        counts: Counts,
        features: Features,
        schedule: Schedule,
        models: Models,
        decision: Decision,
        observers: Iterable[Observer],
        copier: Callable[[list[Any], Any], dict[str, Any]] | None,
    ) -> None: ...

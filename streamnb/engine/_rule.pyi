from collections.abc import Callable

from ..config.settings import Settings
from ..errors import EventError
from ..labels._join import LabelJoin
from ..records._events import Events, Reading
from ._predictions import Predictions
from ._stages import Stages

_Fault = tuple[int, EventError]

class Rule:
    def __init__(
        self, settings: Settings, reading: Reading, stages: Stages, labels: LabelJoin | None
    ) -> None: ...
    def catch_up(self, budget: int, out: Predictions) -> bool: ...
    def drain(self, budget: int, out: Predictions) -> bool: ...
    def apply(
        self,
        events: Events,
        lane: str,
        first: int,
        purpose: str,
        original: Callable[[int], tuple[bytes | None, bytes]] | None,
        reasons: int | None = None,
    ) -> tuple[Predictions, list[int], list[_Fault]]: ...
    def rehearse(self, events: Events, name: str) -> _Fault | None: ...

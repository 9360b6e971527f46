from collections.abc import Callable

from ..config.settings import Settings
from ..errors import EventError
from ..features._operator import Operator
from ..labels._join import LabelJoin
from ..records._events import Events, Reading
from ._clock import Clock
from ._predictions import Predictions
from ._stages import Stages

_Fault = tuple[int, EventError]

class SideInput:
    def __init__(
        self,
        operator: Operator,
        reading: Reading,
        clock: Clock,
        is_table: bool,
        time_field: str | None,
    ) -> None: ...

class Rule:
    def __init__(
        self,
        settings: Settings,
        reading: Reading,
        stages: Stages,
        labels: LabelJoin | None,
        inputs: dict[str, SideInput],
    ) -> None: ...
    def catch_up(self, budget: int, out: Predictions) -> bool: ...
    def drain(self, budget: int, out: Predictions) -> bool: ...
    def feed(
        self,
        events: Events,
        lane: str,
        purpose: str,
        original: Callable[[int], tuple[bytes | None, bytes]] | None,
    ) -> tuple[Predictions, list[int], list[_Fault]]: ...
    def apply(
        self,
        events: Events,
        lane: str,
        first: int,
        purpose: str,
        original: Callable[[int], tuple[bytes | None, bytes]] | None,
        reasons: int | None = None,
        features: bool = False,
    ) -> tuple[Predictions, list[int], list[_Fault]]: ...
    def rehearse(self, events: Events, name: str) -> _Fault | None: ...

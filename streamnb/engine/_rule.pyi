from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..config.settings import Settings
from ..errors import EventError
from ..model._protocol import Learner
from ..monitor._observers import Observer
from ..records._events import Events, Reading
from ..state._store import Store
from .protocols import DeadLetter, Prediction

STAGES: tuple[str, ...]

_Original = Callable[[int], tuple[bytes | None, bytes]]
_Fault = tuple[int, EventError]

class Counts:
    others: Counter[str]
    def __init__(
        self, counts: Mapping[str, int] | None = None, waiting: Mapping[str, int] | None = None
    ) -> None: ...
    def export(self) -> dict[str, int]: ...
    def stages(self) -> dict[str, int]: ...

class Clock:
    now: float
    timed: bool
    wall: float
    behind: bool
    cut_off: bool
    def __init__(self, stored: Any, stamping: bool) -> None: ...
    def export(self) -> Any: ...

class Names:
    def __init__(self, stored: Any = None) -> None: ...
    def export(self) -> Any: ...

class Codec:
    def __init__(self, names: Names, reading: Reading, keys: int, owner: int = -1) -> None: ...

class Threshold:
    value: float
    def __init__(self, value: float | None) -> None: ...

class FlagRate(Threshold):
    def __init__(self, share: float, positive: str, stored: Any = None) -> None: ...
    def export(self) -> Any: ...

class Predictions:
    letters: list[DeadLetter]
    def __len__(self) -> int: ...
    def keys(self) -> list[bytes | None]: ...
    def objects(self) -> list[Prediction]: ...
    def lines(self) -> bytes: ...

class History:
    store: Store
    tracked: str | None
    def __init__(
        self,
        store: Store,
        entities: Iterable[tuple[str, list[int]]],
        spans: Sequence[float],
        naming: Callable[[str | None, str, str | None, int | None], str | None],
        is_number: Callable[[str], bool],
        positive: str | None,
        stored: Any = None,
    ) -> None: ...
    def export(self) -> Any: ...
    def key(self, number: int, values: Sequence[str]) -> bytes: ...
    def recall(self, number: int, values: Sequence[str], now: float) -> dict[str, Any] | None: ...

class Scorer:
    def __init__(
        self,
        model: Learner,
        history: History | None,
        threshold: Threshold,
        counts: Counts,
        clock: Clock,
        observers: list[Observer],
        wording: Callable[[dict[str, Any], Any], dict[str, Any]],
        positive: str | None,
        passed: Iterable[tuple[str, int]],
        skipped: Iterable[tuple[float, float]],
    ) -> None: ...

class Join:
    waiting: Store
    held: Store
    def __init__(
        self,
        waiting: Store,
        held: Store,
        scorer: Scorer,
        codec: Codec,
        wait: float,
        default_label: str | None,
        relabel: bool,
    ) -> None: ...
    def adopt(
        self, id: str, stage: int, since: float, label: str | None, source: str, record: Any
    ) -> None: ...

class Sieve:
    found: Counter[str]
    dropped_names: set[str]
    kept_names: set[str]
    kept_classes: set[str]
    def __init__(
        self, join: Join, value: bytes, place: int, by_id: bool, unlearning: bool
    ) -> None: ...
    def run(self) -> None: ...

class Rule:
    def __init__(
        self, settings: Settings, reading: Reading, scorer: Scorer, join: Join | None
    ) -> None: ...
    def catch_up(self, budget: int, out: Predictions) -> bool: ...
    def drain(self, budget: int, out: Predictions) -> bool: ...
    def apply(
        self,
        events: Events,
        lane: str,
        first: int,
        manner: str,
        original: _Original | None,
        reasons: int | None = None,
    ) -> tuple[Predictions, list[int], list[_Fault]]: ...
    def rehearse(self, events: Events, manner: str) -> _Fault | None: ...

class Lane:
    name: str
    awaited: bool
    watched: bool
    timed: bool
    size: int
    bytes: int
    place: int
    def __init__(self, name: str, manner: str) -> None: ...
    def add(self, events: Events, places: Any, stamps: Any, original: _Original) -> None: ...
    def unused(self) -> Iterator[tuple[Any, ...]]: ...

class Merge:
    lanes: list[Lane]
    label_next: bool
    def __init__(self, rule: Rule) -> None: ...
    def use(self, rule: Rule) -> None: ...
    def run(self, budget: int, out: Predictions) -> bool: ...

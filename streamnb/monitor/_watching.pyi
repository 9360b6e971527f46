from collections.abc import Callable
from typing import Any

from ._observers import Observer
from .bins import Value

LAYOUT: tuple[int, int, int]

class Check:
    kind: str
    field: str | None
    ready: bool
    def shares(self) -> list[tuple[float, float, float]]: ...
    def export(self) -> dict[str, Any]: ...
    def restore(self, stored: dict[str, Any]) -> None: ...
    def start_afresh(self) -> None: ...

class Loss(Check):
    def losses(self) -> list[float]: ...

class Silence(Check):
    records: int
    longest: float

class Spread(Check):
    run: int
    is_stuck: bool
    edges: list[float]
    texts: list[bytes]
    sample: list[Value]
    latest: list[Value]

class Track:
    presence: Check
    spread: Spread

class Watcher(Observer):
    records: int
    tallies: dict[str, Any]
    tracks: dict[str, Track]
    keys: list[Check]
    ids: Check
    times: Check
    carried: Check
    refusals: Check
    scores: Spread
    mix: Spread
    silence: Silence
    loss: Loss
    reasons: dict[str, list[Any]]
    def __init__(
        self, settings: Any, learning: bool, tell: Callable[[Check, str, str, int, float], None]
    ) -> None: ...
    def track(self, name: str) -> Track: ...

class Trend(Observer):
    flagged_share: float
    label_delay: float
    def __init__(self, positive: str | None, stored: Any = None) -> None: ...
    def export(self) -> dict[str, Any]: ...
    def points(self) -> list[dict[str, Any]]: ...

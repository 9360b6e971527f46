from collections.abc import Callable, Iterable
from typing import Any

from ._checks import Check, LossCheck, SilenceCheck
from ._distribution import DistributionCheck
from ._observers import Observer

class FieldChecks:
    presence: Check
    values: DistributionCheck

class DriftDetector(Observer):
    records: int
    tallies: dict[str, Any]
    tracks: dict[str, FieldChecks]
    keys: list[Check]
    ids: Check
    times: Check
    carried: Check
    refusals: Check
    scores: DistributionCheck
    mix: DistributionCheck
    silence: SilenceCheck
    loss: LossCheck
    reasons: dict[str, list[Any]]
    def __init__(
        self, settings: Any, learning: bool, tell: Callable[[Check, str, str, int, float], None]
    ) -> None: ...
    def track(self, name: str) -> FieldChecks: ...
    def drop(self, names: Iterable[str]) -> None: ...

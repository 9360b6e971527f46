from collections.abc import Callable, Iterable
from typing import Any

from ._checks import Check, LossCheck, SilenceCheck, StuckCheck
from ._distribution import DistributionCheck, OutlierCheck
from ._observers import Observer

class FieldChecks:
    presence: Check
    values: DistributionCheck
    outliers: OutlierCheck

class DriftDetector(Observer):
    records: int
    tallies: dict[str, Any]
    tracks: dict[str, FieldChecks]
    keys: list[Check]
    repeats: list[StuckCheck]
    is_plain_gaussian: Callable[[str], bool]
    check_more: Callable[[float], bool] | None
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
        self,
        settings: Any,
        learning: bool,
        note: Callable[[Check, str], None],
        tell: Callable[[str, int, float], None],
    ) -> None: ...
    def track(self, name: str) -> FieldChecks: ...
    def drop(self, names: Iterable[str]) -> None: ...
    def find_suspects(self) -> None: ...

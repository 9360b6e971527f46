from collections.abc import Mapping
from typing import Any

from .._worker import Worker
from ._lanes import Lane
from ._predictions import Predictions
from ._rule import Rule

class Merge:
    lanes: list[Lane]
    def __init__(self, rule: Rule, stored: Mapping[str, Any], slack: float) -> None: ...
    def export(self) -> dict[str, Any]: ...
    def use(self, rule: Rule) -> None: ...
    def run(self, budget: int, out: Predictions, worker: Worker | None) -> bool: ...

from typing import Any

from .._protocol import Learner

class RiverLearner(Learner):
    classes: list[str]
    learned: int
    def __init__(self, model: Any) -> None: ...

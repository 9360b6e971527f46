"""The handle of a model from another library. It has no state to store, and declares nothing."""

from typing import Any

from .._protocol import Learner
from ..handle import Handle
from ..naive_bayes import NaiveBayes
from ._river import RiverLearner


class RiverHandle(Handle):
    """Whatever is asked about features and parameters, an empty model answers."""

    def __init__(self, classifier: Any) -> None:
        super().__init__(NaiveBayes())
        self.classifier, self._learner = classifier, RiverLearner(classifier)

    def learner(self) -> Learner:
        return self._learner

    @property
    def events(self) -> int:
        return self._learner.learned

    @property
    def classes(self) -> list[Any]:
        return self._learner.classes.copy()

    @property
    def can_unlearn(self) -> bool:
        return False

    def summary(self, most: int | None = None) -> dict[str, Any]:
        named = {"model": str(self.classifier), "parameters": {}, "events_learned": self.events}
        return super().summary(most) | named

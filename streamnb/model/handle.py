"""What the rest of streamnb may ask of a model. _protocol.pxd has the part that is compiled."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ..errors import EventError
from . import loading, parameters
from ._protocol import Learner
from .classifier import Classifier
from .dense._learner import DenseLearner
from .frames import Array, Frame
from .likelihoods._schema import TEXT_KINDS as TEXT_KINDS
from .naive_bayes import NaiveBayes
from .summary import summary

SCORING = parameters.SCORING
checked = parameters.checked


class Handle:
    """The models' own members for this are private, which keeps them out of what users see."""

    def __init__(self, model: Classifier) -> None:
        self.model = model
        self.suggested: dict[str, Any] = {}

    @classmethod
    def create(cls, kind: str, given: dict[str, Any]) -> "Handle":
        return cls(loading.create(kind, given))

    @classmethod
    def revive(cls, state: dict[str, Any]) -> "Handle":
        return cls(loading.revive(state))

    def export(self) -> dict[str, Any]:
        return self.model._state()

    def become(self, state: dict[str, Any]) -> None:
        self.model._assume(state)

    def learner(self) -> Learner:
        return self.model._learner()

    def fastest_learner(self) -> Learner:
        """It gives what `learner` does, to the bit."""
        is_corrected = getattr(self.model, "head", None) == "corrections"
        return DenseLearner(self.learner()) if is_corrected else self.learner()

    def read_as_text(self, missing: Iterable[str]) -> None:
        """From now on, text may spell a number, or be one of these and so no value."""
        self.model._read_as_text(["", *missing])

    def suggest(self, kinds: Mapping[str, Any]) -> None:
        """Give these kinds to the features that are neither declared nor learned yet."""
        self.model._suggest(kinds)
        self.suggested.update(kinds)

    @property
    def events(self) -> int:
        return self.model._events

    @property
    def classes(self) -> list[Any]:
        return self.model._labels()

    @property
    def feature_count(self) -> int:
        return self.model._feature_count

    @property
    def needs_time(self) -> bool:
        return self.model._needs_time

    @property
    def can_unlearn(self) -> bool:
        """Whether it can take back an old event."""
        return self.model._can_relabel

    @property
    def can_merge(self) -> bool:
        return isinstance(self.model, NaiveBayes) and self.model._is_naive

    def absorb(self, other: "Handle") -> None:
        """Merge in place. The other model is used up."""
        assert isinstance(self.model, NaiveBayes)
        assert isinstance(other.model, NaiveBayes)
        self.model._absorb(other.model)

    @property
    def has_trees(self) -> bool:
        return getattr(self.model, "_has_trees", False)

    def forget_rows(self) -> int:
        """Drop all the whole rows that trees keep, and give how many. The trees stay."""
        return self.model._forget_rows()

    def forget_entity(self, field: str, value: str) -> None:
        """Drop the weights that a head has learned for this entity."""
        self.model._forget_entity(field, value)

    def posteriors(self, table: Any) -> tuple[tuple[Any, ...], Array]:
        """The classes, and their probabilities for each row."""
        return self.model._score_frame(Frame(table), tuple)

    def refusal(self, label: str) -> EventError | None:
        """Why this label could not be learned."""
        fault = self.model._check([({}, label, 1.0, 0.0)])
        return fault and fault[1]

    def declared(self) -> dict[Any, Any]:
        return self.model._declared()

    def learned(self) -> dict[Any, str]:
        return self.model._kinds()

    def kinds(self) -> dict[Any, Any]:
        return self.learned() | self.declared()

    def overflows(self) -> dict[Any, int]:
        return self.model._overflows()

    def describe(self, names: Collection[Any] | None = None) -> dict[str, Any]:
        return self.model._describe(names)

    def summary(self, most: int | None = None) -> dict[str, Any]:
        return summary(self.model, most)

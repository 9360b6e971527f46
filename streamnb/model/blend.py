"""A mixture of models, with weights learned online."""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NoReturn, Self

from river import base

from ..errors import StateError
from .classifier import Classifier
from .ensemble._blend import BlendKernel
from .frames import Array, Frame
from .naive_bayes import NaiveBayes
from .parameters import TREES, switch

# The first stands for the blend where one model is shown.
_DEFAULT_MEMBERS: tuple[dict[str, Any], ...] = (
    {"dependence": "aode"},
    {"dependence": "covariance"},
    {"half_life": 5},
    {"half_life": 100},
    {"dependence": "mixture"},
    {"head": "corrections"},
)
SHARED_PARAMETERS = ("features", "alpha", "m", "var_prior")
_OWN_PARAMETERS = {
    "half_life": "it weighs members of different half-lives against each other",
    "calibrate": "its weights and biases are a calibration already",
    "priors": "its learned biases would cancel them",
}


class Blend(BlendKernel, Classifier):
    """Several models with long and short memories, mixed by weights that are learned online.

    The weights follow what each member said when an event was predicted, however late its label
    comes. For that the blend keeps a bounded cache of its latest predictions.

    Parameters
    ----------
    models
        The members, which are trained in place. By default, a set of `NaiveBayes` models that
        needs no tuning. Other River classifiers work too, but such a blend cannot be saved.
    trees
        Adds boosted trees as one more member. They are kept fresh from a bounded buffer of whole
        rows, which is stored with the model.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from streamnb import Blend
    >>> score = evaluate.progressive_val_score(datasets.Phishing(), Blend(), metrics.Accuracy())
    >>> score.get() > 0.9
    True

    """

    __module__ = "streamnb"
    _TYPE = "blend"

    def __init__(
        self, models: Iterable[base.Classifier] | None = None, *, trees: bool = False
    ) -> None:
        if models is None:
            models = [NaiveBayes(**parameters) for parameters in _DEFAULT_MEMBERS]
        self._models = list(models)
        if not self._models or not all(isinstance(m, base.Classifier) for m in self._models):
            raise ValueError("models must be a list of one or more River classifiers")
        if len(set(map(id, self._models))) < len(self._models):
            raise ValueError("the same model is in the list twice: use a clone")
        if switch("trees", trees) and not self.trees:
            first = self._models[0]
            shared = _shared(first._get_params()) if isinstance(first, NaiveBayes) else {}
            self._models.append(NaiveBayes(dependence=TREES, **shared))
        self._own = [model for model in self._models if isinstance(model, NaiveBayes)]
        for place, model in enumerate(self._own):
            model._join(place, len(self._own))
        self._reset(self._models)

    @property
    def models(self) -> list[base.Classifier]:
        return self._models.copy()

    @property
    def trees(self) -> bool:
        return any(map(_is_trees, self._models))

    @classmethod
    def _from_settings(cls, parameters: dict[str, Any]) -> Self:
        if name := min(parameters.keys() - {*SHARED_PARAMETERS, "trees"}, default=None):
            why = _OWN_PARAMETERS.get(name, "it weighs members of each structure against the rest")
            raise ValueError(
                f"a blend takes no --{name.replace('_', '-')}, as {why}: "
                "leave that out, or use --model auto"
            )
        members = [NaiveBayes(**member, **_shared(parameters)) for member in _DEFAULT_MEMBERS]
        return cls(members, trees=parameters.get("trees", False))

    def merge(self, other: Any) -> NoReturn:
        """Refused: the weights depend on the order of events."""
        raise ValueError("a Blend cannot be merged: its weights depend on the order of events")

    def _learn_frame(self, frame: Frame, labels: list[Any], weights: Array, times: Array) -> None:
        rows = zip(frame.records(), labels, weights.tolist(), times.tolist(), strict=True)
        self._learn_rows(list(rows))

    def _score_frame(
        self, frame: Frame, ordered: Callable[[list[Any]], tuple[Any, ...]]
    ) -> tuple[tuple[Any, ...], Array]:
        return self._score_rows(frame.records(), ordered)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """An untrained copy or, with `include_attributes`, one with the statistics too."""
        if include_attributes:
            return copy.deepcopy(self)
        parameters: dict[str, Any] = {"models": self._models, "trees": self.trees}
        parameters |= new_params or {}
        members = parameters.pop("models")
        if members and self.trees and not parameters["trees"]:
            members = [model for model in members if not _is_trees(model)]
        return type(self)(members and [model.clone() for model in members], **parameters)

    def _state(self) -> dict[str, Any]:
        if len(self._own) < len(self._models):
            raise StateError("only a blend of NaiveBayes models can be saved: pickle this one")
        return {"type": self._TYPE} | self._export(NaiveBayes._state)

    def __getstate__(self) -> dict[str, Any]:
        return self._export(copy.deepcopy)

    def _assume(self, state: dict[str, Any]) -> None:
        members = [NaiveBayes._revived(m) if isinstance(m, dict) else m for m in state["members"]]
        Blend.__init__(self, members)
        self._restore(state)

    @property
    def _is_describable(self) -> bool:
        return len(self._own) == len(self._models)

    # The rest is for the engine, whose blends hold only NaiveBayes models.

    @property
    def _needs_time(self) -> bool:
        return any(model._needs_time for model in self._own)

    @property
    def _can_relabel(self) -> bool:
        return len(self._own) == len(self._models) and any(m._can_relabel for m in self._own)

    @property
    def _has_trees(self) -> bool:
        return self.trees

    @property
    def _feature_count(self) -> int:
        return self._own[0]._feature_count

    def _settings(self) -> dict[str, Any]:
        return _shared(self._own[0]._settings()) | ({"trees": True} if self.trees else {})

    def _declared(self) -> dict[Any, Any]:
        return self._own[0]._declared()

    def _suggest(self, kinds: Mapping[Any, Any]) -> None:
        for model in self._own:
            model._suggest(kinds)

    def _kinds(self) -> dict[Any, str]:
        return self._own[0]._kinds()

    def _strangers(self, names: Iterable[Hashable]) -> list[Hashable] | None:
        return self._own[0]._strangers(names) if self._own else None

    def _forget_rows(self) -> int:
        return sum(model._forget_rows() for model in self._own)

    def _forget_entity(self, field: str, value: str) -> None:
        for model in self._own:
            model._forget_entity(field, value)

    def _overflows(self) -> dict[Any, int]:
        return self._own[0]._overflows() if self._own else {}

    def _read_as_text(self, missing: Iterable[str]) -> None:
        for model in self._own:
            model._read_as_text(missing)

    def _describe(self, names: Iterable[Hashable] | None = None) -> dict[str, Any]:
        members = [
            {"name": model._title(), "weight": weight}
            for model, weight in zip(self._own, self._weights(), strict=True)
        ]
        return self._own[0]._describe(names) | {"members": members}


def _shared(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if name in SHARED_PARAMETERS}


def _is_trees(model: base.Classifier) -> bool:
    return isinstance(model, NaiveBayes) and model._has_trees

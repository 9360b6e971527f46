"""The model's Python face: parameters, merging and copying. The kernel has the statistics."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Self

from ..errors import shown
from . import parameters
from ._kernel import Kernel
from .classifier import Classifier


class NaiveBayes(Kernel, Classifier):
    """Naive Bayes over categories, numbers and text, learned one event at a time.

    It needs no schema: classes, features and values may appear at any time, and any value may be
    missing. A bad event raises `EventError` and changes nothing. Each call is atomic with respect
    to other threads.

    Parameters
    ----------
    features
        The kind of each named feature: "categorical", "gaussian", "histogram", "multinomial",
        "bernoulli", "complement" or "ignore", or a list of cut points. Any other feature takes its
        kind from its first value: strings and booleans are categorical, and numbers get `numeric`.
    numeric
        The kind of an undeclared number. With a text kind, those numbers are the word counts of
        one bag.
    alpha
        Additive smoothing of counts. 0 gives raw frequencies.
    m
        The weight of an m-estimate, used in place of `alpha`.
    var_prior
        How many pseudo-observations of the pooled variance each class's variance gets.
    priors
        None to learn them, "uniform", or the probability of each label.
    half_life
        After this many events, or this `timedelta` of event time, an event counts half.
    dependence
        Drops the naive assumption. "tan" learns a tree of arcs between features, "aode" averages
        all one-parent models, and {child: parent} gives known arcs: these count numbers in bins.
        "covariance" keeps a full covariance of the Gaussian features. "mixture" makes each class
        a mixture of naive components.
    calibrate
        Learns a weight for each feature and a bias for each class, so that features which repeat
        one another count about once.
    head
        Learns what the counts get wrong, and calibrates too. "corrections" is a small network over
        each feature's evidence, and "trees" adds boosted trees to it. Both count numbers in bins.

    Examples
    --------
    >>> from streamnb import NaiveBayes
    >>> model = NaiveBayes()
    >>> model.learn_one({"sky": "clear", "wind": 3.0}, "play")
    >>> model.learn_one({"sky": "clear", "wind": 9.0}, "play")
    >>> model.learn_one({"sky": "rain", "wind": 14.0}, "stay")
    >>> model.predict_one({"sky": "rain", "wind": 12.0})
    'stay'
    >>> round(model.predict_proba_one({"sky": "clear"})["play"], 3)
    0.818

    With a head, it learns a rule that no single feature shows.

    >>> model = NaiveBayes(head="corrections")
    >>> for a, b in [(False, False), (False, True), (True, False), (True, True)] * 500:
    ...     model.learn_one({"a": a, "b": b}, a != b)
    >>> model.predict_one({"a": True, "b": False}), model.predict_one({"a": True, "b": True})
    (True, False)

    """

    __module__ = "streamnb"
    _TYPE = "nb"

    features: dict[Hashable, str | list[float]] | None
    numeric: str
    alpha: float
    m: float | None
    var_prior: float
    priors: str | dict[Any, float] | None
    half_life: float | timedelta | None
    dependence: str | dict[Hashable, Hashable] | None
    calibrate: bool
    head: str | None

    def __init__(
        self,
        *,
        features: Mapping[Any, str | Sequence[float]] | None = None,
        numeric: str = "gaussian",
        alpha: float = 1.0,
        m: float | None = None,
        var_prior: float = 1.0,
        priors: str | Mapping[Any, float] | None = None,
        half_life: float | timedelta | None = None,
        dependence: str | Mapping[Any, Any] | None = None,
        calibrate: bool = False,
        head: str | None = None,
    ) -> None:
        self._configure(
            features=features,
            numeric=numeric,
            alpha=alpha,
            m=m,
            var_prior=var_prior,
            priors=priors,
            half_life=half_life,
            dependence=dependence,
            calibrate=calibrate,
            head=head,
        )

    def _configure(self, **given: Any) -> None:
        self.__dict__.update(parameters.checked(**given))
        parameters.check_arcs(self.dependence, self.features or {})
        if self.head and self.dependence:
            raise ValueError(
                "a head, such as trees, takes no dependence, as both would count the same "
                "interactions: leave one of them out"
            )
        span = self.half_life
        self._reset(
            dict(self.features or {}),
            self.numeric,
            span.total_seconds() if isinstance(span, timedelta) else span or 0,
            self._needs_time,
            self.head or copy.copy(self.dependence),
            self.calibrate and not self.head,
        )
        self._tune(self.alpha, self.m, self.var_prior, copy.copy(self.priors))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in parameters.SCORING:
            value = parameters.checked(**{name: value})[name]
            scoring = {name: getattr(self, name) for name in parameters.SCORING} | {name: value}
            self._tune(*map(copy.copy, scoring.values()))
        elif name in parameters.NAMES:
            raise AttributeError(f"{name} shapes the statistics: make a new model to change it")
        super().__setattr__(name, value)

    @classmethod
    def _from_settings(cls, parameters: dict[str, Any]) -> Self:
        return cls(**parameters)

    @property
    def _mutable_attributes(self) -> set[str]:
        return set(parameters.SCORING)

    @property
    def _needs_time(self) -> bool:
        return isinstance(self.half_life, timedelta)

    @property
    def _can_relabel(self) -> bool:
        return self.half_life is None or self._needs_time

    @property
    def _is_naive(self) -> bool:
        return not (self.dependence or self.calibrate or self.head)

    @property
    def _has_trees(self) -> bool:
        return self.head == "trees" or self.dependence == parameters.TREES

    def _title(self) -> str:
        """What sets it apart within a blend."""
        settings = self._settings()
        arcs = "known arcs" if isinstance(self.dependence, dict) else self.dependence
        kind = self.head or arcs or self.numeric
        fading = f", half-life {settings['half_life']}" if self.half_life else ""
        return f"{'calibrated ' if self.calibrate else ''}{kind.lstrip('_')}{fading}"

    def _declared(self) -> dict[Any, Any]:
        return self.features or {}

    def _suggest(self, kinds: Mapping[Any, Any]) -> None:
        if new := {
            name: kinds[name] for name in kinds.keys() - self._declared() - self._kinds().keys()
        }:
            self.__dict__["features"] = self._declared() | dict(sorted(new.items()))
            self._declare(new)

    def merge(self, other: "NaiveBayes") -> Self:
        """A new model of both streams together. It scores with this model's settings."""
        if not isinstance(other, NaiveBayes):
            raise TypeError(f"cannot merge a NaiveBayes with a {type(other).__name__}")
        self._require_same_shape(other)
        if not self._is_naive:
            raise ValueError("models with dependence, calibrate or a head cannot be merged exactly")
        merged = self.clone(include_attributes=True)
        merged._absorb(other.clone(include_attributes=True))
        return merged

    def _require_same_shape(self, other: "NaiveBayes") -> None:
        for name in parameters.NAMES:
            ours, theirs = getattr(self, name), getattr(other, name)
            if name not in parameters.SCORING and (ours or None) != (theirs or None):
                raise ValueError(
                    f"{name} is {shown(ours)} in one model and {shown(theirs)} in the other: "
                    "statistics carry over only where it is the same"
                )

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """An untrained copy or, with `include_attributes`, one with the statistics too."""
        clone = type(self)(**self._get_params() | (new_params or {}))
        if include_attributes:
            clone._require_same_shape(self)
            clone._restore(self._export())
        return clone

    def _state(self) -> dict[str, Any]:
        return {
            "type": self._TYPE,
            "parameters": {name: copy.copy(getattr(self, name)) for name in parameters.NAMES},
            "statistics": self._export(),
        }

    def _assume(self, state: dict[str, Any]) -> None:
        self._configure(**{"head": None} | state["parameters"])
        self._restore(state["statistics"])

"""What streamnb's models have in common, on top of River's interface."""

import os
from collections.abc import Hashable, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from river import base

from ..records.spelling import as_text
from ..state import storage
from .frames import Array, Frame
from .likelihoods._schema import TEXT_KINDS
from .report import report

if TYPE_CHECKING:
    from ._kernel import EventMethods
else:

    class EventMethods:
        """The per-event methods, which a subclass provides. The stub lists them."""


class Classifier(EventMethods, base.MiniBatchClassifier):
    """Frames, reports, copies and files, for a subclass that handles single events."""

    _TYPE: ClassVar[str]  # its name in a file

    def _state(self) -> dict[str, Any]:
        """A copy of the parameters and statistics, in plain containers and arrays."""
        raise NotImplementedError

    def _assume(self, state: dict[str, Any]) -> None:
        """Become the model that `_state` described."""
        raise NotImplementedError

    @classmethod
    def _revived(cls, state: dict[str, Any]) -> Self:
        model = cls.__new__(cls)
        model._assume(state)
        return model

    @classmethod
    def _from_settings(cls, parameters: dict[str, Any]) -> Self:
        raise NotImplementedError

    def _settings(self) -> dict[str, Any]:
        """The parameters, as plain data to show."""
        return {name: _shown(value) for name, value in self._get_params().items()}

    def _declared(self) -> dict[Any, Any]:
        """The kinds that the user gave."""
        raise NotImplementedError

    def _suggest(self, kinds: Mapping[Any, Any]) -> None:
        """Declare those of these features that have no kind yet."""
        raise NotImplementedError

    @property
    def _needs_time(self) -> bool:
        raise NotImplementedError

    @property
    def _can_relabel(self) -> bool:
        return False

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def classes(self) -> tuple[Any, ...]:
        """The labels so far, in the order of `predict_proba_many`'s columns."""
        return _in_order(self._labels())

    @property
    def overflows(self) -> dict[Hashable, int]:
        """For each feature past its cap, how many values went into the shared overflow cell."""
        return self._overflows()

    def learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None) -> None:
        """Learn the rows of a frame or array in order: all of them, or none if one is bad."""
        frame = Frame(X)
        times = frame.times(t) if self._needs_time else np.zeros(frame.rows)
        self._learn_frame(frame, frame.labels(y), frame.weights(w), times)

    def _query(self, X: Any) -> Frame:
        frame = Frame(X)
        if known := self._strangers(frame.columns):
            kinds = [kind for name, kind in self._kinds().items() if name is not None]
            frame.check_names(known, any(kind in TEXT_KINDS for kind in kinds))
        return frame

    def predict_proba_many(self, X: Any, **kwargs: Any) -> Any:
        """A column of probabilities for each of `classes`, in the same library as `X`."""
        frame = self._query(X)
        labels, posteriors = self._score_frame(frame.by_column(), _in_order)
        return frame.table(labels, posteriors)

    def predict_many(self, X: Any, **kwargs: Any) -> Any:
        """The most probable label for each row, in the same library as `X`."""
        frame = self._query(X)
        labels, posteriors = self._score_frame(frame, tuple)
        if not labels:
            return frame.series([None], np.zeros(frame.rows, np.intp))
        choices: Array = posteriors.argmax(axis=1)
        return frame.series(labels, choices)

    def debug_one(self, x: dict[Any, Any], **kwargs: Any) -> str:
        """`explain_one` as a table to print."""
        return report(self.explain_one(x), x)

    def describe(self) -> list[dict[str, Any]]:
        """The priors, conditional tables and moments, unsmoothed, as rows for a frame."""
        from .description import describe

        return describe(self)

    def _repr_html_(self) -> str:
        from .notebook import drawing

        return drawing(self) if self._is_describable else str(super()._repr_html_())

    @property
    def _is_describable(self) -> bool:
        return True

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `streamnb.load`. It replaces an earlier one whole, or not at all."""
        storage.write(path, {"model": self._state()})

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (type(self),), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return self._state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._assume(state)


def _shown(value: Any) -> Any:
    if isinstance(value, dict):
        return {as_text(key): _shown(item) for key, item in value.items()}
    return f"{value.total_seconds():g}s" if isinstance(value, timedelta) else value


def _blank(cls: type[Classifier]) -> Classifier:
    """Pickles name this function, so it stays here."""
    return cls.__new__(cls)


def _in_order(labels: list[Any]) -> tuple[Any, ...]:
    with suppress(TypeError):
        return tuple(sorted(labels))
    return tuple(labels)

"""From a stored state back to a model."""

from typing import Any

from ..state import storage
from .blend import Blend
from .classifier import Classifier
from .naive_bayes import NaiveBayes

_TYPES: dict[str, type[Classifier]] = {model._TYPE: model for model in (NaiveBayes, Blend)}


def create(kind: str, parameters: dict[str, Any]) -> Classifier:
    """A new model from the command line's parameters. Raises ValueError."""
    return _TYPES[kind]._from_settings(parameters)


def revive(state: dict[str, Any]) -> Classifier:
    return _TYPES[state["type"]]._revived(state)


def load(path: storage.PathLike) -> Any:
    """Open a saved model, or the model in a run's state file, even while that run goes on.

    Raises `StateError` if the file is missing, damaged, or from a newer streamnb.
    """
    return revive(storage.read(path)["model"])

"""From a stored state back to a model."""

import warnings
from typing import Any

from ..state import storage
from .blend import Blend
from .classifier import Classifier
from .naive_bayes import NaiveBayes

_TYPES: dict[str, type[Classifier]] = {model._TYPE: model for model in (NaiveBayes, Blend)}
_BESIDE_THE_MODEL = {"entity": "history", "per": "keys", "transformed": "a transform"}


def create(kind: str, parameters: dict[str, Any]) -> Classifier:
    """A new model from the command line's parameters. Raises ValueError."""
    return _TYPES[kind]._from_settings(parameters)


def revive(state: dict[str, Any]) -> Classifier:
    return _TYPES[state["type"]]._revived(state)


def load(path: storage.PathLike) -> Any:
    """Open a saved model, or the model in a run's state file, even while that run goes on.

    It reads values as that run did: text may spell a number, or a missing value.
    Raises `StateError` if the file is missing, damaged, or from a newer streamnb.
    """
    parts = storage.read(path)
    model, settings = revive(parts["model"]), parts.get("run", {}).get("settings")
    if settings:
        model._read_as_text(["", *settings["missing"]])
        if lacks := [what for name, what in _BESIDE_THE_MODEL.items() if settings.get(name)]:
            warnings.warn(
                f"{path} was learned with {' and '.join(lacks)}, which a model alone lacks: to "
                f"score records, use streamnb.Engine(state={str(path)!r}, read_only=True)",
                stacklevel=2,
            )
    return model

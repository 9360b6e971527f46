"""Naive Bayes that learns one event at a time."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from .errors import EventError, StateError

if _TYPE_CHECKING:
    from .api import Engine
    from .model.blend import Blend
    from .model.loading import load
    from .model.naive_bayes import NaiveBayes

__version__ = "0.3.0"
__all__ = ["Blend", "Engine", "EventError", "NaiveBayes", "StateError", "load"]

# Imported on first use, so that `streamnb --help` does not wait for NumPy and River.
_HOMES = {
    "Engine": ".api",
    "Blend": ".model.blend",
    "NaiveBayes": ".model.naive_bayes",
    "load": ".model.loading",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamnb' has no attribute {name!r}")
    globals()[name] = getattr(_import_module(_HOMES[name], __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)

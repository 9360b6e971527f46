"""The operators. Each adds its features after those of the ones before it."""

from collections.abc import Callable, Mapping
from typing import Any

from ..config.settings import Settings
from ..state.stores import Stores
from ._history import Calendar, History
from ._operator import Features, Operator
from .context import OperatorContext

# By the name of its state: what makes it, or gives None where the settings do not ask for it.
OPERATORS: dict[str, Callable[[OperatorContext], Operator | None]] = {
    "history": lambda context: History(context) if context.settings.entity else None,
    "calendar": lambda context: Calendar(context) if context.settings.entity else None,
}


def features_for(
    settings: Settings,
    stored: Mapping[str, Any] | None,
    stores: Stores,
    is_number: Callable[[str], bool],
) -> Features:
    made = {
        name: make(OperatorContext(name, settings, (stored or {}).get(name), stores, is_number))
        for name, make in OPERATORS.items()
    }
    return Features({name: operator for name, operator in made.items() if operator})

"""The operators. Each adds its features after those of the ones before it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..config.settings import Settings
from ..state.stores import Stores
from ._activity import Activity
from ._distinct import DistinctCount
from ._history import Calendar, History
from ._operator import Features, Operator
from ._table import SideTable
from .context import OperatorContext

# Each kind, with what the settings ask of it. It gets an operator for each of those subjects.
OPERATORS: dict[str, tuple[type[Operator], Callable[[Settings], Sequence[str]]]] = {
    "table": (SideTable, lambda settings: [key for key, _ in settings.table]),
    "history": (History, lambda settings: settings.entity[:1]),
    "calendar": (Calendar, lambda settings: settings.entity[:1]),
    "activity": (Activity, lambda settings: [name for name, _ in settings.activity]),
    "distinct": (DistinctCount, lambda settings: settings.distinct),
}


def features_for(
    settings: Settings,
    stored: Mapping[str, Any] | None,
    stores: Stores,
    is_number: Callable[[str], bool],
    suggest: Callable[[dict[str, str]], None] = lambda kinds: None,
) -> Features:
    """Their states are named as in table, table2 and table3, so a subject must keep its place."""
    operators = {}
    for kind, (operator, subjects) in OPERATORS.items():
        for number, subject in enumerate(subjects(settings), 1):
            name = kind if number == 1 else f"{kind}{number}"
            state = (stored or {}).get(name)
            operators[name] = operator(
                OperatorContext(name, subject, settings, state, stores, is_number, suggest)
            )
    return Features(operators)

"""The columns of one --table: which are kept, and what each may hold."""

from typing import Any, NamedTuple

import msgspec

from ..errors import EventError, SettingError, shown
from ..records.fields import bad_field
from ..records.spelling import as_text, is_doubtful
from . import explanations
from .context import OperatorContext

_MOST_COLUMNS = 1000


class ColumnClash(EventError):
    """A column has the name of another feature. In a file, it stops the run."""


class TableColumn(NamedTuple):
    name: str
    holds_numbers: bool | None  # as its first value did; None while all may have meant a blank


class TableColumns:
    """A stored row names a column by its place in `listed`."""

    def __init__(self, context: OperatorContext) -> None:
        self._context, self._settings = context, context.settings
        self.listed = [TableColumn(*each) for each in (context.stored or {}).get("columns", ())]
        self.numbers = {column.name: number for number, column in enumerate(self.listed)}
        for name in filter(self._clashes, self.numbers):
            raise SettingError(
                f"the stored table has {shown(self.feature(name))}, which these settings would "
                "give to another feature: leave both out with --ignore, or start with a new --state"
            )

    def feature(self, column: str) -> str:
        return f"{self._context.subject}.{column}"

    def _clashes(self, column: str) -> bool:
        feature = self.feature(column)
        return self._context.wants(feature) and explanations.is_taken(self._settings, feature)

    def is_wanted(self, column: str) -> bool:
        feature = self.feature(column)
        return self._context.wants(feature) or feature in self._settings.named_fields

    def decided(self, name: str, is_number: bool, value: Any) -> TableColumn:
        """A column that is new or has no kind yet, as this value would leave it."""
        feature = self.feature(name)
        if self._clashes(name):
            raise ColumnClash(
                f"the column {shown(name)} would be {shown(feature)}, which is the name of another "
                "feature: rename the column",
                name,
            )
        if name not in self.numbers and len(self.listed) >= _MOST_COLUMNS:
            raise EventError(f"{shown(name)} would pass the limit of {_MOST_COLUMNS:,} columns")
        if is_doubtful(value):
            return TableColumn(name, None)
        return TableColumn(name, is_number and self._is_learned_as_number(feature))

    def _is_learned_as_number(self, feature: str) -> bool:
        context = self._context
        is_learned = context.wants(feature) and feature not in self._settings.key_fields
        return is_learned and context.is_number(feature)

    def put(self, column: TableColumn) -> None:
        number = self.numbers.setdefault(column.name, len(self.listed))
        self.listed[number : number + 1] = [column]
        feature = self.feature(column.name)
        if column.holds_numbers is False and self._is_learned_as_number(feature):
            # The first value that is scored may look like a number.
            self._context.suggest({feature: "categorical"})

    def text(self, column: TableColumn, value: Any) -> str:
        """For a value that is not held as a number. Let in, it would get records refused."""
        feature = self.feature(column.name)
        if column.holds_numbers and self._is_learned_as_number(feature) and not is_doubtful(value):
            fix = f"give --missing for that text, or --feature {feature}=categorical"
            raise bad_field(column.name, value, f"expected a number, or {fix}")
        if isinstance(value, list | dict):
            return msgspec.json.encode(value, enc_hook=str).decode()
        return as_text(value)

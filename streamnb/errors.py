"""The errors that users catch."""

from collections.abc import Hashable
from numbers import Real


class EventError(ValueError):
    """An event that cannot be scored or learned. The model is as it was."""

    __module__ = "streamnb"

    def __init__(self, message: str, field: Hashable = None) -> None:
        super().__init__(message)
        self._field = field


class StateError(Exception):
    """A model or state file that cannot be used. The file is as it was."""

    __module__ = "streamnb"


class RunError(Exception):
    """Ends a run. It is shown to the user as one line: the place, the cause and the fix."""


class SettingError(RunError, ValueError):
    """A setting that is wrong, or does not fit the others or the state."""


def shown(value: object) -> str:
    """Quote a user's value for a message: on one line, and short."""
    if isinstance(value, int) and value.bit_length() > 256:
        return f"an integer of {value.bit_length()} bits"
    if type(value).__module__ == "numpy" and isinstance(value, str | Real):
        value = value.item()  # type: ignore[union-attr]
    text = repr(value[:80] if isinstance(value, str) else value)
    return text if len(text) <= 80 else text[:77] + "..."


def field_of(error: BaseException) -> Hashable:
    """The field that an error is about, or None."""
    return getattr(error, "_field", None)

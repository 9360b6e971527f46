"""The errors that a connector raises to end a run."""

from ..errors import RunError, SettingError, shown

__all__ = ["RunError", "SettingError", "shown"]

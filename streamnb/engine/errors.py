"""The errors that a connector raises to end a run."""

from ..errors import RunError, SettingError

__all__ = ["RunError", "SettingError"]

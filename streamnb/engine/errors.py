"""The error that ends a run."""


class RunError(Exception):
    """Shown to the user as one line: the place, the cause and the fix."""


class SettingError(RunError, ValueError):
    """A setting that is wrong, or does not fit the others or the state."""

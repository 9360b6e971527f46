"""The error that ends a run."""


class RunError(Exception):
    """Shown to the user as one line: the place, the cause and the fix."""

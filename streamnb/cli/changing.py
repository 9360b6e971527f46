"""What the commands that change a stopped learner's state share, and `promote` and `retire`."""

import sys

from ..api import Engine
from ..errors import StateError
from ..state import storage
from .logs import printable


def stopped_engine(path: str, route: str) -> Engine:
    transformed = storage.read(path).get("run", {}).get("settings", {}).get("transformed")
    if storage.is_locked(path):
        raise StateError(f"{path} is in use by a learner: post to its {route}, or stop it first")
    # No record is read, so any transform will do for the one that the state asks for.
    return Engine(state=path, transform=(lambda record: record) if transformed else None)


def promote(path: str, name: str) -> None:
    with stopped_engine(path, "/promote") as engine:
        engine.promote(name)
    sys.stdout.write(printable(f"{name} is the champion. The old one goes on as previous.") + "\n")


def retire(path: str, name: str) -> None:
    with stopped_engine(path, "/retire") as engine:
        engine.retire(name)
    sys.stdout.write(printable(f"{name} is retired.") + "\n")

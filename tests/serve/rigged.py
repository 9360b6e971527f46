"""Runs streamnb with a fault that a test turns on and off, by making and removing a file."""

import time
from pathlib import Path

from streamnb.cli.main import main
from streamnb.runtime.role import Role
from streamnb.runtime.runner import Runner
from streamnb.state.file import State


def held(function, name):
    """The function waits for as long as the file exists, and says so with another file."""

    def wrapped(*arguments, **keywords):
        while Path(name).exists():
            Path(f"{name}.reached").touch()
            time.sleep(0.01)
        return function(*arguments, **keywords)

    return wrapped


def turn(self, serving, turn=Runner._turn):
    if Path("die").exists():
        raise ZeroDivisionError("rigged")
    (self.outages.add if Path("outage").exists() else self.outages.discard)("source")
    if Path("depose").exists():
        self.role = Role("here", leads=False, leader="there")
    if Path("dawdle").exists() and self.counts["records"]:
        return False
    return turn(self, serving)


if __name__ == "__main__":
    State.__init__ = held(State.__init__, "hold-loading")
    State.commit = held(State.commit, "hold-commit")
    Runner._turn = held(turn, "hold-learner")
    main()

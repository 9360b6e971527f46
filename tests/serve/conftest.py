import sys
from pathlib import Path

import pytest
from support.commands import Process
from support.records import made_up

LISTEN = ["--listen", "127.0.0.1:0"]


@pytest.fixture
def serve(start):
    """Starts a command on a free port, and waits until it is ready."""
    return lambda *arguments, **options: start(*arguments, *LISTEN, **options).ready()


@pytest.fixture
def rigged(start):
    """Starts a learner with the faults in rigged.py."""
    command = [sys.executable, str(Path(__file__).with_name("rigged.py"))]
    return lambda *arguments: start("run", *arguments, *LISTEN, command=command)


@pytest.fixture(scope="module")
def server():
    """One learner for a module's tests, which has learned made_up(100) and joins by "id"."""
    process = Process("run", "--id", "id", *LISTEN)
    try:
        process.ready().http.post("/learn", json=made_up(100)).raise_for_status()
        yield process
        process.stop()
    finally:
        process.kill()

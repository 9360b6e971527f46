"""Runs the command in a process forked from one that has loaded the libraries.

Loading them is most of a short command's time. `make test-full` starts each one afresh.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

_context = multiprocessing.get_context("forkserver")
_LOADED = ["cli.commands", "cli.running", "cli.inspection", "connectors.files.sink"]
_LOADED += ["connectors.kafka.python_client", "connectors.kafka.confluent_client"]
_context.set_forkserver_preload(["pytest", "rich.table", *(f"streamnb.{name}" for name in _LOADED)])
_STREAMS = {"stdin": "r", "stdout": "w", "stderr": "w"}


def _settings():
    return {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LC_"))}


_AT_START = _settings()


def is_possible():
    """Not once a test has changed what Python reads as it starts."""
    return _settings() == _AT_START


def _command(arguments, environment, folder):
    from streamnb.cli.main import main

    os.environ.clear()
    os.environ.update(environment)
    for number, (name, mode) in enumerate(_STREAMS.items()):
        os.dup2(os.open(Path(folder, name), os.O_RDWR), number)
        setattr(sys, name, open(number, mode, closefd=False))  # noqa: SIM115
    sys.argv = ["streamnb", *arguments]
    main()


def run(arguments, stdin, timeout):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        for name in _STREAMS:
            Path(folder, name).write_text(stdin if name == "stdin" else "")
        process = _context.Process(target=_command, args=(arguments, dict(os.environ), folder))
        process.start()
        cleanup.callback(process.kill)
        process.join(timeout)
        written = [Path(folder, name).read_text() for name in ("stdout", "stderr")]
        return subprocess.CompletedProcess(arguments, process.exitcode, *written)

"""Running streamnb as its users do: as a process."""

import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from streamnb.model.loading import revive
from streamnb.state import storage

from . import forked
from .data import FULL

COMMAND = [sys.executable, "-m", "streamnb"]


def run(*arguments, status=0, stdin="", **options):
    """Run to the end, and check the exit status and that no traceback was shown."""
    arguments = list(map(str, arguments))
    if not (FULL or options) and forked.is_possible():
        result = forked.run(arguments, stdin, timeout=240)
    else:
        options = {"capture_output": True, "text": True, "timeout": 240} | options
        result = subprocess.run([*COMMAND, *arguments], input=stdin, check=False, **options)
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stderr
    return result


def refusal(*arguments, **options):
    """The one line with which a command refuses to run."""
    (line,) = run(*arguments, status=2, **options).stderr.splitlines()
    return line


def until(condition, seconds=90):
    """Give the condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def read_lines(path):
    return parsed(Path(path).read_text())


def write_lines(path, records, mode="w"):
    with open(path, mode) as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def inspect(state):
    return json.loads(run("inspect", state, "--json").stdout)


def learned(state):
    """How many events a live learner has committed."""
    return revive(storage.read(state)["model"])._events if Path(state).exists() else 0


class Process:
    """A command in the background. The `start` fixture makes these, and kills them afterwards."""

    def __init__(self, *arguments, command=COMMAND, **options):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self._http = None
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL} | options
        self.popen = subprocess.Popen([*command, *map(str, arguments)], stderr=self._log, **options)

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def until(self, condition):
        def met():
            ended = self.popen.poll() is not None
            value = condition()
            assert value or not ended, self.log
            return value

        try:
            return until(met)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log}") from None

    def says(self, pattern):
        return self.until(lambda: re.search(pattern, self.log))

    @property
    def url(self):
        """Where it listens. Start it with `--listen 127.0.0.1:0`."""
        return "http://127.0.0.1:" + self.says(r"listening on http://[\w.]+:(\d+)")[1]

    @property
    def http(self):
        self._http = self._http or httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        return self._http

    def ready(self):
        self.until(lambda: self.http.get("/readyz").status_code == 200)
        return self

    def wait(self):
        try:
            status = self.popen.wait(120)
        except subprocess.TimeoutExpired as error:
            raise AssertionError(f"{error}\n{self.log}") from None
        assert "Traceback" not in self.log, self.log
        return status

    def stop(self, number=signal.SIGTERM):
        self.popen.send_signal(number)
        assert self.wait() == 0, self.log

    def kill(self):
        self.popen.kill()
        self.popen.wait()
        if self._http:
            self._http.close()

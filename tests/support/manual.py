"""Following a page of the manual as its reader would."""

import doctest
import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from broker import free_port

from .commands import until
from .data import ROOT

REWRITING = os.environ.get("STREAMNB_TEST_REWRITE") == "1"
_SETTING_UP = ("make ", "pip ", "git ", "cd ", ". ")
_LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def _is_whole(command):
    with suppress(ValueError):
        return shlex.split(command.rstrip()) and not command.rstrip().endswith("|")


def _commands(language, text):
    """Each command of a block, with the output that a `console` block shows for it."""
    found = []
    for line in text.splitlines(keepends=True):
        if found and not _is_whole(found[-1][0]):
            found[-1][0] += line
        elif language == "console" and not line.startswith("$ "):
            found[-1][1] += line
        elif shlex.shlex(line).get_token():
            found.append([line.removeprefix("$ "), ""])
    return found


class Reader:
    """Types a page's commands, with the tests' broker and a free port in place of the page's.

    It saves each TOML block under the name that the text before it gives. A command with
    `--listen` is left running as `server`. `outputs` has what the others printed.
    """

    def __init__(self, start=None, kafka=None, path=None):
        self.start, self.kafka, self.server, self.outputs = start, kafka, None, []
        self.prefix = f"{kafka.name()}." if kafka else ""
        self.listen = f"127.0.0.1:{free_port()}"
        path = path or f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.environment = os.environ | {"PATH": path, "no_proxy": "127.0.0.1", "COLUMNS": "100"}

    def follow(self, page):
        text = (ROOT / page).read_text()
        for block in re.finditer(r"```(\w+)\n(.*?)```", text, re.DOTALL):
            if block[1] == "toml" and (
                names := re.findall(r"`(\w+\.toml)`", text[: block.start()])
            ):
                Path(names[-1]).write_text(block[2])
            elif block[1] in ("sh", "console"):
                for command, shown in _commands(block[1], block[2]):
                    if not command.startswith(_SETTING_UP):
                        self._type(ROOT / page, command, shown)
        assert self.outputs
        return self

    def _local(self, command):
        if self.kafka:
            command = re.sub(r"(-t |:9092/)(?=\w)", rf"\g<1>{self.prefix}", command)
            command = command.replace("127.0.0.1:9092", self.kafka.address)
        return re.sub(r"127\.0\.0\.1:8000|(?<=--listen )8000", self.listen, command)

    def _output(self, command):
        shell = ["bash", "-eo", "pipefail", "-c", self._local(command)]
        done = subprocess.run(
            shell, capture_output=True, text=True, env=self.environment, timeout=240, check=False
        )
        assert done.returncode == 0, command + done.stderr
        return done.stdout.replace(self.prefix, "")

    def _type(self, page, command, shown):
        if "--listen" in command:
            shell = "-c", f"exec {self._local(command)}"
            self.server = self.start(*shell, command=["bash"], env=self.environment).ready()
            return
        # What a server makes may not be there yet.
        output = (
            until(lambda: self._output(command)) if shown and self.server else self._output(command)
        )
        self.outputs.append(output)
        if shown and not doctest.OutputChecker().check_output(shown, output, _LOOSELY):
            fresh = re.sub(r"\n{3,}", "\n\n", re.sub(r" +\n", "\n", output)).rstrip() + "\n"
            assert REWRITING, f"{page.name}: {command}gave\n{fresh}"
            page.write_text(page.read_text().replace(command + shown, command + fresh))

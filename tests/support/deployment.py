"""The files under deploy/, and the programs that check them."""

import os
import shutil
import subprocess

import yaml

from .data import ROOT, unavailable

DEPLOY = ROOT / "deploy"
TOKEN = "a-token-for-the-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def tool(name):
    """A program on the PATH, or one that `make tools` has fetched."""
    path = os.pathsep.join([os.environ["PATH"], str(ROOT / "build/tools/bin")])
    return shutil.which(name, path=path) or unavailable(
        f"{name} is not installed: run `make tools`"
    )


def output(*command, **options):
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=120, check=False, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def documents(path):
    return list(yaml.safe_load_all((DEPLOY / path).read_text()))


def moved(text, places):
    """With a container's addresses and paths replaced by this machine's. Ports are on loopback."""
    for theirs, ours in ({"0.0.0.0:8000": "127.0.0.1:0"} | places).items():
        text = text.replace(theirs, str(ours))
    assert "0.0.0.0" not in text
    return text


def version(process):
    return process.http.get("/model", headers=BEARER).json().get("model_version", 0)

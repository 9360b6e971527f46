"""Installs the release that wrote format 1, to make fixtures with and to measure beside."""

import subprocess
import sys

from .data import ROOT

COMMIT = "aa0d872"


def python():
    folder = ROOT / "build" / "released"
    if not (folder / "bin" / "streamnb").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        url = f"git+{ROOT.as_uri()}@{COMMIT}"
        others = ["confluent-kafka", "pandas", "pyarrow"]
        subprocess.run([folder / "bin" / "pip", "install", "-q", url, *others], check=True)
    return folder / "bin" / "python"

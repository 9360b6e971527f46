"""Installs an earlier release, to make fixtures with and to measure beside."""

import subprocess
import sys

from .data import ROOT

COMMITS = {1: "aa0d872", 2: "b1af1bb"}  # by the format that each wrote


def python(version=1):
    folder = ROOT / "build" / f"released-{version}"
    if not (folder / "bin" / "streamnb").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        url = f"git+{ROOT.as_uri()}@{COMMITS[version]}"
        others = ["confluent-kafka", "pandas", "pyarrow"]
        subprocess.run([folder / "bin" / "pip", "install", "-q", url, *others], check=True)
    return folder / "bin" / "python"

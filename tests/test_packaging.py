"""Each way of installing streamnb gives one that runs, outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.data import FULL, ROOT


def call(*command, **options):
    # The kernel is compiled for each way of installing, and its speed does not matter.
    environment = os.environ | {"STREAMNB_CHECKED": "1"}
    done = subprocess.run(
        command, capture_output=True, text=True, env=environment, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_a_wheel_an_sdist_and_a_git_url():
    listed = call("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines()
    for name in (name for name in listed if (ROOT / name).exists()):
        Path("source", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, Path("source", name))
    git = ["git", "-C", "source", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Source"]):
        call(*git, *step)
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", "source")
    call(sys.executable, "-m", "venv", "clean")
    (wheel,), (sdist,) = Path("dist").glob("*.whl"), Path("dist").glob("*.tar.gz")
    # The wheel was built from the sdist, so it shows that both are complete.
    others = [sdist, f"git+{Path('source').resolve().as_uri()}"] if FULL else []
    for package in (wheel, *others):
        call("clean/bin/pip", "install", "--no-compile", package)
        assert "2,310 learned" in call("clean/bin/streamnb", "demo")
        call("clean/bin/python", "-c", "from streamnb.serve.page import page; page()")
        with pytest.raises(AssertionError, match="No module named 'connectors'"):
            call("clean/bin/python", "-c", "import connectors")
        call("clean/bin/pip", "uninstall", "-y", "streamnb")

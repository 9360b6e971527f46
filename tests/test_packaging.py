"""Each way of installing streamnb gives one that runs, outside the checkout."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from support.data import ROOT, full_only


def call(*command, **options):
    # The kernel is compiled for each way of installing, and its speed does not matter.
    environment = os.environ | {"STREAMNB_BUILD": "quick"}
    done = subprocess.run(
        command, capture_output=True, text=True, env=environment, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def source():
    """Copies the checkout's files to ./source, and gives their names."""
    listed = call("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines()
    names = [name for name in listed if (ROOT / name).exists()]
    for name in names:
        Path("source", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, Path("source", name))
    return names


def test_the_sdist_holds_every_source_file(source):
    call(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", "dist", "source")
    (sdist,) = Path("dist").glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        held = {name.partition("/")[2] for name in archive.getnames()}
    needed = {name for name in source if name.startswith(("streamnb/", "connectors/"))}
    assert needed & held
    assert needed - held == set()


@full_only
def test_a_wheel_an_sdist_and_a_git_url(source):
    git = ["git", "-C", "source", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Source"]):
        call(*git, *step)
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", "source")
    call(sys.executable, "-m", "venv", "clean")
    (wheel,), (sdist,) = Path("dist").glob("*.whl"), Path("dist").glob("*.tar.gz")
    for package in (wheel, sdist, f"git+{Path('source').resolve().as_uri()}"):
        call("clean/bin/pip", "install", "--no-compile", package)
        assert "2,310 learned" in call("clean/bin/streamnb", "demo")
        call("clean/bin/python", "-c", "from streamnb.serve.page import page; page()")
        with pytest.raises(AssertionError, match="No module named 'connectors'"):
            call("clean/bin/python", "-c", "import connectors")
        call("clean/bin/pip", "uninstall", "-y", "streamnb")

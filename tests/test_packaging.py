"""Each way of installing streamnb gives one that runs, outside the checkout."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from support.data import ROOT, full_only
from support.deployment import tool
from support.manual import Reader

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
UV = [sys.executable, "-m", "uv", "pip", "install", "-q", "--python", "clean/bin/python"]
QUICK = {"STREAMNB_BUILD": "quick"}
# Between them, these tests use every library that streamnb needs.
USING_LIBRARIES = [
    "cli/test_run.py",
    "connectors/test_files.py",
    "connectors/test_kafka.py",
    "connectors/test_payloads_formats.py",
    "connectors/test_spark.py",
    "model/test_frames.py",
    "model/test_river.py",
    "monitor/test_backtest.py",
    "serve/test_monitoring.py",
    "serve/test_routes.py",
    "serve/test_safety.py",
    "test_sklearn.py",
]
TEST_TOOLS = ["httpx", "hypothesis", "polars", "pytest", "pytest-xdist", "pyyaml", "testcontainers"]

SCORES = """
import numpy as np, streamnb
X = np.arange(400 * 20).reshape(400, 20) * 7919 % 1009 / 64
for model in streamnb.NaiveBayes(), streamnb.Blend():
    model.learn_many(X, np.arange(400) % 26)
    print(model.predict_proba_many(X).tolist(), model.predict_proba_one(dict(enumerate(X[0]))))
"""
# Starts a build, and says how many modules it would compile at once.
WORKERS = """
import os, sys
from setuptools import build_meta
from setuptools.command.build_ext import build_ext
build_ext.build_extensions = lambda self: (print(self.parallel, flush=True), os._exit(0))
getattr(build_meta, sys.argv[1])(sys.argv[2])
"""


def call(*command, env=None, **options):
    environment = os.environ | (env or {})
    done = subprocess.run(
        command, capture_output=True, text=True, env=environment, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A new git repository with the checkout's files."""
    folder = tmp_path_factory.mktemp("source")
    for name in call("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Source"]):
        call(*git, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source):
    """The one in STREAMNB_TEST_WHEEL, or a new one."""
    if given := os.environ.get("STREAMNB_TEST_WHEEL"):
        return ROOT / given
    call("make", "wheel", f"PYTHON={sys.executable}", cwd=source)
    (made,) = source.glob("dist/*.whl")
    return made


@pytest.fixture
def clean():
    """A new environment. Gives a PATH that has its programs and a shell's, but no compiler."""
    call(sys.executable, "-m", "venv", "clean")
    for name in ("bash", "cat", "curl", "head", "tail"):
        Path("clean/bin", name).symlink_to(tool(name))
    return str(Path("clean/bin").resolve())


def follow_the_readme(path, start, kafka):
    call("python", "-m", "doctest", ROOT / "README.md", env={"PATH": path})
    Reader(start, kafka, path).follow("README.md").server.stop()
    assert "better" in call("streamnb", "demo", "fraud", "--report=r.html", env={"PATH": path})
    call("clean/bin/python", "-c", "import streamnb; streamnb.Blend()._repr_html_()")
    with pytest.raises(AssertionError, match="No module named 'connectors'"):
        call("clean/bin/python", "-c", "import connectors")


def test_the_sdist_holds_every_source_file(source):
    call(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", "dist", source)
    (sdist,) = Path("dist").glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        held = {name.partition("/")[2] for name in archive.getnames()}
    needed = set(call("git", "ls-files", "streamnb", "connectors", cwd=source).splitlines())
    assert needed & held
    assert needed - held == set()


@pytest.mark.parametrize("hook", ["build_editable", "build_wheel"])
def test_every_install_compiles_on_all_cores(source, tmp_path, hook):
    workers = call(sys.executable, "-c", WORKERS, hook, tmp_path, cwd=source).splitlines()[-1]
    assert workers == str(os.cpu_count() + 1)


@full_only
def test_the_wheel_needs_no_compiler(wheel, clean, start, kafka):
    assert "manylinux" in wheel.name
    call("pip", "install", "--no-cache-dir", wheel, env={"PATH": clean})
    follow_the_readme(clean, start, kafka)


@full_only
def test_a_git_url(source, clean, start, kafka):
    call("clean/bin/pip", "install", f"git+{source.as_uri()}", env=QUICK)
    follow_the_readme(clean, start, kafka)


@full_only
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has several versions")
def test_the_wheel_picks_its_vector_instructions_at_run_time(wheel, clean):
    users = set()
    with zipfile.ZipFile(wheel) as archive:
        for name in [name for name in archive.namelist() if name.endswith(".so")]:
            listing = call(
                tool("objdump"), "-d", "--no-show-raw-insn", archive.extract(name, "files")
            )
            for function, code in re.findall(r"<(\S+)>:\n((?:.+\n)+)", listing):
                if re.search(r"\tv\w+ .*%[xyz]mm", code):
                    users.add(function)
    assert {re.search(r"\.avx(2|512f)|$", name)[1] for name in users} == {"2", "512f"}, users
    call(*UV, wheel)
    python = [f"{clean}/python", "-c", SCORES]
    # Where that variable is set, NumPy's BLAS takes it for the processor, and does not look.
    without_avx = call(tool("qemu-x86_64"), "-cpu", "Nehalem", "-U", "OPENBLAS_CORETYPE", *python)
    assert without_avx == call(*python)


@full_only
def test_the_lowest_versions_that_build_it(source, clean):
    lowest = [line.replace(">=", "==") for line in PROJECT["build-system"]["requires"]]
    Path("lowest.txt").write_text("\n".join(lowest))
    call(*UV, "--no-cache", "--build-constraints", "lowest.txt", source, env=QUICK)
    assert "better" in call("clean/bin/streamnb", "demo", "fraud")


@full_only
def test_the_lowest_versions_that_run_it(wheel, clean):
    declared = "-r", ROOT / "pyproject.toml", "--all-extras"
    call(*UV, "--resolution", "lowest-direct", *declared)
    Path("lowest.txt").write_text(call("clean/bin/pip", "freeze"))
    call(*UV, "--constraints", "lowest.txt", wheel, *TEST_TOOLS)
    tests = [ROOT / "tests" / name for name in USING_LIBRARIES]
    call("clean/bin/pytest", "-q", "--tb=short", *tests, env={"STREAMNB_TEST_FULL": "0"})

"""The examples in the README, the manual and the docstrings."""

import doctest
import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from broker import free_port
from support.commands import inspect, learned, run
from support.data import ROOT

from streamnb.engine.options import gather

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language, after=""):
    text = (ROOT / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text[text.index(after) :], re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```pycon" in page.read_text()], ids=lambda page: page.name
)
def test_python_sessions(page):
    failed, tried = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert tried
    assert not failed


@pytest.mark.parametrize("name", ["model.naive_bayes", "model.blend", "api"])
def test_docstrings(name):
    module = importlib.import_module(f"streamnb.{name}")
    examples = [value.__doc__ for value in vars(module).values() if isinstance(value, type)]
    runner = doctest.DocTestRunner()
    for text in filter(None, examples):
        runner.run(doctest.DocTestParser().get_doctest(text, {}, name, None, 0))
    assert runner.tries
    assert not runner.failures


def test_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)


def test_the_readmes_walk_through(kafka, start, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    topic, listen = kafka.name(), f"127.0.0.1:{free_port()}"

    def local(script):
        script = script.replace("127.0.0.1:9092", kafka.address).replace("127.0.0.1:8000", listen)
        return re.sub(r"(-t |/)sites\b", rf"\1{topic}", script).replace(
            "/predictions", f"/{topic}.out"
        )

    def shell(script):
        return subprocess.check_output(["bash", "-ec", local(script)], text=True, timeout=120)

    from_a_file, from_kafka, ask = blocks("README.md", "sh", after="## From a file")
    assert len(json.loads(shell(from_a_file).splitlines()[-1])["explanation"]["features"]) == 2
    assert inspect("sites.db")["events_learned"] == 1250
    fill, learn = from_kafka.split("\n\n")
    shell(fill)
    learner = start("-c", "exec " + local(learn), command=["bash"])
    learner.until(lambda: learned("live.db") == 1250)
    assert json.loads(shell(ask))["model_version"] == 1250
    learner.stop()
    assert len(kafka.read(f"{topic}.out")) == 1250


def test_the_settings_files(monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", "secret")
    for text in [*blocks("docs/reference/cli.md", "toml"), *blocks("docs/guides/kafka.md", "toml")]:
        Path("settings.toml").write_text(text)
        assert gather({"config": "settings.toml"})["sources"]


def test_the_third_party_connector(monkeypatch):
    Path("counting.py").write_text(blocks("docs/guides/connectors.md", "python")[0])
    Path("counting-1.dist-info").mkdir()
    Path("counting-1.dist-info/METADATA").write_text("Name: counting\nVersion: 1\n")
    entry = blocks("docs/guides/connectors.md", "toml")[0].replace("project.entry-points.", "")
    Path("counting-1.dist-info/entry_points.txt").write_text(entry.replace('"', ""))
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    for _ in range(2):
        run("run", "count://100", "--state", "s.db")
        assert inspect("s.db")["classes"] == {"small": 50, "large": 50}

"""The examples in the README, the manual and the docstrings."""

import doctest
import json
import os
import re
import runpy
from pathlib import Path

import pytest
from river import datasets
from support.commands import inspect, learned, run, until
from support.data import ROOT, full_only, stream
from support.manual import Reader, blocks

from streamnb.config.options import gather

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SPAM = ROOT / "docs/tutorials/spam.md"


def follow_python(page, **names):
    failed, tried = doctest.testfile(str(page), False, globs=names, encoding="utf-8")
    assert tried
    assert not failed


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```pycon" in page.read_text() and page != SPAM],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_python_sessions(page):
    follow_python(page)


def test_the_generated_reference_is_that_of_the_code():
    """Its examples are those of the docstrings, so the test above runs them too."""
    for page, text in runpy.run_path(ROOT / "docs/tools/reference.py")["pages"]().items():
        assert page.read_text() == text, "run `make docs`"


def test_the_spam_tutorial(monkeypatch):
    """The shared copy of the messages stands in for River's download."""
    messages = [({"body": x["text"]}, y == "spam") for x, y in stream("sms")]
    monkeypatch.setattr(datasets, "SMSSpam", lambda: messages)
    follow_python(SPAM)
    Reader().follow(SPAM)


def test_the_fraud_tutorial(kafka, start):
    reader = Reader(start, kafka).follow("docs/tutorials/fraud.md")
    (score,) = kafka.read(f"{reader.prefix}scores")
    assert score["prediction"] == "fraud"
    assert "Against other settings" in Path("report.html").read_text()
    reader.server.until(lambda: learned("fraud.db") > score["model_version"])
    reader.server.stop()
    assert "records wait for a label" not in reader.server.log


@full_only
def test_the_backtest_guide():
    assert "precision, top 10/1d" in Reader().follow("docs/guides/backtest.md").outputs[-1]


def test_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)


def test_the_readmes_walk_through(kafka, start):
    reader = Reader(start, kafka).follow("README.md")
    assert json.loads(reader.outputs[-1])["prediction"] == "fraud"
    assert [score["id"] for score in until(lambda: kafka.read(f"{reader.prefix}scores"))] == ["n1"]
    reader.server.stop()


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


def test_the_decisions_guide():
    outputs = Reader().follow("docs/guides/decisions.md").outputs
    assert "decision review at 0.5%" in outputs[-3]
    assert inspect("fraud.db")["challengers"] == {}


def test_the_manual_is_short():
    assert sum(len(page.read_text().split()) for page in PAGES[1:]) <= 30_000

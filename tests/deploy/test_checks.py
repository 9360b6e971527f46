"""The alert rules, the workflow and the Dockerfile, as far as they can be checked in place."""

import json
import re
import tomllib
from pathlib import Path

from support.data import ROOT
from support.deployment import DEPLOY, documents, output, tool

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def test_each_alert_fires_when_it_should():
    folder = DEPLOY / "prometheus"
    assert "SUCCESS" in output(tool("promtool"), "test", "rules", "alerts.test.yml", cwd=folder)
    (rules,), (cases,) = documents(folder / "alerts.yml"), documents(folder / "alerts.test.yml")
    alerts = {rule["alert"] for rule in rules["groups"][0]["rules"]}
    assert alerts == {c["alertname"] for t in cases["tests"] for c in t.get("alert_rule_test", ())}
    assert alerts == set(
        re.findall(r"Streamnb\w+", (ROOT / "docs/guides/operations.md").read_text())
    )


def test_grafanas_queries_parse_and_all_queries_use_documented_metrics():
    panels = json.loads((DEPLOY / "grafana/streamnb.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [
        {"record": f"panel_{i}", "expr": query.replace("$__rate_interval", "1m")}
        for i, query in enumerate(queries)
    ]
    Path("rules.yml").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    assert f"{len(rules)} rules found" in output(tool("promtool"), "check", "rules", "rules.yml")
    text = " ".join([*queries, (DEPLOY / "prometheus/alerts.yml").read_text()])
    documented = (ROOT / "docs/guides/serving.md").read_text()
    for name in re.findall(r"streamnb_\w+", text):
        assert f"`{name.removesuffix('_bucket')}`" in documented


def test_prometheus_accepts_its_settings():
    path = DEPLOY / "prometheus/prometheus.yml"
    assert "SUCCESS" in output(tool("promtool"), "check", "config", "--syntax-only", path)


def test_the_workflow_passes_actionlint():
    assert output(tool("actionlint"), ROOT / ".github/workflows/wheels.yml") == ""


def test_the_image_is_given_all_that_the_package_is_built_from():
    text = (DEPLOY / "Dockerfile").read_text()
    copied = {
        name for line in re.findall(r"^COPY (\w.*) \S+$", text, re.M) for name in line.split()
    }
    assert copied == set(re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.M))
    assert all((ROOT / name).exists() for name in copied)
    project, folders = PROJECT["project"], PROJECT["tool"]["setuptools"]["package-dir"].values()
    needed = {"pyproject.toml", "setup.py", project["readme"], *folders}
    assert needed | set(project.get("license-files", ())) <= copied
    extras = re.search(r"ARG EXTRAS=(.+)", text)[1].split(",")
    assert set(extras) <= project["optional-dependencies"].keys()


def test_the_macos_wheels_target_a_system_with_to_chars():
    (workflow,) = documents(ROOT / ".github/workflows/wheels.yml")
    (settings,) = [step["env"] for step in workflow["jobs"]["wheels"]["steps"] if "env" in step]
    target = re.search(r"MACOSX_DEPLOYMENT_TARGET=(\d+)\.(\d+)", settings["CIBW_ENVIRONMENT_MACOS"])
    assert tuple(map(int, target.groups())) >= (13, 3)


def test_no_deployment_file_has_a_copy_of_the_version():
    files = [DEPLOY / "Dockerfile", *DEPLOY.glob("*/*.yaml")]
    assert len(files) > 5
    for path in files:
        assert not re.search(r"(streamnb(:|==)|newTag: )\W?v?\d+\.\d", path.read_text()), path

"""A backtest's findings as one HTML file."""

from importlib.resources import files
from typing import Any

from ...drawing.pages import standalone


def report(findings: dict[str, Any]) -> str:
    here = files("streamnb.monitor.backtest")
    parts = [here / name for name in ("report.css", "plots.js", "report.js")]
    return standalone(here / "report.html", parts, findings)

"""Draws the chart in docs/ from the rows that the other benchmarks last kept."""

import json

import matplotlib.pyplot as plt
from matplotlib.ticker import FuncFormatter
from support.data import ROOT

from .timing import RESULTS

OURS, THEIRS = "#2563eb", "#9a3412"


def kept(name):
    return json.loads((RESULTS / f"{name}.json").read_text())


def accuracy_against_cost():
    their_scores, their_costs = kept("rivals")
    scores = kept("models")[0] + their_scores
    costs = {row["model"]: row["geometric mean"] for row in kept("costs")[0] + their_costs}
    figure, axes = plt.subplots(figsize=(7.5, 6))
    for score in scores:
        name = score["model"]
        point, theirs = (costs[name], score["mean"]), name.startswith(("River", "MOA", "Refitted"))
        axes.plot(*point, "o", color=THEIRS if theirs else OURS)
        drop = {"covariance": 9, "calibrated TAN": -6}.get(name, 3)  # clear of their neighbours
        axes.annotate(name, point, xytext=(6, -drop), textcoords="offset points")
    axes.set_xlabel("µs of CPU to score and learn an event (geometric mean)")
    axes.set_ylabel("mean accuracy on five streams, %")
    axes.grid(alpha=0.25)
    axes.margins(x=0.08)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs" / "accuracy.png", dpi=110, bbox_inches="tight")


def tables():
    accuracy_against_cost()
    return []

"""Draws the charts in docs/ from the rows that the other benchmarks last kept."""

import json

import matplotlib.pyplot as plt
from matplotlib.ticker import FuncFormatter
from support.data import ROOT

from .timing import RESULTS

OURS, THEIRS = "#2563eb", "#9a3412"


def kept(name):
    return json.loads((RESULTS / f"{name}.json").read_text())


def save(figure, axes, name):
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs" / name, dpi=110, bbox_inches="tight")


def speed():
    (events, text), (frames,), (history,), (fastest,), (topics,) = map(
        kept, ["events", "frames", "history", "fastest", "topics"]
    )
    relative = "times the first's CPU"
    ratios = {
        **{f"Cards with history: {row['run']}": row[relative] for row in history[2:4]},
        "File to file: json and River": kept("files")[1][-1][relative],
        **{f"File to file: {row['model']}": row["times our CPU"] for row in fastest[1:]},
        **{f"Topic to topic: {row['peer']}": row["times"] for row in topics},
        "Score and learn: River GaussianNB": events[-1]["times GaussianNB"],
        "Score and learn text: River MultinomialNB": text[0]["times River"],
        "Score and learn elec2: River HoeffdingTree": events[0]["times HoeffdingTree"],
        **{f"Score and learn {row['stream']}: MOA": row["times"] for row in kept("moa")[0]},
        **{f"{row['work']}: scikit-learn": row["times"] for row in frames},
    }
    figure, axes = plt.subplots(figsize=(6, 5))
    colours = [OURS if ratio >= 1 else THEIRS for ratio in ratios.values()]
    axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    for place, ratio in enumerate(ratios.values()):
        axes.annotate(f" {ratio:.3g}", (max(ratio, 1), place), va="center")
    axes.invert_yaxis()
    axes.set_xlabel("times as fast as the peer")
    save(figure, axes, "speed.png")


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
    save(figure, axes, "accuracy.png")


def tables():
    speed()
    accuracy_against_cost()
    return []

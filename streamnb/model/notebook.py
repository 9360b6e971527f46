"""A model as a notebook shows it: the dashboard's charts, in a frame that keeps its styles in."""

from html import escape
from importlib.resources import files
from itertools import islice

from ..drawing.pages import standalone
from .classifier import Classifier
from .summary import summary

_RANKED_FEATURES = 1000
_SHOWN_FEATURES = 12


def drawing(model: Classifier) -> str:
    brief = summary(model, _RANKED_FEATURES)
    brief["features"] = dict(islice(brief["features"].items(), _SHOWN_FEATURES))
    brief |= {"title": type(model).__name__, "parameters": {}, "arcs": {}}
    here = files("streamnb.model")
    page = standalone(here / "notebook.html", [here / "notebook.css", here / "notebook.js"], brief)
    return (
        f'<iframe title="What the model has learned" srcdoc="{escape(page)}" '
        'style="width: 100%; height: 720px; border: 0; border-radius: 12px"></iframe>'
    )

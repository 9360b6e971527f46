"""µs of CPU for `predict_proba_one` and then `learn_one`."""

from functools import partial
from statistics import geometric_mean

from river import feature_extraction, naive_bayes, tree
from support.data import TABULAR, stream

from streamnb import NaiveBayes

from .timing import per_event, race

NUMERIC = ["elec2", "weather", "letter"]


def told_of_categories(make, events):
    """River's trees take every feature for a number unless they are told."""
    names = sorted({name for x, _ in events for name, value in x.items() if type(value) is str})
    return partial(make, nominal_attributes=names or None)


def tabular(name):
    events = stream(name)
    contenders = {
        "streamnb": per_event(NaiveBayes, events),
        "HoeffdingTree": per_event(
            told_of_categories(tree.HoeffdingTreeClassifier, events), events
        ),
    }
    if name in NUMERIC:  # its cost does not depend on how much it has learned
        contenders["GaussianNB"] = per_event(naive_bayes.GaussianNB, events[:5000])
    costs = race(contenders, 5)
    ratios = {f"times {peer}": costs[peer] / costs["streamnb"] for peer in list(costs)[1:]}
    return {"stream": name} | costs | ratios


def text(kind, rivers, count):
    events = stream("sms")[:count]
    ours = partial(NaiveBayes, features={"text": kind})
    costs = race(
        {
            "streamnb": per_event(ours, events),
            "River": per_event(lambda: feature_extraction.BagOfWords(on="text") | rivers(), events),
        }
    )
    ratio = costs["River"] / costs["streamnb"]
    return {"sms": kind, "messages": len(events)} | costs | {"times River": ratio}


def tables():
    rows = list(map(tabular, TABULAR))
    mean = geometric_mean(row["times GaussianNB"] for row in rows if row["stream"] in NUMERIC)
    yield [*rows, {"stream": "geometric mean", "times GaussianNB": mean}]
    # River's Bernoulli model slows as its vocabulary grows, so a short stream is in its favour.
    yield [
        text("multinomial", naive_bayes.MultinomialNB, None),
        text("bernoulli", naive_bayes.BernoulliNB, 1000),
    ]

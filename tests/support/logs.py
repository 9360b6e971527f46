"""The logs whose labels come at their own pace, and how a run's scores on them are measured."""

import numpy as np
import pandas as pd

from .data import shared
from .entities import raw

ENTITIES = {
    "hotel": ["agent", "company"],
    "retail": ["customer", "product", "invoice"],
    "noshow": ["patient", "neighbourhood"],
    "algebra": ["student", "item", "skill"],
    "chargebacks": ["customer", "terminal"],  # simulated
}


def due(name, log):
    """When each record's label is known, whatever its class."""
    if name == "hotel":
        days = log["lead_time"] + log.filter(like="night").sum(axis=1) + 1
        return log["time"] + pd.to_timedelta(days, "D")
    return (
        log["time"] + pd.Timedelta("30D") if name in ("retail", "chargebacks") else log.label_time
    )


def log_loss(labels, scores):
    """Over the second half of the records."""
    labels, scores = (np.asarray(column)[len(labels) // 2 :] for column in (labels, scores))
    scores = scores.clip(1e-6, 1 - 1e-6)
    return -np.log(np.where(labels == 1, scores, 1 - scores)).mean()


def guessing(labels):
    return log_loss(labels, np.full(len(labels), labels[len(labels) // 2 :].mean()))


def over_rate(labels, scores):
    return np.mean(scores[len(labels) // 2 :]) / np.mean(labels[len(labels) // 2 :])


def gain(name, scores):
    """How much of guessing's log loss they save, as a share of what LightGBM saves."""
    labels = raw(name)["label"]
    theirs = pd.read_csv(shared("log_baselines.csv"), index_col="log").loc[name, "log_loss"]
    return (guessing(labels) - log_loss(labels, scores)) / (guessing(labels) - theirs)

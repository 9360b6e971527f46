"""Predictions as the columns of a table."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from streamnb.engine.protocols import Prediction, Settings

_FIRST = ["id", "prediction", "probabilities", "model_version", "source", "explanation"]


def names_for(settings: Settings) -> list[str]:
    names = _FIRST + ["score"] * bool(settings.positive)
    names += ["threshold"] * (settings.threshold is not None or bool(settings.flag_rate))
    return list(dict.fromkeys([*names, *settings.pass_]))


def column(predictions: Sequence[Prediction], name: str) -> list[Any]:
    if name in (*_FIRST, "score", "threshold"):
        return list(map(attrgetter(name), predictions))
    return [(prediction.passed or {}).get(name) for prediction in predictions]

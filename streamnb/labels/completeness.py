"""With a default label: how soon silence may be taken for the default, and what that leaves out.

A record is guessed at by the age at which nearly all real labels have come. A young run cannot wait
so long, so it guesses sooner, and the odds of the real labels are raised for those still to come.
"""

import numpy as np

from .strata import Floats

YOUNG_SHARE = 0.25  # of the run's age, by which its records are guessed at
LEAST_LABELS = 5

_NEARLY_ALL = 0.95
_LEAST_COMPLETENESS = 0.05
_FINISHED_LABELS = 100
# Weibull curves that end with the wait, and how likely each shape is at first. Times are in waits.
_SHAPES = np.array([0.5, 1, 2, 4])[:, None, None]
_SHAPE_PRIOR = np.array([0.15, 0.55, 0.2, 0.1])[:, None]
_SCALES = np.geomspace(1e-6, 4, 64)[:, None]
_AGES = np.geomspace(1e-6, 1, 256)


def _weibull(ages: Floats) -> Floats:
    return np.asarray(-np.expm1(-((ages / _SCALES) ** _SHAPES)))


def _arrived(delays: Floats, ages: Floats) -> Floats:
    """The share of the labels that have come by each of _AGES. None of these is later than its
    record's age, so while few records are a whole wait old, a curve must say the rest."""
    finished = np.sort(delays[ages >= 1])
    if len(finished) >= _FINISHED_LABELS:
        return finished.searchsorted(_AGES, "right") / len(finished)
    step = -(-len(delays) // 256)
    delays, ages = delays[::step].clip(_AGES[0], 1), ages[::step].clip(_AGES[0], 1)
    powers = (delays / _SCALES) ** _SHAPES
    fits = (np.log(_SHAPES * powers) - powers - np.log(_weibull(ages))).sum(2)
    weights = _SHAPE_PRIOR * np.exp(fits - fits.max())
    curves = _weibull(_AGES) / _weibull(_AGES[-1:])
    return np.tensordot(weights / weights.sum(), curves, 2)


def estimate(delays: Floats, ages: Floats, run_age: float, wait: float) -> tuple[float, float]:
    """From the real labels: the age at which to guess, and their share that the guesses hold."""
    arrived = _arrived(delays / wait, ages / wait)
    by_curve = _AGES[min(int(arrived.searchsorted(_NEARLY_ALL)), len(_AGES) - 1)] * wait
    patience = max(by_curve, np.quantile(delays, _NEARLY_ALL, method="higher"))
    if YOUNG_SHARE * run_age >= patience:
        return float(patience), 1
    guessed = np.linspace(YOUNG_SHARE, 1, 32) * run_age / wait
    return float(patience), max(
        _LEAST_COMPLETENESS, float(np.interp(guessed, _AGES, arrived).mean())
    )

"""Finds whether some class's labels come sooner than another's, and if so, how long to wait.

The age at which a record is learned must not depend on its label. So each stratum of records has a
horizon: the age by which nearly all of its labels have come, in every class.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .strata import Floats, Rows, grow

NUMBER, SCORED_AT, DELAY, FIELDS = range(4)  # the columns of a sample

_NEARLY_ALL = 0.97
_TOLERANCE_SECONDS = 0.002
_OVERTAKEN = 20  # records that still wait where later ones have their label; fewer bias nothing
_TELLING_LABELS = 30
_DELAY_BINS = 5
# The chance of so large a difference between the classes, and its size in nats: to begin holding
# labels, and to go on.
_EVIDENCE = {False: (1e-5, 0.005), True: (1e-2, 0.002)}


class Samples(NamedTuple):
    labelled: list[Floats]  # the latest of each class
    cohort: Floats  # of all that waited. A delay is NaN while it waits, and infinite if it expired
    weight: float  # how many records each of those stands for
    categories: NDArray[np.bool_]  # by field


def strata_for(
    samples: Samples, now: float, wait: float, has_default: bool, holding: bool
) -> list[list[float]]:
    """[field, value, left, horizon] for each stratum, or none if labels may be learned at once.

    A horizon that is not known yet is given as minus the age that it must pass.
    """
    labelled, cohort = np.concatenate(samples.labelled), samples.cohort
    classes = np.arange(len(samples.labelled)).repeat(list(map(len, samples.labelled)))
    delays, ages = labelled[:, DELAY], now - cohort[:, SCORED_AT]
    old_enough = ages > np.median(delays) + _TOLERANCE_SECONDS
    overtaken = old_enough & np.isnan(cohort[:, DELAY])
    if np.ptp(delays) < _TOLERANCE_SECONDS and overtaken.sum() * samples.weight < _OVERTAKEN:
        return []
    coarse = np.round(delays / _TOLERANCE_SECONDS / 5)
    strata = grow(
        np.concatenate([labelled, cohort])[:, FIELDS:],
        samples.categories,
        np.concatenate([classes, classes.max() + 1 + old_enough]),
        np.concatenate([np.sort(coarse).searchsorted(coarse) / len(coarse), overtaken]),
    )
    parts = [
        (s.rows[s.rows < len(delays)], s.rows[s.rows >= len(delays)] - len(delays)) for s in strata
    ]
    leaves = [rows for stratum, (rows, _) in zip(strata, parts, strict=True) if stratum.field < 0]
    dependent = _depends_on_class([(classes[rows], coarse[rows]) for rows in leaves], holding)
    # The first few labels of a slow class are too few for that test.
    unproved = holding and sum(len(rows) >= _TELLING_LABELS for rows in samples.labelled) < 2
    horizons: list[float] = []
    table, holds = [], dependent
    for stratum, (rows, peers) in zip(strata, parts, strict=True):
        own = [delays[rows][classes[rows] == c] for c in np.unique(classes[rows])]
        horizon = _horizon(own, cohort[peers, DELAY], ages[peers], wait)
        if stratum.parent >= 0 and len(own) < len(samples.labelled) and len(peers) < _OVERTAKEN:
            horizon = horizons[stratum.parent]
        horizons.append(horizon)
        # The records that it has overtaken may all be of a class that has not come yet.
        waiting = np.isnan(cohort[peers, DELAY])
        behind = waiting & (
            ages[peers] > np.median(delays[rows] if own else delays) + _TOLERANCE_SECONDS
        )
        hides = (
            has_default or unproved or len(own) < 2
        ) and behind.sum() * samples.weight >= _OVERTAKEN
        holds |= hides and stratum.field < 0 and bool(own)
        table.append(
            [stratum.field, stratum.value, stratum.left, horizon if dependent or hides else 0]
        )
    return table if holds else []


def _depends_on_class(strata: list[tuple[Rows, Floats]], holding: bool) -> bool:
    """A G-test of class against delay, summed over the strata."""
    g = freedom = total = 0
    for classes, delays in strata:
        bins = np.sort(delays).searchsorted(delays) * _DELAY_BINS // max(1, len(delays))
        table = np.zeros((classes.max(initial=0) + 1, _DELAY_BINS))
        np.add.at(table, (classes, bins), 1)
        table = table[table.any(1)][:, table.any(0)]
        if min(table.shape) > 1:
            from scipy import special  # it would slow every start

            expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
            g += 2 * special.xlogy(table, table / expected).sum()
            freedom, total = (
                freedom + (table.shape[0] - 1) * (table.shape[1] - 1),
                total + table.sum(),
            )
    chance, size = _EVIDENCE[holding]
    return bool(
        freedom and special.chdtrc(freedom, g) < chance and (g - freedom) / 2 / total > size
    )


def _horizon(by_class: list[Floats], delays: Floats, ages: Floats, wait: float) -> float:
    """The labels that have come are the quick ones, so a Kaplan-Meier curve must agree."""
    horizon = max((np.quantile(each, _NEARLY_ALL, method="higher") for each in by_class), default=0)
    if np.isinf(delays).any():  # some never get a label, and the young ones do not say which
        kept = (ages > wait) & ~np.isinf(delays)
        delays, ages = delays[kept], ages[kept]
    if not len(delays):
        return float(horizon)
    waiting = np.isnan(delays)
    times = np.where(waiting, ages - _TOLERANCE_SECONDS, delays)
    order = np.argsort(times, kind="stable")
    left = np.cumprod(1 - ~waiting[order] / np.arange(len(times), 0, -1))
    if left[-1] > 1 - _NEARLY_ALL:
        return -float(max(horizon, times.max(), _TOLERANCE_SECONDS))
    return float(max(horizon, times[order][np.argmax(left <= 1 - _NEARLY_ALL)]))

"""How much better one replay is than another, on the records that both measured.

Records of one day are alike, and a fraudster makes many. So whole days are resampled.
"""

from typing import Any

import numpy as np

from ..metrics import areas
from .measures import levels_among, losses, overall
from .replay import DAY, Array, Replay, origins

MEASURES = ("average_precision", "roc_auc", "log_loss", "accuracy")

_RESAMPLES = 1000
_FEWEST_BLOCKS = 5
_MOST_BLOCKS = 1000  # past this, neighbouring days are resampled together
_UNTIMED_BLOCKS = 50
_CUTS = 500


def _blocks(cases: Array, timed: bool) -> Array:
    keys = cases["time"] // DAY if timed else np.arange(len(cases))
    distinct, places = np.unique(keys, return_inverse=True)
    most = min(len(distinct), _MOST_BLOCKS if timed else _UNTIMED_BLOCKS)
    return np.asarray(places * most // len(distinct))


def _resampled(cases: Array, blocks: Array, draws: Array, has_positive: bool) -> dict[str, Array]:
    """Each measure for each row of `draws`, which says how often each block is taken."""
    weights, count = cases["weight"], draws.shape[1]
    total, right, loss = (
        draws @ np.bincount(blocks, weights * values, count)
        for values in (1, cases["label"] == cases["prediction"], losses(cases))
    )
    found = {"accuracy": right / total, "log_loss": loss / total}
    positive = cases["label"] == 0
    if not has_positive or not positive.any():
        return found
    # The areas depend only on how records rank against the positives' scores.
    cuts = np.quantile(cases["score"][positive], np.linspace(0, 1, _CUTS), method="nearest")
    cuts = np.unique(cuts)
    levels = levels_among(cuts, cases["score"])
    size = 2 * len(cuts) + 1
    table = np.bincount((2 * blocks + positive) * size + levels, weights, count * 2 * size)
    each = [areas(row.reshape(2, size)) for row in draws @ table.reshape(count, -1)]
    return found | {
        name: np.array([result[key] for result in each], float)
        for name, key in (("roc_auc", "roc_auc"), ("average_precision", "pr_auc"))
    }


def _verdict(name: str, interval: list[float] | None) -> str:
    if not interval:
        return "too short to tell"
    if interval[0] <= 0 <= interval[1]:
        return "not clearly different"
    return "better" if (interval[0] > 0) != (name == "log_loss") else "worse"


def compare(ours: Replay, theirs: Replay) -> dict[str, Any] | None:
    """Their measures, and ours minus theirs with a 95% interval. None if they share no record."""
    _, mine, other = np.intersect1d(origins(ours.cases), origins(theirs.cases), return_indices=True)
    if not len(mine):
        return None
    order, has_positive = np.argsort(mine), ours.positive is not None
    pair = ours.cases[mine[order]], theirs.cases[other[order]]
    blocks = _blocks(pair[0], ours.timed)
    count = int(blocks.max()) + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    draws = np.vstack([np.ones(count), draws])  # the first row is the sample itself
    exact = [overall(cases, has_positive) for cases in pair]
    drawn = [_resampled(cases, blocks, draws, has_positive) for cases in pair]
    differences = {}
    for name in MEASURES:
        if exact[0][name] is None or exact[1][name] is None:
            continue
        difference, gaps = exact[0][name] - exact[1][name], drawn[0][name] - drawn[1][name]
        # Resamples have coarser ranks. The interval holds with that error, and with it taken out.
        (low, high), error = np.nanquantile(gaps[1:], [0.025, 0.975]), difference - gaps[0]
        ends = [float(low + min(error, 0)), float(high + max(error, 0))]
        interval = ends if count >= _FEWEST_BLOCKS else None
        differences[name] = {
            "difference": difference,
            "interval": interval,
            "verdict": _verdict(name, interval),
        }
    return exact[1] | {
        "resampled": "days" if ours.timed else "runs of records",
        "blocks": count,
        "differences": differences,
    }

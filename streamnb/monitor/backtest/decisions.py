"""What each decision would have cost in volume, and caught."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from ._recorder import Recorder
from .replay import Replay


def decisions(
    replay: Replay, recorder: Recorder, names: Iterable[str], no_outcome: Collection[str]
) -> list[dict[str, Any]]:
    """A record counts for its strictest decision alone. The volume is of all the scored records,
    and the rates are of those measured. `least_precision` takes each `unknown` outcome, which the
    decision hid, as negative."""
    cases = replay.cases
    positive = cases["label"] == 0
    weights, stakes = cases["weight"], np.nan_to_num(cases["stake"]) * positive
    has_stakes = not np.isnan(cases["stake"]).all()
    rows = []
    for name in names:
        chosen, count = (
            cases["decision"] == recorder.decisions.get(name, -2),
            recorder.decided[name],
        )
        found, caught = weights[chosen & positive].sum(), float(stakes[chosen].sum())
        unknown = count - recorder.resolved[name] if name in no_outcome else 0
        rows.append(
            {
                "name": name,
                "records": count,
                "per_day": count / replay.days if replay.days else None,
                "precision": _share(found, weights[chosen].sum()),
                "least_precision": _share(found, weights[chosen].sum() + unknown * weights.mean()),
                "recall": _share(found, weights[positive].sum()),
                "stake_caught": caught if has_stakes else None,
                "stake_share": _share(caught, stakes.sum()),
                "unknown": unknown,
            }
        )
    return rows


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None

"""How the labels have come, for people to read."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_QUANTILES = {"median": 0.5, "p90": 0.9, "p99": 0.99}


def report(stored: Mapping[str, Any] | None, counts: Mapping[str, int]) -> dict[str, Any]:
    """From what the stage exports. Delays are in seconds, rounded as timers are staggered."""
    schedule, sizes = ((stored or {}).get(name, {}) for name in ("schedule", "sizes"))
    by_class = zip(
        *(schedule.get(name, ()) for name in ("classes", "arrived", "delays")), strict=True
    )
    labelled = sum(counts.get(name, 0) for name in ("learned", "weightless")) + sizes.get(
        "known", 0
    )
    # A record that /predict has made wait is not among the scored.
    others = sum(sizes.get(name, 0) for name in ("features", "held"))
    others += sum(counts.get(name, 0) for name in ("expired_features", "withdrawn", "no_outcome"))
    records = max(counts.get("scored", 0), labelled + others)
    return {
        "labelled_share": labelled / records if records else None,
        "delays": {
            label: {"labels": labels}
            | {name: round(float(np.quantile(delays, q)), 2) for name, q in _QUANTILES.items()}
            for label, labels, delays in by_class
        },
        "after_default": counts.get("after_default", 0),
        "holding": bool(schedule.get("strata") or sizes.get("known")),
    }

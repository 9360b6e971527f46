"""Whether a challenger is better than the champion, by their log loss on the same records.

Records that are close in time are alike, so the interval comes from long runs of them: batch means.
"""

from typing import Any

import numpy as np

_CONFIDENCE = 0.999  # high, as people look again and again
_LEAST_RECORDS = 200


def report(stored: Any) -> dict[str, Any]:
    """`stored` is what `Slot.comparison` gave."""
    records, _, sums = stored or (0, 0, ())
    weights, ours, theirs = np.reshape(sums, (-1, 3)).T
    found: dict[str, Any] = dict.fromkeys(
        ["log_loss", "champion_log_loss", "difference", "interval"]
    )
    found |= {"compared": records, "verdict": "undecided"}
    if weights.sum() <= 0:
        return found
    loss, other = (float(each.sum() / weights.sum()) for each in (ours, theirs))
    found |= {"log_loss": loss, "champion_log_loss": other, "difference": (gap := loss - other)}
    if records >= _LEAST_RECORDS:
        blocks = len(weights)
        error = (
            np.sqrt(((ours - theirs - gap * weights) ** 2).sum() * blocks / (blocks - 1))
            / weights.sum()
        )
        from scipy.special import stdtrit  # it would slow every start

        reach = float(error * stdtrit(blocks - 1, (1 + _CONFIDENCE) / 2))
        found["interval"] = [gap - reach, gap + reach]
        if abs(gap) > reach + 1e-12:
            found["verdict"] = "better" if gap < 0 else "worse"
    return found

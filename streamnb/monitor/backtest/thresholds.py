"""What each threshold would have flagged, and the threshold that gives each volume."""

import math
from typing import Any

import numpy as np

from .replay import DAY, Replay

_USUAL = (0.999999, 0.999, 0.99, 0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.001)
_STEP = 1.02  # between the volumes of the curve

Row = dict[str, Any]


def _roundest(below: float, score: float) -> float:
    """The shortest number that is over `below` and not over `score`."""
    cuts = (math.floor(score * 10**digits) / 10**digits for digits in range(1, 17))
    return next((cut for cut in cuts if below < cut <= score), score)


class ThresholdTable:
    """`per_day` counts every record that was scored. The other figures need a label."""

    def __init__(self, replay: Replay) -> None:
        cases = replay.cases[np.argsort(-replay.cases["score"], kind="stable")]
        self._measured, self._scores = cases["score"][::-1].copy(), np.sort(replay.scores)
        self._weights = np.append(0, cases["weight"].cumsum())
        self._positives = np.append(0, (cases["weight"] * (cases["label"] == 0)).cumsum())
        self._days = replay.days

    def row(self, threshold: float) -> Row:
        count = len(self._measured) - int(np.searchsorted(self._measured, threshold))
        volume = len(self._scores) - int(np.searchsorted(self._scores, threshold))
        found, positives = self._positives[count], self._positives[-1]
        return {
            "threshold": threshold,
            "flagged": count,
            "share": count / len(self._measured),
            "per_day": volume / self._days if self._days else None,
            "precision": float(found / self._weights[count]) if count else None,
            "recall": float(found / positives) if positives else None,
        }

    def for_count(self, count: float) -> float:
        """The threshold that flags so many of the scored records, and any that tie with those."""
        score = float(self._scores[-min(max(round(count), 1), len(self._scores))])
        lower = int(np.searchsorted(self._scores, score))
        return _roundest(float(self._scores[lower - 1]) if lower else -1.0, score)

    def for_share(self, share: float) -> float:
        return self.for_count(share * len(self._scores))

    def for_rate(self, count: int, seconds: float) -> float:
        """The threshold that flags so many in a span, on average."""
        return self.for_count(count * max(1, self._days * DAY / seconds))

    def rows(self, marked: dict[str, float]) -> list[Row]:
        """The usual thresholds that each flag more, and those that are marked by a note."""
        found: list[Row] = []
        for row in map(self.row, _USUAL):
            if row["flagged"] > (found[-1]["flagged"] if found else 0):
                found.append(row)
        found = [row | {"note": None} for row in found if row["threshold"] not in marked.values()]
        found += [self.row(threshold) | {"note": note} for note, threshold in marked.items()]
        return sorted(found, key=lambda row: -row["threshold"])

    def volumes(self) -> list[Row]:
        """A row within about 1% of any volume that a threshold can give, the least first."""
        size = len(self._scores)
        counts = np.geomspace(1, size, int(math.log(size, _STEP)) + 2).round()
        return list(map(self.row, dict.fromkeys(map(self.for_count, counts.tolist()))))

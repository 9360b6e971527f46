"""What a recorder saw, with each record's last label in place of any that it corrected."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._recorder import Recorder

Array = NDArray[Any]
DAY = 86400.0
_ROUNDING = 0.01  # seconds, of the times that a waiting record keeps


@dataclass(frozen=True)
class Replay:
    cases: Array  # the recorder's rows
    labels: list[str]  # by the numbers in those rows
    positive: str | None  # it has the number 0
    timed: bool
    sample: list[tuple[int, dict[str, Any]]]  # the number of a label, and features
    scores: Array  # of all the records in the window that have one, with a label or not
    days: float  # that those span; 0 without times
    unfinished: (
        int  # records whose label may be yet to come. They are left out, unless all are such
    )
    all_unfinished: bool

    @classmethod
    def of(cls, recorder: Recorder, labels: list[str], positive: str | None) -> "Replay":
        cases, sample = recorder.table(), recorder.sample()
        if len(corrections := np.flatnonzero(cases["corrects"])):
            cases, keys = cases.copy(), origins(cases)
            originals = np.flatnonzero(~cases["corrects"])
            by_key = originals[np.argsort(keys[originals], kind="stable")]
            targets = by_key[np.searchsorted(keys[by_key], keys[corrections], "right") - 1]
            for target, correction in zip(targets, corrections, strict=True):
                for column in ("label", "given"):
                    cases[column][target] = cases[column][correction]
        kept = ~cases["corrects"]
        # Where labels are yet to come, the last records lean toward the default or the fast class.
        cut_short = recorder.defaults or (recorder.dated and recorder.settled < recorder.seen)
        unfinished = (
            kept & (cases["due"] > recorder.horizon + _ROUNDING) & (cut_short and recorder.timed)
        )
        all_unfinished = bool(unfinished.any() and (unfinished == kept).all())
        unfinished &= not all_unfinished
        kept &= ~unfinished
        labelled = [(int(cases["label"][row]), x) for row, x in sample]
        labelled = [
            pair for pair, (row, _) in zip(labelled, sample, strict=True) if kept[row]
        ] or labelled
        return cls(
            cases if kept.all() else cases[kept],
            labels,
            positive,
            recorder.timed,
            labelled,
            recorder.scores(),
            max(0, recorder.end - recorder.start) / DAY if recorder.timed else 0,
            int(unfinished.sum()),
            all_unfinished,
        )


def origins(cases: Array) -> Array:
    """A number for each record, which is the same in every replay of its source."""
    keys: Array = cases["lane"].astype(np.int64) << 47 | cases["place"]
    return keys


def grouped(keys: Array) -> list[tuple[Any, Array]]:
    """Each distinct key, with the places where it stands."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, starts[1:]), strict=True))

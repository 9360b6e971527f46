"""Finds the records that a group lost. Its members go on from a partition's start in silence."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise

from .client import Fetched

_UNKNOWN = -1  # where a partition stood when it was given to this member


class OffsetGaps:
    """The offsets that a consumer has passed over.

    Transactions and compaction leave gaps too, so one counts only before its partition's start.
    """

    def __init__(self) -> None:
        self._next: dict[int, int] = {}
        self._gaps: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def note(self, polled: Iterable[Fetched], positions: Mapping[int, int]) -> None:
        for fetched in polled:
            offsets, gaps = fetched.offsets, self._gaps
            self._reach(fetched.partition, offsets[0])
            if offsets[-1] - offsets[0] >= len(offsets):
                gaps[fetched.partition] += [(a + 1, b) for a, b in pairwise(offsets) if b > a + 1]
            self._next[fetched.partition] = offsets[-1] + 1
        for partition, at in positions.items():
            self._reach(partition, at)
        self._next = dict(positions)

    def _reach(self, partition: int, offset: int) -> None:
        if offset > (expected := self._next.get(partition, _UNKNOWN)):
            self._gaps[partition].append((expected, offset))

    def lost(
        self,
        starts: Callable[[list[int]], Mapping[int, int]],
        committed: Callable[[list[int]], Mapping[int, int]],
    ) -> int:
        """How many since the last call. Call it before each commit. It asks only if it must."""
        firsts = starts(list(self._gaps)) if self._gaps else {}
        deleted = [
            (partition, start, min(stop, first))
            for partition, first in firsts.items()
            for start, stop in self._gaps[partition]
            if max(start, 0) < first
        ]
        done = committed(list(firsts)) if deleted else {}
        self._gaps.clear()
        return sum(
            max(0, stop - max(start, done.get(partition, _UNKNOWN)))
            for partition, start, stop in deleted
            if start != _UNKNOWN or partition in done  # a new group has lost nothing
        )


def loss(count: int) -> str:
    return (
        f"up to {count:,} records were deleted by retention before they were read (the broker "
        "cannot tell how many of those offsets were markers or aborted transactions)"
    )

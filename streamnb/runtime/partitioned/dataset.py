"""All that a job asks of a cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol, Self

# The channels. Within a slice, a model sorts before the rows that it scores.
MODEL, ROWS, SAMPLE, REPORT, LETTERS, STORE, RESULT, PLAN, EARLY = range(9)


class Chunk(NamedTuple):
    channel: int
    bucket: int
    slice: int  # of time
    body: bytes


Task = Callable[[Iterable[Chunk]], Iterator[Chunk]]
Reading = Callable[[int, Iterable[Any]], Iterator[Chunk]]  # given a partition's number and tables
# Given the query's id, a bucket's chunks of one batch, and its state, which it changes in place.
Step = Callable[[str, list[Chunk], dict[str, bytes]], Iterator[Chunk]]


class Dataset(Protocol):
    """Chunks in partitions. A task may be run again, and then gives the same."""

    def map(self, task: Task) -> Self:
        """Run it on each partition."""

    def only(self, *channels: int) -> Self: ...

    def shuffled(self, buckets: int) -> Self:
        """Partition n has bucket n's chunks, by slice and then by channel."""

    def union(self, other: Self) -> Self: ...

    def plus(self, chunks: list[Chunk]) -> Self: ...

    def kept(self) -> Self:
        """Stored once it has been worked out, until `release`."""

    def release(self) -> None: ...

    def collect(self) -> list[Chunk]: ...

    def iterate(self) -> Iterator[Chunk]:
        """As `collect`, but one partition at a time, in their order."""


class Stream(Protocol):
    """Chunks in batches. A batch may be run again, and then starts from the same state."""

    def union(self, other: Self) -> Self: ...

    def mapped(self, buckets: int, task: Task) -> Self:
        """Run it on each bucket's chunks, which are in no order."""

    def keyed(self, buckets: int, step: Step) -> Self:
        """Likewise, for each bucket that has any. Those of a table come with the first batch."""

"""All that a backfill asks of a cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol, Self

# The channels. Within a slice, a model sorts before the rows that it scores.
MODEL, ROWS, SAMPLE, REPORT, LETTERS, STORE, RESULT = range(7)


class Chunk(NamedTuple):
    channel: int
    bucket: int
    slice: int  # of time
    body: bytes


Task = Callable[[Iterable[Chunk]], Iterator[Chunk]]
Reading = Callable[[int, Iterable[Any]], Iterator[Chunk]]  # given a partition's number and tables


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

"""--threads: reading ahead of the rule and writing behind it, on other cores.

The rule keeps its own thread and its order, so the results are the same with any number.
"""

import os
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from ..engine.protocols import Batch, BatchSink, PredictionBatch, Status, SteeredSource

_SWITCH_SECONDS = 50e-6  # a worker waits this long for the GIL between two of its steps
_FEW_RECORDS = 200  # are written sooner than a worker wakes
_UNWRITTEN_BATCHES = 8


class Workers(NamedTuple):
    reader: Executor | None = None
    writer: Executor | None = None


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def workers_for(threads: int | None) -> Iterator[Workers]:
    """With two cores, one worker does both jobs. A thread starts only once it has one."""
    threads = threads or allowed_cores()
    with ExitStack() as stack:
        pools = [
            stack.enter_context(ThreadPoolExecutor(1, name))
            for name in ("reader", "writer")[: threads - 1]
        ]
        if pools and (usual := sys.getswitchinterval()) > _SWITCH_SECONDS:
            sys.setswitchinterval(_SWITCH_SECONDS)
            stack.callback(sys.setswitchinterval, usual)
        yield Workers(pools[0], pools[-1]) if pools else Workers()


class ReadAhead:
    """A source of one lane, polled once more than the engine has asked."""

    def __init__(self, source: SteeredSource, worker: Executor) -> None:
        self._source, self._worker, self.name = source, worker, source.name
        self._status = source.status()
        self._coming: Future[tuple[list[Batch], Status]] | None = None
        self.pause, self.committed = source.pause, source.committed

    def _read(self) -> tuple[list[Batch], Status]:
        return self._source.poll(), self._source.status()

    def poll(self) -> list[Batch]:
        batches, self._status = self._coming.result() if self._coming else self._read()
        self._coming = (
            self._worker.submit(self._read) if batches and not self._status.ended else None
        )
        return batches

    def status(self) -> Status:
        return self._status

    def position(self) -> Any:
        return self.position_at({})

    def position_at(self, places: Mapping[str, int]) -> Any:
        ahead = self._coming.result()[0] if self._coming else []
        places = {b.lane: b.places[0] for b in reversed(ahead) if len(b.places)} | dict(places)
        return self._source.position_at(places) if places else self._source.position()

    def close(self) -> None:
        """The source is its opener's to close, once the worker has ended."""


class WriteBehind:
    """Hands batches of predictions to a sink in their order, and raises what that raised."""

    def __init__(self, worker: Executor | None) -> None:
        self._worker = worker
        self._writes: deque[Future[None]] = deque()

    def write(self, sink: BatchSink, predictions: PredictionBatch) -> None:
        while self._writes and (self._writes[0].done() or len(self._writes) >= _UNWRITTEN_BATCHES):
            self._writes.popleft().result()
        if self._worker and sink.is_parallel and (self._writes or len(predictions) >= _FEW_RECORDS):
            earlier = self._writes[-1] if self._writes else None
            self._writes.append(self._worker.submit(_write_after, earlier, sink, predictions))
        else:
            sink.write_batch(predictions)

    def wait(self) -> None:
        while self._writes:
            self._writes.popleft().result()


def _write_after(earlier: Future[None] | None, sink: BatchSink, batch: PredictionBatch) -> None:
    """Nothing follows a write that failed, so the output has no hole."""
    if earlier:
        earlier.result()
    sink.write_batch(batch)

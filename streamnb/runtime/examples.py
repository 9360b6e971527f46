"""--examples, between the observer that gathers them and their sink."""

import threading
from typing import Any

import numpy as np

from ..engine._examples import ExampleColumns
from ..engine.protocols import BatchSink


class ExampleQueue:
    """A request's thread may settle labels after the sinks were flushed. Those examples are stored
    with the checkpoint, so that each still reaches its sink exactly once."""

    def __init__(self, lock: threading.Lock, stored: Any) -> None:
        self.observer, self._lock = ExampleColumns(), lock
        self._unsent = [{name: _unpacked(*c) for name, *c in batch} for batch in stored or ()]

    def _gather(self) -> None:
        if len(self.observer):
            self._unsent.append(self.observer.take())

    def send(self, sink: BatchSink) -> bool:
        """True if there were any."""
        batches = []
        if self._unsent or len(self.observer):
            with self._lock:
                self._gather()
                batches, self._unsent = self._unsent, []
            for columns in batches:
                sink.write_columns(columns)
        return bool(batches)

    def export(self) -> list[Any]:
        """Hold the lock."""
        self._gather()
        return [[[name, *_packed(c)] for name, c in batch.items()] for batch in self._unsent]


def _packed(column: Any) -> tuple[str | None, Any]:
    return (None, column) if isinstance(column, list) else (column.dtype.str, column.tobytes())


def _unpacked(kind: str | None, data: Any) -> Any:
    return list(data) if kind is None else np.frombuffer(data, kind)

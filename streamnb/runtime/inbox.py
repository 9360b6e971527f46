"""Hands /learn's records to the learner's thread, which alone writes to the sinks and the state."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from ..records._events import Events

MAX_QUEUED_RECORDS = 50_000
MAX_QUEUED_BYTES = 32 << 20


class InboxFull(Exception):
    """The learner is too far behind to take more."""


@dataclass
class LearnRequest:
    """Records for the event rule, to be taken whole or not at all."""

    events: Events
    # Gives a receipt once they are committed, or raises RefusedRequest or InboxFull.
    done: Future[Any] = field(default_factory=Future)
    errand: Callable[[], dict[str, Any]] | None = None  # in place of records; it gives the receipt


class RefusedRequest(Exception):
    def __init__(self, index: int, error: Exception) -> None:
        super().__init__(error)
        self.index, self.error = index, error


class Inbox:
    def __init__(self) -> None:
        self._items: deque[LearnRequest] = deque()
        self._records = self._bytes = 0
        self._closed = False
        self._lock = threading.Lock()
        self._filled = threading.Event()

    def put(self, item: LearnRequest, size_bytes: int) -> None:
        records = len(item.events)
        with self._lock:
            too_many = self._records + records > MAX_QUEUED_RECORDS
            if self._closed or too_many or self._bytes + size_bytes > MAX_QUEUED_BYTES:
                raise InboxFull
            self._items.append(item)
            self._records += records
            self._bytes += size_bytes
        self._filled.set()

    def take(self) -> list[LearnRequest]:
        if not self._items:
            return []
        with self._lock:
            items = list(self._items)
            self._items.clear()
            self._records = self._bytes = 0
        return items

    def wait(self, seconds: float) -> None:
        self._filled.wait(seconds)
        self._filled.clear()

    def close(self) -> None:
        with self._lock:
            self._closed = True

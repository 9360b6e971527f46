"""The source of the demos: records from memory, slowed down to be watched."""

import time
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from ..engine.protocols import Batch, Status
from ..records.decoding import Decoder


class Paced:
    """A source that lets the records out at a steady rate, and pauses at each milestone."""

    name = "demo"

    def __init__(
        self,
        records: Iterable[dict[str, Any]],
        rate: float,
        milestones: Iterable[int] = (),
        milestone: Callable[[int], None] = lambda records: None,
    ) -> None:
        self._lines = list(map(msgspec.json.encode, records))
        self._decoder = Decoder()
        self._rate, self._milestone = rate, milestone
        self._began = time.monotonic()
        self._sent = 0
        self._ahead = [*milestones, len(self._lines)]

    def poll(self) -> list[Batch]:
        if self._ahead and self._sent == self._ahead[0]:
            self._milestone(self._ahead.pop(0))
        due = min([int((time.monotonic() - self._began) * self._rate), *self._ahead[:1]])
        lines, first = self._lines[self._sent : due], self._sent + 1
        self._sent += len(lines)
        places = range(first, self._sent + 1)
        batch = Batch(
            self.name, places, self._decoder.decode_all(lines), lambda i: (None, lines[i])
        )
        return [batch] if lines else []

    def status(self) -> Status:
        return Status(ended=not self._ahead)

    def position(self) -> Any:
        return None

    def committed(self) -> None:
        pass

    def close(self) -> None:
        pass

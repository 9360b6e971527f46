"""`streamnb demo`: the whole engine on a data set that River bundles, slowed down to be watched."""

import logging
import time
from collections.abc import Callable
from typing import Any

import msgspec
from river.datasets import ImageSegments

from ..engine.protocols import Batch, Status
from ..engine.runner import Runner
from ..records.decoding import Decoder
from .running import run_engine

logger = logging.getLogger("streamnb")

_MILESTONES = (10, 30, 100, 300, 1000, 2310)


class Replay:
    """A source that lets the records out at a steady rate, and pauses at each milestone."""

    name = "demo"

    def __init__(self, rate: float, milestone: Callable[[int], None]) -> None:
        self._lines = [msgspec.json.encode(x | {"label": y}) for x, y in ImageSegments()]
        self._decoder = Decoder()
        self._rate, self._milestone = rate, milestone
        self._began = time.monotonic()
        self._sent = 0
        self._ahead = list(_MILESTONES)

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


def play(given: dict[str, Any]) -> int:
    logger.info(
        "Telling sky, grass, brick and four other surfaces apart, in 2,310 patches of outdoor "
        "photographs (UCI Image Segmentation). Each is scored first, and then learned."
    )
    if not given.get("listen"):
        logger.info("To watch it in a browser, add --listen 8000.")
    runners: list[Runner] = []
    earlier = [0.0, 0.0]

    def milestone(records: int) -> None:
        report = runners[0].core.metrics.overall()
        assert report
        right, scored = report["accuracy"] * report["weight"], report["weight"]
        share = (right - earlier[0]) / (scored - earlier[1])
        earlier[:] = right, scored
        logger.info(
            "after %5d records: %3.0f%% right  %s", records, 100 * share, "#" * round(40 * share)
        )

    sources = [Replay(20 if given.get("listen") else 400, milestone)]
    return run_engine(given | {"numeric": "histogram"}, started=runners.append, sources=sources)

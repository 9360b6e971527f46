"""--threads: during a backlog, another core formats, writes and syncs the predictions.

Handing it the GIL costs as much as a hundred records do, so it gets large batches.
"""

import os
import sys
from concurrent.futures import Executor, Future

from ..config.settings import Settings
from ..engine._predictions import Predictions
from ..engine.protocols import BatchSink

_BATCH_RECORDS = 16_384
_MOST_RECORDS = 4 * _BATCH_RECORDS  # that may wait for it


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def spare_cores(settings: Settings) -> int:
    """Beside the learner's, and with --listen the predictor's."""
    return max(0, (settings.threads or allowed_cores()) - 1 - bool(settings.listen))


class WriteBehind:
    """Hands predictions to a sink in their order, and raises what that raised."""

    def __init__(self, sink: BatchSink, worker: Executor) -> None:
        self._sink, self._worker = sink, worker
        self._gathered = Predictions()
        self._writing: Future[None] | None = None

    def write(self, made: Predictions, is_behind: bool) -> None:
        """They are gathered only while the run is behind, and until a turn gives none."""
        self._gathered.extend(made)
        if not (is_behind and len(made)):
            self.wait()
            return
        is_free = not self._writing or self._writing.done()
        if len(self._gathered) >= (_BATCH_RECORDS if is_free else _MOST_RECORDS):
            self._writing = self._worker.submit(self._deliver, self._next())

    def _deliver(self, batch: Predictions) -> None:
        self._sink.write_batch(batch)
        self._sink.flush()  # so the checkpoint need not wait for the disk

    def _next(self) -> Predictions:
        """Once those before them have been written."""
        if self._writing:
            self._writing.result()
        batch, self._gathered, self._writing = self._gathered, Predictions(), None
        return batch

    def wait(self) -> None:
        if len(batch := self._next()):
            self._sink.write_batch(batch)

"""The loop that moves records from sources through the rule to sinks, and the checkpoint."""

import logging
import os
import threading
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any

from ..monitor.metrics import Metrics
from .inbox import Inbox
from .protocols import Batch, DeadLetter, Prediction, Sink, Source, Status
from .rule import Rule

logger = logging.getLogger("streamnb")

CHECKPOINT_SECONDS = 1.0
_IDLE_SECONDS = 0.005
_CHECKPOINT_SHARE = 0.1  # a large model is stored less often, to stay within this share of the time


@dataclass
class Wiring:
    """The opened ends of a run."""

    sources: list[Source] = field(default_factory=list)
    labels: list[Source] = field(default_factory=list)
    output: Sink | None = None
    dead_letter: Sink | None = None
    outages: set[str] = field(default_factory=set)
    stopping: threading.Event = field(default_factory=threading.Event)


@dataclass
class RunStatus(Status):
    """Of all sources together."""

    outages: set[str] = field(default_factory=set)

    @property
    def down(self) -> bool:
        """This one stays current while the loop waits on a sink."""
        return bool(self.outages)


class Runner:
    """Scores records. Learner adds learning and state.

    The thread that calls `run` does all the writing. Others may read the public attributes.
    """

    rule: Rule | None = None  # until there is a model

    def __init__(self, wiring: Wiring, counts: Counter[str], metrics: Metrics) -> None:
        self.wiring, self.counts, self.metrics = wiring, counts, metrics
        self.inbox: Inbox | None = None
        self.waiting_sizes: Counter[str] = Counter()
        self.rejections: deque[dict[str, Any]] = deque(maxlen=20)
        self.status = RunStatus(outages=wiring.outages)
        self.checkpointed_at = time.time()
        self.started_at = time.monotonic()
        self.ended_at: float | None = None
        self._counts_at_start = counts.copy()
        self._sources = [*wiring.sources, *wiring.labels]
        self._sinks = [sink for sink in (wiring.output, wiring.dead_letter) if sink]
        self._due = 0.0

    @property
    def own_counts(self) -> Counter[str]:
        """Those of this run, without what earlier runs stored."""
        return Counter(dict(self.counts)) - self._counts_at_start

    def run(self, *, serving: bool = False) -> None:
        """Until the sources end, or with `serving` until stopped. An error skips the checkpoint."""
        self.checkpoint()
        while not self.wiring.stopping.is_set():
            busy = self._turn(serving)
            if self.status.ended and not busy:
                if self.ended_at is None:
                    self.ended_at = time.monotonic()
                    if serving and self._sources:
                        logger.info("the input has ended; still serving")
                if not serving:
                    break
            if time.monotonic() >= self._due:
                self.checkpoint()
            if not busy:
                self._rest(_IDLE_SECONDS)
            elif serving:
                os.sched_yield()  # or a predictor woken on this core could wait out a time slice
        self._finish()
        self.checkpoint()

    def _turn(self, serving: bool) -> bool:
        """Give each source one poll. True if there was anything to do."""
        busy = False
        for source in self._sources:
            for batch in source.poll():
                self._apply(batch, source in self.wiring.labels)
                busy = True
        statuses = [source.status() for source in self._sources]
        self.status = RunStatus(
            outages=self.wiring.outages,
            ended=all(status.ended for status in statuses),
            behind=[lane for status in statuses for lane in status.behind],
            lag={lane: lag for status in statuses for lane, lag in status.lag.items()},
        )
        return busy

    def _apply(self, batch: Batch, labels: bool) -> None:
        assert self.rule
        self._emit(self.rule.apply(batch, labels))

    def _emit(self, predictions: list[Prediction]) -> None:
        if self.wiring.output and predictions:
            self.wiring.output.write(predictions)

    def reject(self, letter: DeadLetter) -> None:
        self.counts["rejected"] += 1
        self.rejections.append({"source": letter.source, "reason": letter.reason})
        if self.wiring.dead_letter:
            self.wiring.dead_letter.reject(letter)
        if not self.wiring.dead_letter or len(self.rejections) == 1:
            logger.warning("%s: %s", letter.source, letter.reason)

    def checkpoint(self) -> None:
        """The order here is the guarantee: deliver, then commit, then tell others."""
        began = time.monotonic()
        positions = {sink.name: sink.flush() for sink in self._sinks}
        positions |= {source.name: source.position() for source in self._sources}
        delivered = time.monotonic()
        self._commit(positions)
        for source in self._sources:
            source.committed()
        self._announce()
        self.checkpointed_at = time.time()
        pause = (time.monotonic() - delivered) / _CHECKPOINT_SHARE
        self._due = max(began + CHECKPOINT_SECONDS, delivered + min(pause, 30))

    def _rest(self, seconds: float) -> None:
        time.sleep(seconds)

    def _commit(self, positions: dict[str, Any]) -> None:
        """Store the run's state with these positions."""

    def _announce(self) -> None:
        """Tell others of the commit."""

    def _finish(self) -> None:
        """Do what is left before the last checkpoint."""

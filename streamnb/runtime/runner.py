"""One run: the loop that moves records from the timeline and from /learn to the sinks."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

from ..config.settings import Settings
from ..engine._predictions import Predictions
from ..engine.timeline import Timeline
from .checkpoint import Checkpoints
from .inbox import Inbox, InboxFull, LearnRequest, RefusedRequest
from .pipeline import Pipeline
from .role import Role
from .sinks import Sinks

logger = logging.getLogger("streamnb")

_IDLE_SECONDS = 0.005
_TURN_RECORDS = 16_384  # and timers. The worker runs dry at the end of each turn
_SERVING_RECORDS = 128  # a request may have to wait for the turn to end


class Runner:
    """The thread that calls `run` changes the state. Others may read the public attributes."""

    def __init__(
        self,
        settings: Settings,
        pipeline: Pipeline,
        timeline: Timeline,
        sinks: Sinks,
        checkpoints: Checkpoints,
        outages: Collection[str],
        stopping: threading.Event,
    ) -> None:
        self.settings, self.pipeline, self.timeline, self.sinks = (
            settings,
            pipeline,
            timeline,
            sinks,
        )
        self.checkpoints, self.outages, self._stopping = checkpoints, outages, stopping
        self.inbox = Inbox()
        self.has_sources = True
        self.role: Role | None = None  # under --standby
        self.started_at = pipeline.wall.monotonic()
        self.ended_at: float | None = None
        self._unanswered: list[tuple[LearnRequest, dict[str, Any]]] = []
        self._counts_before = pipeline.totals

    @property
    def counts(self) -> Counter[str]:
        """Those of this run alone."""
        return self.pipeline.totals - self._counts_before

    def summary(self) -> dict[str, Any]:
        pipeline = self.pipeline
        metrics = pipeline.metrics.overall() if pipeline.learning else None
        return {
            "counts": self.counts,
            "waiting": pipeline.waiting,
            "metrics": metrics,
            "labels": pipeline.label_report,
        }

    def run(self, serving: bool, check: Callable[[], None]) -> None:
        """Until the sources end, or with `serving` until stopped. An error skips the checkpoint."""
        try:
            self.checkpoints.take(self.timeline)
            while not self._stopping.is_set():
                check()
                busy = self._turn(serving)
                if not busy and self.timeline.ended and self._end(serving):
                    break
                self._checkpoint_if_due()
                if not busy:
                    self.inbox.wait(0.1 if self.ended_at else _IDLE_SECONDS)
                elif serving:
                    os.sched_yield()  # or a predictor woken on this core waits out a time slice
            self._finish()
        finally:
            self.inbox.close()
            for lesson in [*self.inbox.take(), *(lesson for lesson, _ in self._unanswered)]:
                if not lesson.done.done():
                    lesson.done.set_exception(InboxFull())

    def _turn(self, serving: bool) -> bool:
        """True if there was anything to do."""
        taught = self._take_inbox()
        busy, made = self.timeline.turn(_SERVING_RECORDS if serving else _TURN_RECORDS)
        self.sinks.send(made, self.pipeline)
        if self.pipeline.learning:
            self.pipeline.notices.after_batch()
        return busy or taught

    def _checkpoint_if_due(self) -> None:
        # A scorer has nowhere to note what it has read and not used.
        due = self.checkpoints.is_due and (self.pipeline.learning or self.timeline.is_empty)
        is_durable = self.settings.state or self.checkpoints.is_replicated
        if due or (self._unanswered and is_durable):
            self.checkpoints.take(self.timeline, awaited=bool(self._unanswered))
        self._answer()

    def _end(self, serving: bool) -> bool:
        """The input has ended. True if the run ends with it."""
        if not serving and self.pipeline.learning and not self.settings.state:
            release(self.pipeline, self.sinks)
        if self.ended_at is None:
            self.ended_at = self.pipeline.wall.monotonic()
            if serving and self.has_sources:
                logger.info("the input has ended; still serving")
        return not serving

    def _finish(self) -> None:
        self.inbox.close()
        self._take_inbox()
        while not self.pipeline.learning and not self.timeline.is_empty:
            self.sinks.send(self.timeline.turn(_TURN_RECORDS, polling=False)[1], self.pipeline)
        self.checkpoints.take(self.timeline, final=True)
        self._answer()

    def _take_inbox(self) -> bool:
        lessons = self.inbox.take()
        for lesson in lessons:
            if lesson.done.set_running_or_notify_cancel():
                self._take(lesson)
        return bool(lessons)

    def _take(self, lesson: LearnRequest) -> None:
        if lesson.errand:
            self._unanswered.append((lesson, {}))  # so that it is answered even if this fails
            self._unanswered[-1] = lesson, lesson.errand()
            return
        pipeline = self.pipeline
        before = pipeline.totals
        made, _, fault = pipeline.take(lesson.events, "/learn", "learn")
        self.sinks.send(made, pipeline)
        if fault:
            lesson.done.set_exception(RefusedRequest(*fault))
            return
        counts = pipeline.totals - before
        receipt: dict[str, Any] = {n: counts[n] for n in ("learned", "repeated", "relabelled")}
        receipt |= {"model_version": pipeline.version, "predictions": made.dicts()}
        self._unanswered.append((lesson, receipt))

    def _answer(self) -> None:
        for lesson, receipt in self._unanswered:
            lesson.done.set_result(receipt)
        self._unanswered.clear()


def release(pipeline: Pipeline, sinks: Sinks) -> None:
    """No label can come any more: learn those that are held, and end every wait."""
    done = False
    while not done:
        made = Predictions()
        with pipeline.lock:
            done, pipeline.changed = pipeline.rule.drain(_TURN_RECORDS, made), True
        sinks.send(made, pipeline)
    pipeline.notices.after_batch()

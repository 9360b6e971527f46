"""One run: the loop that moves records from the timeline and from /learn to the sinks."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

from ._rule import Predictions
from .checkpoint import Checkpoints
from .core import Core
from .inbox import Inbox, InboxFull, Lesson, RefusedLesson
from .outlets import Outlets
from .settings import Settings
from .timeline import Timeline

logger = logging.getLogger("streamnb")

_IDLE_SECONDS = 0.005
_TURN_RECORDS = 4096
_SERVING_RECORDS = 128  # a request may have to wait for the turn to end


class Runner:
    """The thread that calls `run` does all the writing. Others may read the public attributes."""

    def __init__(
        self,
        settings: Settings,
        core: Core,
        timeline: Timeline,
        outlets: Outlets,
        checkpoints: Checkpoints,
        outages: Collection[str],
        stopping: threading.Event,
    ) -> None:
        self.settings, self.core, self.timeline, self.outlets = settings, core, timeline, outlets
        self.checkpoints, self.outages, self._stopping = checkpoints, outages, stopping
        self.inbox = Inbox()
        self.has_sources = True
        self.started_at = core.wall.monotonic()
        self.ended_at: float | None = None
        self._unanswered: list[tuple[Lesson, dict[str, Any]]] = []
        self._counts_before = core.totals

    @property
    def counts(self) -> Counter[str]:
        """Those of this run alone."""
        return self.core.totals - self._counts_before

    def summary(self) -> dict[str, Any]:
        core = self.core
        metrics = core.metrics.overall() if core.learning else None
        return {"counts": self.counts, "waiting": core.counts.stages(), "metrics": metrics}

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
        self.outlets.send(made, self.core)
        if self.core.learning:
            self.core.notices.after_batch()
        return busy or taught

    def _checkpoint_if_due(self) -> None:
        # A scorer has nowhere to note what it has read and not used.
        due = self.checkpoints.is_due and (self.core.learning or self.timeline.is_empty)
        if due or (self._unanswered and self.settings.state):
            self.checkpoints.take(self.timeline)
        self._answer()

    def _end(self, serving: bool) -> bool:
        """The input has ended. True if the run ends with it."""
        if not serving and self.core.learning and not self.settings.state:
            release(self.core, self.outlets)
        if self.ended_at is None:
            self.ended_at = self.core.wall.monotonic()
            if serving and self.has_sources:
                logger.info("the input has ended; still serving")
        return not serving

    def _finish(self) -> None:
        self.inbox.close()
        self._take_inbox()
        while not self.core.learning and not self.timeline.is_empty:
            self.outlets.send(self.timeline.turn(_TURN_RECORDS, polling=False)[1], self.core)
        self.checkpoints.take(self.timeline, final=True)
        self._answer()

    def _take_inbox(self) -> bool:
        lessons = self.inbox.take()
        for lesson in lessons:
            if lesson.done.set_running_or_notify_cancel():
                self._take(lesson)
        return bool(lessons)

    def _take(self, lesson: Lesson) -> None:
        if lesson.errand:
            self._unanswered.append((lesson, {}))  # so that it is answered even if this fails
            self._unanswered[-1] = lesson, lesson.errand()
            return
        core = self.core
        before = core.totals
        made, _, fault = core.take(lesson.events, "/learn", "learn")
        self.outlets.send(made, core)
        if fault:
            lesson.done.set_exception(RefusedLesson(*fault))
            return
        counts = core.totals - before
        receipt: dict[str, Any] = {n: counts[n] for n in ("learned", "repeated", "relabelled")}
        predictions = [prediction.as_dict() for prediction in made.objects()]
        receipt |= {"model_version": core.version, "predictions": predictions}
        self._unanswered.append((lesson, receipt))

    def _answer(self) -> None:
        for lesson, receipt in self._unanswered:
            lesson.done.set_result(receipt)
        self._unanswered.clear()


def release(core: Core, outlets: Outlets) -> None:
    """No label can come any more: learn those that are held, and end every wait."""
    done = False
    while not done:
        made = Predictions()
        with core.lock:
            done, core.changed = core.rule.drain(_TURN_RECORDS, made), True
        outlets.send(made, core)
    core.notices.after_batch()

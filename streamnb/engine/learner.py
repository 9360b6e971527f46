"""A run that learns: it adds the waiting records, /learn, the state file and publishing."""

import math
import time
from collections import Counter
from typing import Any

import msgspec

from ..errors import EventError
from ..model.classifier import Classifier
from ..monitor.metrics import Metrics
from ..state.storage import explained
from .inbox import Inbox, InboxFull, Lesson, RefusedLesson, Scored
from .notices import Notices
from .protocols import Batch, DeadLetter
from .publishing import Publisher
from .rule import Rule
from .runner import Runner, Wiring
from .settings import Settings
from .state import State
from .waiting import Waiting


class Learner(Runner):
    """Starts from `stored`, the "run" part of a state, which is empty on a first start."""

    rule: Rule
    inbox: Inbox

    def __init__(
        self,
        model: Classifier,
        settings: Settings,
        wiring: Wiring,
        state: State,
        stored: dict[str, Any],
        publisher: Publisher | None = None,
    ) -> None:
        metrics = Metrics(settings.positive, stored.get("metrics"))
        super().__init__(wiring, Counter(stored.get("counts", {})), metrics)
        self._model, self._settings, self._state = model, settings, state
        # A run without --publish keeps the writer's id for a later one with it.
        self._publisher, self._writer = publisher, stored.get("writer")
        self.waiting_sizes.update(stored.get("waiting", {}))
        with explained(state.name):
            self._waiting = Waiting(state.open(model._state()), self.waiting_sizes)
        self.rule = Rule(model, settings, self.counts, metrics, self._waiting, self.reject)
        self.rule.clock.update(stored.get("clock", {}))
        self.inbox = Inbox()
        self._notices = Notices(model, settings)
        # Those of sources that this run lacks are kept for a later one that has them.
        self._positions: dict[str, Any] = stored.get("positions", {})
        self._unanswered: list[tuple[Lesson, dict[str, Any]]] = []
        self._changed, self._finished = True, False

    def run(self, *, serving: bool = False) -> None:
        try:
            with explained(self._state.name):
                super().run(serving=serving)
        finally:
            self.inbox.close()
            untaken = [item for item in self.inbox.take() if isinstance(item, Lesson)]
            for lesson in [*untaken, *(lesson for lesson, _ in self._unanswered)]:
                if not lesson.done.done():
                    lesson.done.set_exception(InboxFull())

    def _turn(self, serving: bool) -> bool:
        busy = self._take_inbox() | super()._turn(serving)
        if self._settings.id:
            assert self.rule.join
            now = self.rule.watermark(list(self.status.behind))
            if self.status.ended and not serving and not self._settings.state:
                now = math.inf  # no label can come any more
            if self.rule.join.sweep(now):
                self.rule.settle()
                busy = True
        if busy:
            self._notices.after_batch()
        self._changed |= busy
        return busy

    def _rest(self, seconds: float) -> None:
        self.inbox.wait(seconds if self._sources and not self.status.ended else 0.1)

    def _take_inbox(self) -> bool:
        items = self.inbox.take()
        for item in items:
            if isinstance(item, Lesson):
                self._take_lesson(item)
            else:
                self._take_scored(item)
        if self._unanswered and self._settings.state:
            self._due = 0
        elif self._unanswered:
            self._answer()
        return bool(items)

    def _take_scored(self, entries: Scored) -> None:
        assert self.rule.join
        self._waiting.load({id_ for id_, _ in entries})
        for id_, entry in entries:
            try:
                self.rule.join.features(id_, entry)
            except EventError as error:
                self.reject(
                    DeadLetter(entry.source, str(error), None, msgspec.json.encode(entry.x))
                )
        self.rule.last_arrival = time.time()
        self.rule.settle()

    def _take_lesson(self, lesson: Lesson) -> None:
        if not lesson.done.set_running_or_notify_cancel():
            return
        events = lesson.events
        if fault := self.rule.check(events):
            lesson.done.set_exception(RefusedLesson(*fault))
            return
        first, before = self.counts["posted"] + 1, self.counts.copy()
        batch = Batch(
            "/learn",
            range(first, first + len(events)),
            [],
            lambda index: (None, msgspec.json.encode(events[index]._asdict())),
        )
        predictions = self.rule.apply_events(batch, list(enumerate(events)), False)
        self.rule.settle()
        self.counts.update(posted=len(events), records=len(events), scored=len(predictions))
        self._emit(predictions)
        receipt = {name: self.counts[name] - before[name] for name in ("learned", "repeated")}
        version = self._model._events
        self._unanswered.append(
            (lesson, receipt | {"model_version": version, "predictions": predictions})
        )

    def _commit(self, positions: dict[str, Any]) -> None:
        self._changed |= any(self._positions.get(name) != new for name, new in positions.items())
        self._positions |= positions
        if not self._changed or not (self._settings.state or self._publisher):
            return
        run = {
            "settings": self._settings.remembered(),
            "positions": self._positions.copy(),
            "counts": dict(self.counts),
            "waiting": dict(self.waiting_sizes),
            "clock": self.rule.clock.copy(),
            "metrics": self.metrics.export(),
            "writer": self._publisher.writer if self._publisher else self._writer,
        }
        parts = {"model": self._model._state(), "run": run}
        if self._settings.state:
            self._state.commit(parts)
        if self._publisher and self._model._events:
            self._publisher.committed(parts)
        self._changed = False

    def _announce(self) -> None:
        self._answer()
        if self._publisher:
            self._publisher.publish(final=self._finished)
        self._notices.review(self.own_counts, self._finished)

    def _answer(self) -> None:
        for lesson, receipt in self._unanswered:
            lesson.done.set_result(receipt)
        self._unanswered.clear()

    def _finish(self) -> None:
        self.inbox.close()
        self._changed |= self._take_inbox()
        self._finished = True

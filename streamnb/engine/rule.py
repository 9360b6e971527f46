"""The event rule: what each record does to the model, whichever way it came."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import repeat

from ..errors import EventError, shown
from ..model.classifier import Classifier
from ..monitor.metrics import Metrics
from .fields import Event, Fields, text_field
from .join import Join
from .protocols import Batch, DeadLetter, Prediction, Record, Unreadable
from .scorer import Scorer
from .settings import Settings
from .waiting import FEATURES, Waiting


class Rule:
    """Without `waiting` it only scores."""

    def __init__(
        self,
        model: Classifier,
        settings: Settings,
        counts: Counter[str],
        metrics: Metrics,
        waiting: Waiting | None,
        reject: Callable[[DeadLetter], None],
    ) -> None:
        self.settings, self.fields = settings, Fields(settings)
        self.scorer = Scorer(model, settings, counts)
        self.join = Join(self.scorer, waiting, metrics, reject) if waiting else None
        self._counts, self._metrics, self._waiting, self._reject = counts, metrics, waiting, reject
        self._ignored = {name for name, kind in model._declared().items() if kind == "ignore"}
        self._timed = bool(settings.id or model._needs_time)
        self.clock: dict[str, float] = {}  # the latest event time of each lane
        self.last_arrival = 0.0  # of a record without one

    def apply(self, batch: Batch, labels: bool = False) -> list[Prediction]:
        """Handle every record. One that fails is rejected, and changes nothing."""
        settings = self.settings
        self._counts["records"] += len(batch.records)
        extras = self._timed or settings.explain or settings.positive
        if self.join and self.fields.plain and not extras:
            predictions = self._apply_plain(batch)
        else:
            arriving = self.scorer.model._needs_time and not settings.time
            arrival = time.time() if arriving else None
            times = batch.times() if batch.times and self._timed else repeat(arrival)
            events: list[tuple[int, Event]] = []
            predictions = []
            for index, (record, t) in enumerate(zip(batch.records, times, strict=False)):
                try:
                    if self._usable(record):
                        events.append((index, self.fields.split(record, t)))  # type: ignore[arg-type]
                except EventError as error:
                    if events:  # these go first, so that dead letters keep the input's order
                        predictions += self.apply_events(batch, events, labels)
                        events.clear()
                    self._refuse(batch, index, error)
            predictions += self.apply_events(batch, events, labels)
        self._counts["scored"] += len(predictions)
        self.settle()
        return predictions

    def _usable(self, record: Record | Unreadable | None) -> bool:
        if isinstance(record, Unreadable):
            raise EventError(record.reason)
        self._counts["skipped"] += record is None
        return record is not None

    def _refuse(self, batch: Batch, index: int, error: EventError) -> None:
        source = f"{batch.lane}:{batch.places[index]}"
        self._reject(DeadLetter(source, str(error), *batch.original(index)))

    def _apply_plain(self, batch: Batch) -> list[Prediction]:
        """`Fields.split` and `Scorer.score` where there is only a label to see to, in one frame."""
        step, field, lane = self.scorer.model._step, self.settings.label, batch.lane
        predictions: list[Prediction] = []
        predict, note = predictions.append, self.scorer.outcomes.append
        before = self.scorer.model._events
        for index, (place, record) in enumerate(zip(batch.places, batch.records, strict=True)):
            try:
                if type(record) is not dict:
                    self._usable(record)
                    continue
                y = record.pop(field, None)
                if type(y) is not str or not y:
                    y = text_field(field, y)
                label, probabilities, version, _, _ = step(record, y, 1.0, None, True, False)
            except EventError as error:
                self._refuse(batch, index, error)
                continue
            predict(Prediction(None, label, probabilities, version, f"{lane}:{place}"))
            if y is not None and label is not None:
                note((y, label, probabilities.get(y, 0.0), 0.0, 1.0))
        self._counts["learned"] += self.scorer.model._events - before
        return predictions

    def apply_events(
        self, batch: Batch, events: Sequence[tuple[int, Event]], labels: bool
    ) -> list[Prediction]:
        if self._waiting and self.settings.id:
            self._waiting.load({event.id for _, event in events if event.id is not None})
        predictions = []
        for index, event in events:
            try:
                prediction = self._take(event, f"{batch.lane}:{batch.places[index]}", labels)
            except EventError as error:
                self._refuse(batch, index, error)
            else:
                if prediction:
                    predictions.append(prediction)
        if times := [event.t for _, event in events if event.t is not None]:
            self.clock[batch.lane] = max(*times, self.clock.get(batch.lane, times[0]))
        else:
            self.last_arrival = time.time()
        return predictions

    def _take(self, event: Event, source: str, labels: bool) -> Prediction | None:
        if labels and (event.id is None or event.y is None):
            field = self.settings.id if event.id is None else self.settings.label
            raise EventError(f"a record from --labels needs the field {shown(field)}", field)
        if self.join and event.id is not None:
            return self.join.take(event, source, labels or self._is_only_a_label(event))
        return self.scorer.score(event, source, learning=self.join is not None)[0]

    def check(self, events: Sequence[Event]) -> tuple[int, EventError] | None:
        """The index and error of the first event that would be rejected if all were applied."""
        assert self._waiting
        self._waiting.load({event.id for event in events if event.id is not None})
        entries = {event.id: self._waiting.get(event.id or "") for event in events}
        waiting = {id_: e.x for id_, e in entries.items() if e and e.stage == FEATURES}
        trials = []
        for event in events:
            x, y, id_, w, t = event
            if y is not None and id_ in waiting:
                x, t = waiting.pop(id_) or {}, 0.0
            elif self._is_only_a_label(event):
                x, t = {}, 0.0
            elif y is None and id_ is not None:
                waiting.setdefault(id_, x)
            trials.append((x, y, 1.0 if w is None else w, t))
        self._waiting.save()
        return self.scorer.model._check(trials)

    def _is_only_a_label(self, event: Event) -> bool:
        if event.y is None or event.id is None:
            return False
        for name, value in event.x.items():
            if name not in self._ignored and not self.fields.is_blank(value):
                return False
        return True

    def settle(self) -> None:
        """Bring the metrics and the waiting records up to date with the model."""
        self._metrics.add(self.scorer.outcomes)
        self.scorer.outcomes.clear()
        if self._waiting and self.settings.id:
            self._waiting.save()

    def watermark(self, behind: Sequence[str]) -> float:
        """The event time that every lane has reached. A lane with nothing to read holds none up."""
        if behind:
            return min(self.clock.get(lane, -float("inf")) for lane in behind)
        return max(self.clock.values(), default=self.last_arrival)

"""Late labels: brings together the features and the label that share an id, in either order."""

import time
from collections.abc import Callable

import msgspec

from ..errors import EventError, shown
from ..monitor.metrics import Metrics
from .fields import Event
from .protocols import DeadLetter, Prediction
from .scorer import Scorer
from .waiting import FEATURES, LABEL, LEARNED, Entry, Waiting


def scored(event: Event, prediction: Prediction, memo: bytes | None) -> Entry:
    """The entry for features that have been scored."""
    return Entry(
        FEATURES,
        time.time() if event.t is None else event.t,
        event.t is not None,
        None,
        event.w,
        prediction.source,
        event.x,
        event.t,
        prediction.prediction,
        prediction.probabilities,
        memo,
    )


def _weight(features: Entry) -> float:
    return 1.0 if features.w is None else features.w


class Join:
    """Each method changes nothing if it raises EventError."""

    def __init__(
        self,
        scorer: Scorer,
        waiting: Waiting,
        metrics: Metrics,
        reject: Callable[[DeadLetter], None],
    ) -> None:
        self._scorer, self._waiting, self._metrics, self._reject = scorer, waiting, metrics, reject
        self._model, self._settings, self._counts = scorer.model, scorer.settings, scorer.counts

    def _current(self, id_: str, t: float | None) -> Entry | None:
        """The id's entry as of time `t`, whether or not a sweep has got to it yet."""
        entry, wait = self._waiting.get(id_), self._settings.label_wait
        while entry and entry.timed and t is not None and entry.since + wait < t:
            self._expire(id_, entry)
            entry = self._waiting.get(id_)
        return entry

    def waits(self, id_: str) -> bool:
        entry = self._waiting.get(id_)
        return entry is not None and entry.stage == FEATURES

    def take(self, event: Event, source: str, only_label: bool) -> Prediction | None:
        """Apply the event rule to a record that has an id."""
        id_, y = event.id, event.y
        assert id_ is not None
        if y is not None and (only_label or self.waits(id_)):
            self._label(id_, y, event, self._current(id_, event.t), source)
            return None
        entry = self._current(id_, event.t)
        repeat = y is not None and entry is not None and entry.stage == LEARNED
        if y is None or repeat:
            prediction, memo = self._scorer.score(event._replace(y=None), source, learning=True)
            if y is None:
                self.features(id_, scored(event, prediction, memo))
            else:
                self._label(id_, y, event, entry, source)
            return prediction
        prediction, memo = self._scorer.score(event, source, learning=True)
        self._counts["repeated"] += entry is not None  # a label that waited gives way to this one
        self._remember(id_, scored(event, prediction, memo), y)
        return prediction

    def features(self, id_: str, features: Entry) -> None:
        """Let scored features wait, or learn them if their label is here. The first ones stay."""
        entry = self._current(id_, features.t)
        if entry and entry.stage == LABEL and entry.timed and features.timed:
            if features.since + self._settings.label_wait < entry.since:
                # The label was read first, but it happened after the wait had ended.
                self._expire(id_, entry)
                entry = None
        if entry is None:
            self._waiting.put(id_, features)
        elif entry.stage == LABEL:
            assert entry.y is not None
            self._learn(id_, features, entry.y, entry.since)

    def _label(self, id_: str, y: str, event: Event, entry: Entry | None, source: str) -> None:
        since = time.time() if event.t is None else event.t
        if entry is not None and entry.stage == FEATURES:
            self._learn(id_, entry, y, since)
        elif entry is not None and (entry.y == y or not self._settings.relabel):
            self._counts["repeated"] += 1
        elif fault := self._model._check([({}, y, 1.0, 0.0)]):
            raise fault[1]
        elif entry is not None and entry.stage == LEARNED:
            self._relabel(id_, entry, y)
        else:
            self._waiting.put(id_, Entry(LABEL, since, event.t is not None, y, None, source))

    def _learn(self, id_: str, features: Entry, y: str, since: float) -> None:
        assert features.x is not None
        w = _weight(features)
        try:
            self._model._learn_late(features.x, y, w, features.t, features.memo)
        except EventError as error:
            raise EventError(f"with the features from {features.source}: {error}") from None
        self._scorer.note(y, w, features.prediction, features.probabilities or {})
        self._remember(id_, features, y, since if features.timed else features.since)

    def _remember(self, id_: str, features: Entry, y: str, since: float | None = None) -> None:
        since = features.since if since is None else max(since, features.since)
        if self._settings.relabel:
            entry = msgspec.structs.replace(features, stage=LEARNED, since=since, y=y, memo=None)
        else:
            entry = Entry(LEARNED, since, features.timed, y)
        self._waiting.put(id_, entry)

    def _relabel(self, id_: str, entry: Entry, y: str) -> None:
        if entry.x is None or entry.y is None:
            raise EventError(f"id {shown(id_)} was learned without --relabel, so its label stays")
        w = _weight(entry)
        self._model._relabel(entry.x, entry.y, y, w, entry.t)
        self._counts["relabelled"] += 1
        if entry.prediction is not None and w:
            self._metrics.add(self._scorer.outcomes)
            self._scorer.outcomes.clear()
            old, new = (
                self._scorer.outcome(label, w, entry.prediction, entry.probabilities or {})
                for label in (entry.y, y)
            )
            self._metrics.correct(old, new)
        self._remember(id_, entry, y)

    def sweep(self, now: float) -> bool:
        """End some of the waits that are over at this event time. False if there were none."""
        entries = self._waiting.load_older(now - self._settings.label_wait)
        for id_, entry in entries:
            self._expire(id_, entry)
        self._waiting.save()
        return bool(entries)

    def _expire(self, id_: str, entry: Entry) -> None:
        default = self._settings.default_label
        if entry.stage == FEATURES and default is not None:
            ended = entry.since + self._settings.label_wait
            try:
                self._learn(id_, msgspec.structs.replace(entry, since=ended), default, ended)
            except EventError as error:
                self._reject(
                    DeadLetter(entry.source, str(error), None, msgspec.json.encode(entry.x))
                )
            else:
                self._counts["defaulted"] += 1
                return
        self._counts[f"expired_{entry.stage}"] += 1
        self._waiting.put(id_, None)

"""The stages, put together into the event rule."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..config.settings import KEY, Settings
from ..decision._decision import Decision
from ..decision.review import ReviewList
from ..engine._clock import Clock, Counts
from ..engine._deferred import DeferredStages, can_defer
from ..engine._predictions import Predictions
from ..engine._rule import Rule, SideInput
from ..engine._stages import Stages
from ..engine.intake import Intake
from ..engine.passing import FieldCopier
from ..engine.protocols import DeadLetter, Opening
from ..engine.wall import Wall
from ..errors import EventError
from ..features.registry import features_for
from ..labels._delays import LearnedSchedule
from ..labels._join import LabelJoin
from ..labels._schedule import Schedule
from ..model.handle import Handle
from ..monitor._observers import Observer
from ..monitor.metrics import Metrics
from ..monitor.watch import Watch
from ..records._events import Events, Reading
from ..records.decoding import DELETED
from ..records.fields import selection
from ..records.spelling import key_text
from ..records.times import Times
from ..state import migrations
from ..state.stores import Stores
from . import per_key
from .examples import ExampleQueue
from .lineup import Lineup
from .notices import Notices

_NUMERIC_KINDS = ("gaussian", "histogram")
_ALWAYS_COUNTED = ("records", "scored", "learned", "skipped", "repeated")

Original = Callable[[int], tuple[bytes | None, bytes]]
Taken = tuple[Predictions, list[int], tuple[int, EventError] | None]


class Pipeline:
    """Hold `lock` to use the rule or a stage. Without it, other threads may read the properties.

    Each stage is made from what it last exported, which is kept under its name in the part `run`.
    """

    def __init__(
        self,
        learning: bool,
        wall: Wall,
        stored: dict[str, Any],
        observers: Sequence[Observer] = (),
        watching: bool = True,
    ) -> None:
        self.learning, self.wall, self._observers = learning, wall, observers
        self._watching = watching
        self.lock = threading.Lock()
        self.counts = Counts(stored.get("counts"))
        self._counts_at_start = Counter(self.counts.export())
        self.rejections: deque[dict[str, Any]] = deque(maxlen=20)
        self.letters: list[DeadLetter] = []  # that have come about on other threads
        self._said: set[str] = set()  # a scorer warns once, and not once for each snapshot
        self.changed = True  # since the last checkpoint
        self.labels: LabelJoin | None = None
        self.review: ReviewList | None = None
        self.examples = ExampleQueue(self.lock, stored.get("examples"))
        self.loading = False  # a run has not read its tables yet
        self._assembled = False
        self._stand_ins: dict[str, Any] = {}

    def assemble(
        self, model: Handle, settings: Settings, stored: dict[str, Any], stores: Stores
    ) -> None:
        """A scorer does this again for each snapshot."""
        stored = migrations.current(stored)
        again = self._assembled and not self.learning
        if not again:  # a scorer goes on watching its own records
            self.watch = Watch(settings, self.learning, stored.get("watch"))
        self.model, self.settings, self.stores, self._stored = model, settings, stores, stored
        self.watch.is_plain_gaussian = self._is_plain_gaussian
        self.lineup = lineup = Lineup(model, settings, stored, stores)
        self.keys, self.models = lineup.members[0].keys, lineup.stage
        self.intake = Intake(Opening(lineup.settings, features=model.kinds()))
        self.clock = Clock(stored.get("time"), not settings.time)
        self._times = Times(settings.time_format, stored.get("day_first"))
        self._times.settled |= self.clock.timed
        reading = self._reading()
        reading.verbatim_keys = stored.get("verbatim_keys", False)
        if not (again and self.decision.fits(settings)):  # a scorer goes on ranking its own scores
            self.decision: Decision = Decision(settings, stored.get("decision"), reading.named)
        self.notices = Notices(model, settings, reading, self._said)
        self.metrics = Metrics(settings.positive, stored.get("metrics"))
        self.features = features_for(
            lineup.settings, stored.get("features"), stores, self._is_number, lineup.suggest
        )
        sides = [(flag, name) for flag, name, _ in settings.side_inputs]
        self.watch.follow({side: self.features.of_source(*side).tally for side in sides})
        self.examples.observer.use(settings, self._is_number)
        labels = stored.get("labels", {})
        schedule = Schedule(labels.get("schedule"))
        if self.learning:
            learned = self.totals["learned"] or model.events
            schedule = LearnedSchedule(settings, self.clock, labels.get("schedule"), learned)
        schedule = self._stand_ins.get("schedule", schedule)
        observers = [
            self.metrics.observer,
            *([per_key.KeyMetrics(self.keys)] if self.keys else []),
            *(self.watch.observers if self._watching else []),
            self.examples.observer,
            *self._observers,
        ]
        copier = FieldCopier(settings, reading.named) if settings.pass_ else None
        stages = (DeferredStages if can_defer(settings, self.models) else Stages)(
            settings,
            self.clock,
            self.counts,
            self._stand_ins.get("features", self.features),
            schedule,
            self.models,
            self.decision,
            self._stand_ins.get("observers", observers),
            self._stand_ins.get("copier", copier),
        )
        if self.learning:
            self.labels = LabelJoin(
                settings, stores, reading, schedule, stages, labels, self.totals
            )
        if self.labels and settings.decide:
            self.review = stages.review_list = ReviewList(
                stored.get("review"), self.labels.stage_of
            )
        inputs = {f"{f}:{n}": self._side_input(f, n, reading) for f, n in sides}
        self.rule, self._assembled = Rule(settings, reading, stages, self.labels, inputs), True

    def substitute(self, **stand_ins: Any) -> None:
        """Before any record: have the rule call these as its features, schedule, observers or
        copier, since that work is done in another process."""
        self._stand_ins = stand_ins
        self.assemble(self.model, self.settings, self._stored, self.stores)

    def _side_input(self, flag: str, name: str, reading: Reading) -> SideInput:
        """Of its rows, only the time and the named fields mean what they do in a record."""
        settings, hidden = self.settings, [KEY, DELETED]
        if flag == "table":
            hidden.append(name)
        else:
            hidden += [*settings.spelled_fields, *{*settings.special_fields} - {settings.weight}]
        unset: dict[str, Any] = dict.fromkeys(["label", "id", "weight", "label_time", "label_due"])
        plain = replace(settings, select=(), ignore=(), **unset)
        own = Reading(plain, self._times, [*settings.spelled_fields, KEY, DELETED], hidden)
        own.verbatim_keys = reading.verbatim_keys
        operator = self.features.of_source(flag, name)
        return SideInput(operator, own, self.clock, flag == "table", settings.time)

    def _reading(self) -> Reading:
        settings, declared = self.lineup.settings, self.lineup.declared
        hidden = [
            name for name in (*settings.key_fields, *settings.entity_names) if name not in declared
        ]
        if settings.entity:
            hidden += [f"{settings.time or 'time'}.{what}" for what in ("hour", "weekday")]
        ignored = [name for name, kind in self.model.declared().items() if kind == "ignore"]
        named, classes = settings.named_fields, self.model.classes
        return Reading(settings, self._times, named, hidden, ignored, classes, declared)

    def _is_number(self, name: str) -> bool:
        """By the champion, so that a challenger changes none of its features."""
        kind, settings = self.model.kinds().get(name, "histogram"), self.settings
        is_used = selection(settings.select, settings.ignore, ())(name)
        is_used |= name.startswith(tuple(f"{key}." for key, _ in settings.table))
        return (
            is_used
            and (name not in settings.key_fields or name in self.model.declared())
            and (not isinstance(kind, str) or kind in _NUMERIC_KINDS)
        )

    def _is_plain_gaussian(self, name: str) -> bool:
        if not self.learning or self.model.learned().get(name) != "gaussian":
            return False
        return self.model.can_merge and not self.model.model.half_life  # type: ignore[attr-defined]

    def spelled(self, value: str) -> str:
        """An id, an entity or a key, as the state has it."""
        return value if self._stored.get("verbatim_keys") else key_text(value)

    def reassemble(
        self,
        run: dict[str, Any] | None = None,
        model: Handle | None = None,
        settings: Settings | None = None,
    ) -> None:
        """Go on from what `export` gives, or an edited copy, as a restart would. Hold the lock."""
        clock, watch = self.clock, self.watch
        self.assemble(
            model or self.model, settings or self.settings, run or self.export(), self.stores
        )
        self.clock.behind, self.clock.cut_off = clock.behind, clock.cut_off
        self.watch.fired, self.changed = watch.fired, True

    def export(self) -> dict[str, Any]:
        """The part `run`, as far as it is the rule's. It puts the stores on disk. Hold the lock."""
        parts: dict[str, Any] = {
            **{"time": self.clock, "day_first": self._times, "features": self.features},
            **{"labels": self.labels, "review": self.review, "examples": self.examples},
            **{"decision": self.decision, "metrics": self.metrics, "watch": self.watch},
        }
        run = {name: part.export() for name, part in parts.items() if part is not None}
        run |= {"counts": dict(self.totals), "settings": self.settings.remembered()}
        return (
            self._stored
            | {"review": None}
            | run
            | self.lineup.export()
            | {"stores": self.stores.save()}
        )

    @property
    def totals(self) -> Counter[str]:
        counts = self.counts.export() | (self.labels.totals() if self.labels else {})
        return Counter(dict.fromkeys(_ALWAYS_COUNTED, 0) | {k: n for k, n in counts.items() if n})

    @property
    def own_counts(self) -> Counter[str]:
        """Those of this process, without what earlier ones stored."""
        return self.totals - self._counts_at_start

    @property
    def waiting(self) -> dict[str, int]:
        """How many ids are at each stage."""
        return self.labels.stages() if self.labels else {"features": 0, "labels": 0, "learned": 0}

    @property
    def label_report(self) -> dict[str, Any] | None:
        """The share of the records that have a label, and the delay of each class."""
        with self.lock:
            return self.labels.report(self.totals) if self.labels else None

    @property
    def now(self) -> float:
        """In event time, or while no record has had a time, by the wall clock."""
        return self.clock.now if self.clock.timed else max(self.clock.now, self.wall.time())

    @property
    def version(self) -> int:
        """The events that the model has learned, or all isolated keys together."""
        if not self.settings.isolate:
            return self.model.events
        counts = self.totals if self.learning else Counter(self._stored["counts"])
        return counts["learned"] - counts["erased"]

    def preview(self, events: Events) -> None:
        if self.settings.time and len(events) and not self.clock.timed:
            self.notices.first_record(events[0])
        if events.kinds and self.learning:
            self.lineup.suggest(events.kinds)

    def take(
        self,
        events: Events,
        lane: str,
        purpose: str,
        *,
        original: Original | None = None,
        whole: bool = True,
        reasons: int | None = None,
        features: bool = False,
    ) -> Taken:
        """Apply the rule to records that come by a call or a request.

        Gives the predictions, the row of each, and the first refusal. With `original`, a bad record
        becomes a dead letter. Without it and with `whole`, one bad record keeps all out.
        A `purpose` such as "table:customer" feeds a side input, and then the good rows always stay.
        """
        counted = purpose in ("learn", "score")
        with self.lock:
            self.clock.wall = self.wall.time()
            if ":" in purpose:
                self.lineup.suggest(events.kinds)
                made, rows, faults = self.rule.feed(events, lane, purpose, original)
                self.changed = True
                return made, rows, faults[0] if faults and not original else None
            if whole and not original and purpose != "ask":
                if fault := self.rule.rehearse(events, purpose):
                    return Predictions(), [], fault
            if events.kinds and purpose == "learn":
                self.lineup.suggest(events.kinds)
            others = self.counts.others
            first = others["posted"] + 1 if counted else -1
            made, rows, faults = self.rule.apply(
                events, lane, first, purpose, original, reasons, features
            )
            if counted:
                others["posted"] = first - 1 + len(events)
            self.changed |= purpose != "ask"
            if purpose == "await":  # its thread may not write to a sink
                self.letters += made.letters
        return made, rows, faults[0] if faults and not original else None

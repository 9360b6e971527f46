"""The model and the components around it, put together into the event rule."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

from ..config.settings import Settings
from ..engine import _rule
from ..engine.intake import Intake
from ..engine.protocols import DeadLetter, Opening
from ..engine.wall import Wall
from ..errors import EventError
from ..features.explanations import Wording
from ..model.handle import Handle
from ..monitor._observers import Observer
from ..monitor.metrics import Metrics
from ..monitor.watch import Watch
from ..records._events import Events, Reading
from ..records.times import Times
from ..state import migrations
from ..state.stores import Stores
from . import per_key
from .notices import Notices
from .per_key import KeyMetrics, Keys

_NUMERIC_KINDS = ("gaussian", "histogram")

Original = Callable[[int], tuple[bytes | None, bytes]]


class Component(Protocol):
    """It is made from what it last exported, which is kept under its name in the part `run`."""

    def export(self) -> Any: ...


class Pipeline:
    """Hold `lock` to use the rule. Without it, other threads may read the public attributes."""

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
        self.counts = _rule.Counts(stored.get("counts"), stored.get("waiting"))
        self._counts_at_start = Counter(self.counts.export())
        self.rejections: deque[dict[str, Any]] = deque(maxlen=20)
        self.letters: list[DeadLetter] = []  # that have come about on other threads
        self._said: set[str] = set()  # a scorer warns once, and not once for each snapshot
        self.changed = True  # since the last checkpoint
        self._components: dict[str, Component] = {"counts": self.counts}

    def assemble(
        self, model: Handle, settings: Settings, stored: dict[str, Any], stores: Stores
    ) -> None:
        """A scorer does this again for each snapshot."""
        stored = migrations.current(stored)
        model.read_as_text(settings.missing)
        self.model, self.settings, self.stores, self._stored = model, settings, stores, stored
        declared, keys = model.declared(), settings.key_fields
        self.intake = Intake(Opening(settings, features=model.kinds()))
        passed = [name for name in settings.pass_ if name != "id" or settings.id != "id"]
        named = list(dict.fromkeys([*keys, *passed]))
        hidden = [name for name in (*keys, *settings.entity) if name not in declared]
        timely = ("hour", "weekday") if settings.entity else ()
        hidden += [f"{settings.time or 'time'}.{what}" for what in timely]
        ignored = [name for name, kind in declared.items() if kind == "ignore"]
        times = self._add("day_first", lambda part: Times(settings.time_format, part))
        reading = Reading(settings, times, named, hidden, ignored, model.classes)
        self.notices = Notices(model, settings, reading, self._said)
        self.clock = self._add("time", lambda part: _rule.Clock(part, not settings.time))
        self.metrics = self._add("metrics", lambda part: Metrics(settings.positive, part))
        if "watch" not in self._components:  # a scorer goes on watching its own records
            self.watch: Watch = self._add("watch", partial(Watch, settings, self.learning))
        self.wording = Wording(settings)
        self.history = self._add("history", self._history) if settings.entity else None
        self.keys: Keys | None = None
        if settings.per:
            self.keys = self._add("keys", partial(per_key.keys_for, model, settings, stores))
        scorer = _rule.Scorer(
            self.keys or model.learner(),
            self.history,
            self._threshold(),
            self.counts,
            self.clock,
            [
                self.metrics.observer,
                *([KeyMetrics(self.keys)] if self.keys else []),
                *(self.watch.observers if self._watching else []),
                *self._observers,
            ],
            self._worded,
            settings.positive,
            [(name, named.index(name)) for name in passed],
            settings.skip_labels,
        )
        self.join = None
        if self.learning:
            owner = keys.index(settings.per) if settings.per else -1
            codec = _rule.Codec(self._add("names", _rule.Names), reading, len(keys), owner)
            self.join = _rule.Join(
                stores.open("waiting"),
                stores.open("held", 1 << 25),
                scorer,
                codec,
                settings.label_wait,
                settings.default_label,
                settings.relabel,
            )
        self.rule = _rule.Rule(settings, reading, scorer, self.join)

    def reassemble(self, stored: dict[str, Any]) -> None:
        """Go on from an edited copy of what `export` has just given. Hold the lock."""
        clock, notices, watch = self.clock, self.notices, self.watch
        del self._components["watch"]
        self.assemble(self.model, self.settings, stored, self.stores)
        self.clock.behind, self.clock.cut_off = clock.behind, clock.cut_off
        self.notices, self.watch.fired, self.changed = notices, watch.fired, True

    def _add(self, name: str, make: Callable[[Any], Any]) -> Any:
        component = self._components[name] = make(self._stored.get(name))
        return component

    def _threshold(self) -> _rule.Threshold:
        rate, positive = self.settings.flag_rate, self.settings.positive
        if not (rate and positive):
            self.threshold = _rule.Threshold(self.settings.threshold)
        elif "flag_rate" not in self._components:  # a scorer goes on with its own scores
            self.threshold = self._add(
                "flag_rate", lambda part: _rule.FlagRate(rate, positive, part)
            )
        return self.threshold

    def _history(self, part: Any) -> _rule.History:
        settings, model = self.settings, self.model
        places = settings.key_fields.index
        entities = [(name, list(map(places, settings.fields_of(name)))) for name in settings.entity]

        def is_number(name: str) -> bool:
            kind = model.kinds().get(name, "histogram")
            return not isinstance(kind, str) or kind in _NUMERIC_KINDS

        store = self.stores.open("history")
        return _rule.History(
            store, entities, settings.memory, self.wording.name, is_number, settings.positive, part
        )

    def _worded(self, why: dict[str, Any], row: Any) -> dict[str, Any]:
        if self.history is None:
            return why
        values = dict(row.items())
        return why | {
            "reasons": self.wording.reasons(why["features"], values, self.history.tracked)
        }

    @property
    def totals(self) -> Counter[str]:
        return Counter(self.counts.export())

    @property
    def version(self) -> int:
        """The events that the model has learned, or all isolated keys together."""
        if not self.settings.isolate:
            return self.model.events
        counts = self.totals if self.learning else Counter(self._stored["counts"])
        return counts["learned"] - counts["erased"]

    @property
    def own_counts(self) -> Counter[str]:
        """Those of this process, without what earlier ones stored."""
        return self.totals - self._counts_at_start

    def take(
        self,
        events: Events,
        lane: str,
        manner: str,
        *,
        original: Original | None = None,
        whole: bool = True,
        reasons: int | None = None,
    ) -> tuple[_rule.Predictions, list[int], tuple[int, EventError] | None]:
        """Apply the rule to records that come by a call or a request.

        Gives the predictions, the row of each, and the first refusal. With `original`, a bad record
        becomes a dead letter. Without it and with `whole`, one bad record keeps all out.
        """
        counted = manner in ("learn", "score")
        with self.lock:
            self.clock.wall = self.wall.time()
            if whole and not original and manner != "ask":
                if fault := self.rule.rehearse(events, manner):
                    return _rule.Predictions(), [], fault
            if events.kinds and manner == "learn":
                self.model.suggest(events.kinds)
            first = self.counts.others["posted"] + 1 if counted else -1
            made, rows, faults = self.rule.apply(events, lane, first, manner, original, reasons)
            self.counts.others["posted"] += len(events) * counted
            self.changed |= manner != "ask"
            if manner == "await":  # its thread may not write to a sink
                self.letters += made.letters
        return made, rows, faults[0] if faults and not original else None

    def entity(self, name: str, values: Sequence[str]) -> dict[str, Any] | None:
        """One entity's history as of the clock, or None if it has none."""
        assert self.history
        with self.lock:
            return self.history.recall(  # type: ignore[no-any-return]
                self.settings.entity.index(name), values, self.clock.now
            )

    def export(self) -> dict[str, Any]:
        """The part `run`, as far as it is the rule's. It puts the stores on disk. Hold the lock."""
        parts = {name: component.export() for name, component in self._components.items()}
        return (
            self._stored
            | parts
            | {
                "settings": self.settings.remembered(),
                "waiting": self.counts.stages(),
                "stores": self.stores.save(),
            }
        )

    def adopt_waiting_rows(self, rows: Any) -> None:
        """Move in what format 1 kept for each id."""
        assert self.join
        for id_, row in rows:
            said = row.prediction, row.probabilities or {}, row.memo or b""
            record = None if row.x is None else (row.w, row.t, row.x, *said)
            self.join.adopt(
                id_, _rule.STAGES.index(row.stage), row.since, row.y, row.source, record
            )

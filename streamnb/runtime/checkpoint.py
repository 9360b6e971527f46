"""The checkpoint: when one is due, and the order of its steps."""

from functools import partial
from typing import Any

from ..engine.timeline import Timeline
from ..state.file import State
from .counters import Counters
from .pipeline import Pipeline
from .publisher import Publisher
from .sinks import Sinks

CHECKPOINT_SECONDS = 1.0
# A large state is stored less often, to stay within these shares of the time.
_SHARE = 0.1
_SHARE_WHILE_BEHIND = 0.03  # then a crash costs only a few more seconds of catching up


class Checkpoints:
    """`state` is None for a scorer, which only delivers and reports."""

    def __init__(
        self,
        pipeline: Pipeline,
        sinks: Sinks,
        state: State | None,
        publisher: Publisher | None,
        stored: dict[str, Any],
    ) -> None:
        self._pipeline, self._sinks, self._state, self._publisher = (
            pipeline,
            sinks,
            state,
            publisher,
        )
        # Those of sources that this run lacks are kept for a later one that has them.
        self.positions: dict[str, Any] = stored.get("positions", {})
        self.timeline: dict[str, Any] = stored.get("timeline", {})
        self._writer = stored.get("writer")  # a run without --publish keeps it for one with it
        self._writer = self._writer and self._writer | {"edited": True}
        self._model: tuple[Any, dict[str, Any] | None] = None, None  # a mark of it, and its state
        self.counters = Counters(pipeline, stored.get("counters"))
        self._due = 0.0
        self.taken_at = pipeline.wall.time()

    @property
    def is_due(self) -> bool:
        pipeline, state = self._pipeline, self._state
        if pipeline.settings.keep and state and state.wants_copy(pipeline.totals["learned"]):
            return True
        return pipeline.wall.monotonic() >= self._due

    def take(
        self, timeline: Timeline | None = None, final: bool = False, awaited: bool = False
    ) -> None:
        """The order here is the guarantee: deliver, then commit, then tell others.

        One that a request has `awaited` must survive the loss of the disk, where any can.
        """
        pipeline, wall = self._pipeline, self._pipeline.wall
        began = wall.monotonic()
        positions = timeline.positions() if timeline else {}
        positions |= self._sinks.flush()
        delivered = wall.monotonic()
        if self._state:
            self.timeline = timeline.export() if timeline else self.timeline
            self._commit(self._state, positions, final)
        if timeline:
            timeline.committed()
        self._announce(final or (awaited and self.is_replicated))
        self.taken_at = wall.time()
        share = _SHARE_WHILE_BEHIND if pipeline.clock.behind else _SHARE
        pause = (wall.monotonic() - delivered) / share
        self._due = max(began + CHECKPOINT_SECONDS, delivered + min(pause, 30))
        pipeline.notices.review(pipeline.own_counts, pipeline.waiting, pipeline.learning, final)
        pipeline.notices.review_fields(pipeline.learning, final)

    def scrub(self, timeline: Timeline | None) -> bool:
        """Take one, and leave no old byte in the state. False if a reader has prevented that."""
        assert self._state
        with self._state.without_copies():
            for _ in range(2 if self._publisher else 1):  # rows leave a topic one snapshot late
                self.take(timeline, final=True)
        with self._pipeline.lock:
            return self._state.scrub()

    @property
    def is_replicated(self) -> bool:
        return bool(self._publisher and self._publisher.is_whole)

    @property
    def has_published(self) -> bool:
        return bool(self._writer)

    def _commit(self, state: State, positions: dict[str, Any], final: bool) -> None:
        pipeline, publisher = self._pipeline, self._publisher
        moved = any(self.positions.get(name) != new for name, new in positions.items())
        self.positions |= positions
        if not (moved or pipeline.changed or final):
            return
        with pipeline.lock:
            letters, pipeline.letters, pipeline.changed = pipeline.letters, [], False
            if pipeline.settings.state or publisher:
                model, run = self._model_if_changed(final), pipeline.export()
                run["counters"] = self.counters.export()
                pipeline.changed = bool(run.get("examples"))  # the next must say that they are sent
            else:
                pipeline.stores.tidy()
        if letters:  # they came about on another thread, after the flush
            self._sinks.reject(letters, pipeline)
            self.positions |= self._sinks.flush()
        if not (pipeline.settings.state or publisher):
            return
        writer = publisher.writer if publisher else self._writer
        run |= {"positions": self.positions.copy(), "timeline": self.timeline, "writer": writer}
        store = partial(state.commit, {"model": model, "run": run})
        if publisher:
            trained = pipeline.model.events or pipeline.totals["learned"]
            trained = bool(trained or pipeline.settings.key_fields)
            publisher.commit({"model": self._model[1], "run": run}, pipeline.stores, trained, store)
        else:
            store()
        self.counters.committed(run["counters"])

    def _model_if_changed(self, final: bool) -> dict[str, Any] | None:
        pipeline = self._pipeline
        mark = pipeline.models.lessons, len(pipeline.model.declared())
        if mark == self._model[0] and not final:
            return None
        model = pipeline.model.export()
        self._model = mark, model if self._publisher else None
        return model

    def _announce(self, final: bool) -> None:
        if self._publisher:
            self._publisher.publish(final)

"""An engine from its opening to its close: its state, pipeline and sinks, and the runs between."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from .._worker import Worker
from ..config.settings import FLAGS, Settings
from ..engine._predictions import Predictions
from ..engine.protocols import Opening, Source
from ..engine.timeline import Feed, Timeline
from ..engine.wall import Wall
from ..errors import EventError, RunError, SettingError
from ..monitor._observers import Observer
from ..records._events import Events
from ..state import migrations, storage, waiting_migration
from ..state.file import State
from ..state.stores import Stores
from . import adapters, challengers, erasure, paths, registry, resume, run_settings, sources
from .checkpoint import Checkpoints
from .follower import Follower, for_scoring
from .inbox import LearnRequest
from .pipeline import Pipeline, Taken
from .publishing import open_publisher
from .runner import Runner, release
from .sinks import Sinks
from .writer import spare_cores

logger = logging.getLogger("streamnb")


def _as_json(events: Events, row: int) -> tuple[None, bytes]:
    return None, msgspec.json.encode(events[row], enc_hook=str)


class Session:
    """A learner. A first start is a resume from nothing.

    No file is changed until it is first used, and by then every check has passed.
    """

    learning = True

    def __init__(
        self,
        given: dict[str, Any],
        stopping: threading.Event,
        wall: Wall,
        observers: Sequence[Observer] = (),
        watching: bool = True,
    ) -> None:
        self.stopping, self._wall = stopping, wall
        self._rigging = stopping, wall, observers, watching
        self._new_pipeline = partial(Pipeline, wall=wall, observers=observers, watching=watching)
        self._outages: set[str] = set()
        self._sinks = Sinks()
        self._pipeline: Pipeline | None = None
        self._checkpoints: Checkpoints | None = None
        self._busy = threading.RLock()  # held by a run, and by each call that writes
        self._fault: str | None = None  # why nothing more may be done or stored
        self._running = self._unsaved = False
        self._runner: Runner | None = None  # of the run that is going on
        self._pointed = False  # the sinks are those of the session's own settings
        self._models: list[str] = []  # state files that are read
        self._run: dict[str, Any] = {}
        with ExitStack() as cleanup:
            self._load(given, cleanup)
            cleanup.callback(self._sinks.close)
            self._cleanup = cleanup.pop_all()

    def _load(self, given: dict[str, Any], cleanup: ExitStack) -> None:
        paths.refuse_clashes(Settings(**given), ())
        state = self._state = self._open_state(given)
        cleanup.callback(state.close)
        parts, self._place = state.parts, state.name
        opening = self._opening(Settings(**given), "publish")
        self._publisher = open_publisher(opening, self._wall, cleanup)
        if self._publisher:
            self._place = self._place if parts else given["publish"]
            parts = self._publisher.starting_point(parts)
        given = challengers.without_superseded(given, parts)
        settings = run_settings.settings_for(given, parts, self._place)
        self._model = resume.model_for(given, settings, parts, self._place)
        self.settings = run_settings.with_known_labels(settings, self._model)
        resume.check_learning(self._model, self.settings)
        if self._publisher and settings.key_fields:
            self._publisher.check_rows()
        self._model.read_as_text(settings.missing)
        run = migrations.current(parts.get("run", {}))
        self._run = challengers.added(given, self.settings, self._model, run)

    def _open_state(self, given: dict[str, Any]) -> State:
        return State(given.get("state"), given.get("keep", 0), self._wall.time)

    @property
    def model(self) -> Any:
        return self._pipeline.model if self._pipeline else self._model

    @property
    def pipeline(self) -> Pipeline:
        if self._pipeline is None:
            with self._writing():
                self._pipeline = self._pipeline or self._begin()
        return self._pipeline

    def _begin(self) -> Pipeline:
        state, publisher, run = self._state, self._publisher, self._run
        database = state.open(self._model.export, provisional=bool(publisher))
        stores = Stores(database, run.get("stores"))
        if publisher:
            publisher.restore(stores)
        run = waiting_migration.migrate(run, stores, database)
        pipeline = self._new_pipeline(True, stored=run)
        pipeline.assemble(self._model, self.settings, run, stores)
        self._checkpoints = Checkpoints(pipeline, self._sinks, state, publisher, run)
        return pipeline

    def _refuse_if_spent(self) -> None:
        if self._fault:
            raise RunError(f"this engine {self._fault}: open a new one, which resumes")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """After an error in here, what is in memory may be ahead of the sinks."""
        with self._busy:
            self._refuse_if_spent()
            try:
                with storage.explained(self._place):
                    yield
            except BaseException:
                self._fault = "has failed"
                raise

    def _opening(self, settings: Settings, role: str, **more: Any) -> Opening:
        return Opening(settings, role, outages=self._outages, stopping=self.stopping, **more)

    def _wiring(self, settings: Settings, taken: list[str]) -> Opening:
        positions = self._checkpoints.positions if self._checkpoints else self._run.get("positions")
        return self._opening(
            settings,
            "records" if self.learning else "score",
            positions=positions or {},
            features=self.model.kinds(),
            classes=self.model.classes,
            taken=taken,
            reading=sources.addresses(settings),
        )

    def take(self, events: Events, whole: bool, purpose: str = "") -> tuple[Predictions, list[int]]:
        """Apply the rule. Without a dead-letter sink, a bad record raises EventError."""
        if self._running:
            raise RunError("this engine is in a run: only `predict` and `stop` may be called")
        with self._busy:  # as `_writing` does, in a tenth of its time
            self._refuse_if_spent()
            try:
                made, rows, fault = self._take(events, whole, purpose)
            except BaseException:
                self._fault = "has failed"
                with storage.explained(self._place):
                    raise
        if fault:
            raise EventError(f"row {fault[0]}: {fault[1]}") if whole else fault[1]
        return made, rows

    def _take(self, events: Events, whole: bool, purpose: str) -> Taken:
        sinks, pipeline = self._sinks, self._pipeline
        if not (self._pointed and pipeline):
            sinks.point(self.settings, self._wiring(self.settings, []))
            self._pointed, pipeline = True, self.pipeline
            pipeline.examples.observer.wanted = "examples" in sinks.current
        self._unsaved, purpose = True, purpose or ("learn" if self.learning else "score")
        original = partial(_as_json, events) if "dead-letter" in sinks.current else None
        taken = pipeline.take(events, "process", purpose, original=original, whole=whole)
        sinks.send(taken[0], pipeline)
        pipeline.notices.after_batch()
        if self._checkpoints and self._checkpoints.is_due:
            self._checkpoints.take()
        return taken

    def erase(self, field: str, value: Any) -> dict[str, Any]:
        if not self.learning:
            raise SettingError("this engine is read-only: erase at the learner")
        if self._running:
            raise RunError("this engine is in a run: stop it first, or post to its /erase")
        text = erasure.subject(self.settings, field, value)
        with self._writing():
            pipeline = self.pipeline
            assert self._checkpoints
            return erasure.erase(self._checkpoints, pipeline, None, field, text)

    def change(self, errand: Callable[[Pipeline], dict[str, Any]]) -> dict[str, Any]:
        """Carry it out on the learner's thread, and commit. Its SettingError changes nothing."""
        if not self.learning:
            raise SettingError("this engine is read-only: change the models at the learner")
        pipeline = self.pipeline

        def attempt() -> dict[str, Any]:
            try:
                return errand(pipeline)
            except SettingError as error:
                return {"error": error}

        if runner := self._runner:
            runner.inbox.put(request := LearnRequest(Events([]), errand=attempt), 0)
            receipt: dict[str, Any] = request.done.result()
        else:
            with self._writing():
                assert self._checkpoints
                receipt = attempt()
                self._checkpoints.take(final=True)
        if "error" in receipt:
            raise receipt["error"]
        return receipt

    def ask(self, events: Events, features: bool = False) -> Predictions:
        """Score, and change nothing. Any thread may, even during a run."""
        self._refuse_if_spent()
        try:
            made, _, fault = self.pipeline.take(events, "predict", "ask", features=features)
        except Exception:
            with storage.explained(self._place):
                raise
        if fault:
            raise fault[1]
        return made

    def run(
        self,
        wiring: dict[str, Any],
        around: Callable[[Runner], AbstractContextManager[Any]] = nullcontext,
        opened: Sequence[Source] = (),
        opener: sources.Opener | None = None,
    ) -> Runner:
        """`wiring` are this run's own settings. `around` is entered for as long as it goes on."""
        for name in wiring:
            if FLAGS[name].scope != "wiring":
                raise SettingError(f"{name} holds for every run: give it when the engine is made")
        settings = replace(self.settings, **wiring)
        self._check(settings, bool(opened))
        paths.refuse_repeats(sources.addresses(settings))
        with self._busy, ExitStack() as stack:
            taken: list[str] = []
            opening = self._wiring(settings, taken)
            # Sources first, so that a bad one leaves the output files as they were.
            feeds = sources.open_all(opening, taken, opened, opener, self._events, stack)
            self._pointed = False
            self._sinks.point(settings, opening)
            stack.enter_context(self._sinks.threaded(settings))
            if self.learning and self.model.events and not self._pipeline:
                events = f"{self.model.events:,}"
                logger.info("resuming from %s, with %s events learned", self._place, events)
            with self._writing():
                return self._loop(settings, feeds, around)

    def _events(self, records: Any) -> Events:
        return self.pipeline.intake.events(records)

    def _check(self, settings: Settings, has_sources: bool) -> None:
        if not (has_sources or sources.addresses(settings) or settings.listen):
            raise SettingError(
                "nothing to learn from: give a SOURCE, or --listen to take /learn requests"
            )
        resume.check_learning(self.model, settings)
        paths.refuse_clashes(settings, self._models)

    def _loop(
        self,
        settings: Settings,
        feeds: list[Feed],
        around: Callable[[Runner], AbstractContextManager[Any]],
    ) -> Runner:
        pipeline, checkpoints = self.pipeline, self._checkpoints
        assert checkpoints
        pipeline.examples.observer.wanted = "examples" in self._sinks.current
        worker = Worker() if spare_cores(settings) else None
        timeline = Timeline(pipeline, feeds, self._outages, checkpoints.timeline, worker)
        runner = Runner(
            settings, pipeline, timeline, self._sinks, checkpoints, self._outages, self.stopping
        )
        runner.has_sources, self._running, self._runner = bool(feeds), True, runner
        try:
            with around(runner):
                runner.run(bool(settings.listen), self._still_well)
            self._sinks.finish()
            self._unsaved = False
        finally:
            if worker:
                worker.close()
            self._runner = None
            self._running = pipeline.clock.behind = pipeline.clock.cut_off = False
        return runner

    def _still_well(self) -> None:
        """Raise what has gone wrong on another thread."""

    def close(self) -> None:
        if self._running:  # on another thread
            self.stopping.set()
        with self._busy, self._cleanup:
            try:
                if self._pipeline and self._checkpoints and not self._fault and self._unsaved:
                    with self._writing():
                        if self.learning and not self.settings.state:
                            release(self._pipeline, self._sinks)
                        self._checkpoints.take(final=True)
            finally:
                self._fault = "is closed"


class ScoringSession(Session):
    """Scores with what `state` holds: a saved model, a learner's state, or a model topic."""

    learning = False

    def _load(self, given: dict[str, Any], cleanup: ExitStack) -> None:
        self._place = given["state"]
        self._models = [self._place, *given.get("also_read", ())]
        given = for_scoring(given)
        paths.refuse_clashes(Settings(**given), self._models)
        opening = self._opening(Settings(**given), "score")
        snapshots = registry.open_snapshots(self._place, opening)
        cleanup.callback(snapshots.close)
        pipeline = self._pipeline = self._new_pipeline(False, stored={})
        self._follower = Follower(
            adapters.snapshots(snapshots, self._place), self._place, given, pipeline
        )
        cleanup.callback(self._follower.close)
        self._follower.first(self.stopping)
        self.settings = pipeline.settings
        self._checkpoints = Checkpoints(pipeline, self._sinks, None, None, {})

    def _check(self, settings: Settings, has_sources: bool) -> None:
        if not (settings.sources or settings.listen):
            raise SettingError(
                "nothing to score: give a SOURCE, or --listen to take /predict requests"
            )
        if settings.labels:
            raise SettingError("--labels is for a learner: this engine is read-only")
        if settings.sources and not settings.output:
            logger.warning("predictions go nowhere without --output; use --output - to print them")
        paths.refuse_clashes(settings, self._models)
        # Files are scored by one model throughout.
        if settings.listen or any(
            registry.scheme(s) != "file" or s == "-" for s in settings.sources
        ):
            self._follower.follow()

    def _still_well(self) -> None:
        self._follower.check()

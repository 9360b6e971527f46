"""`streamnb.Engine`: all that the commands do, from Python."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Self

from .config.options import gather
from .engine.protocols import Opening, Source
from .engine.wall import Wall
from .errors import SettingError
from .model.slots.river import RiverHandle
from .monitor._observers import Observer
from .records._events import Events
from .runtime import challengers
from .runtime.runner import Runner
from .runtime.session import ScoringSession, Session
from .runtime.sources import side_opening
from .runtime.standby import StandbySession


@dataclass
class Hooks:
    """What the command line and the tests put around an engine. It is not public."""

    given: dict[str, Any] = field(default_factory=dict)  # settings that are parsed already
    stopping: threading.Event = field(default_factory=threading.Event)
    wall: Wall = field(default_factory=Wall)
    observers: Sequence[Observer] = ()
    sources: Sequence[Source] = ()
    open_source: Callable[[str, Opening], Source] | None = None  # in place of the registry's
    around: Callable[[Runner], AbstractContextManager[Any]] = nullcontext  # spans each run
    watching: bool = True  # whether the input is watched for alerts


class Engine:
    """Scores each record, and learns from it once its label may be used.

    The keywords are the flags of `streamnb run`, with underscores. `model` also takes a
    `NaiveBayes`, a `Blend` or, in a run that stores nothing, any River classifier, and `transform`
    a function. With `read_only`, it scores with what
    `state` holds, as `streamnb predict` does. A wrong setting raises `ValueError`.

    Examples
    --------
    >>> from streamnb import Engine
    >>> with Engine(time="t", label_delay="1h") as engine:
    ...     _ = engine.process({"t": "2024-03-01T09:00", "sky": "clear", "label": "play"})
    ...     early = engine.process({"t": "2024-03-01T09:30", "sky": "clear"})
    ...     later = engine.process({"t": "2024-03-01T10:30", "sky": "clear"})
    >>> early["prediction"], later["prediction"]
    (None, 'play')

    """

    __module__ = "streamnb"

    def __init__(self, *, read_only: bool = False, **settings: Any) -> None:
        self._hooks: Hooks = settings.pop("_hooks", None) or Hooks()
        hooks, given = self._hooks, self._hooks.given | gather(settings)
        if read_only and not given.get("state"):
            raise SettingError("read_only needs state: a model or state file, or a model topic")
        with ExitStack() as cleanup:
            # The server comes first, so that its probes answer while a large state loads.
            self._service = cleanup.enter_context(self._serving(given))
            learner = StandbySession if given.get("standby") else Session
            opening = ScoringSession if read_only else learner
            observers = [*hooks.observers, *([self._service.examples] if self._service else [])]
            self._session = opening(given, hooks.stopping, hooks.wall, observers, hooks.watching)
            cleanup.callback(self._session.close)
            self._cleanup = cleanup.pop_all()
        self._reading_side_inputs = threading.Lock()
        sides = () if opening is StandbySession else self._session.settings.side_inputs
        self._has_unread_sources = any(at for _, _, at in sides)

    @contextmanager
    def _serving(self, given: Mapping[str, Any]) -> Iterator[Any]:
        if not given.get("listen"):
            yield None
            return
        from .connectors.payloads import decoder_for
        from .serve.predictor import Predictor
        from .serve.service import Service

        service = Service(decoder_for)
        predictor = Predictor(given["listen"], service, given.get("no_auth"), self._hooks.stopping)
        try:
            yield service
        finally:
            predictor.close()

    @property
    def model(self) -> Any:
        """The live model."""
        handle = self._session.model
        return handle.classifier if isinstance(handle, RiverHandle) else handle.model

    def process(self, record: Mapping[str, Any]) -> dict[str, Any] | None:
        """Apply the event rule. Gives the prediction, or None for a bare label.

        A bad record raises `EventError` and changes nothing. With `dead_letter` it goes there.
        """
        made, _ = self._session.take(self._events([record]), whole=False)
        return made.dicts()[0] if len(made) else None

    def process_many(self, records: Any) -> Any:
        """`process` for each record of a list or row of a frame: all, or none if one is bad.

        Gives a list, or a frame of the same library, with a place for each.
        """
        from .runtime import frames

        if isinstance(records, Mapping | str | bytes):
            raise TypeError("expected a list of records or a frame: `process` takes one record")
        self._read_side_inputs()
        table = frames.table_in(records)
        events = (
            self._events(records) if table is None else frames.events(table, self._session.pipeline)
        )
        made, rows = self._session.take(events, whole=True)
        results: list[Any] = [None] * len(events)
        for row, prediction in zip(rows, made.dicts(), strict=True):
            results[row] = prediction
        return results if table is None else frames.frame_like(table, results)

    def predict(self, record: Mapping[str, Any], features: bool = False) -> dict[str, Any] | None:
        """Score a record and change nothing. Gives None only if the transform drops it.

        With `features`, the prediction has those that it used.
        """
        made = self._session.ask(self._events([record]), features)
        return made.dicts()[0] if len(made) else None

    def update_table(self, field: str, rows: Any) -> None:
        """Give a `table` a row, a list or a frame. A bad row raises, but stops no other."""
        self._feed("table", field, rows)

    def add_activity(self, name: str, events: Any) -> None:
        """The same for the events of an `activity`."""
        self._feed("activity", name, events)

    def _feed(self, flag: str, name: str, rows: Any) -> None:
        from .runtime import frames

        session = self._session
        if not session.learning:
            raise SettingError(f"this engine is read-only: feed its --{flag} at the learner")
        if name not in dict(getattr(session.settings, flag)):
            raise SettingError(f"{name!r} is not one of this engine's --{flag}: name it there")
        self._read_side_inputs()
        opening = side_opening(
            Opening(session.settings, features=session.model.kinds()), flag, name
        )
        session.take(frames.side_events(rows, opening), whole=True, purpose=f"{flag}:{name}")

    def _read_side_inputs(self) -> None:
        """If no run has read their sources, the first call does."""
        if not self._has_unread_sources:
            return
        with self._reading_side_inputs:
            if self._has_unread_sources:
                self._session.run({"sources": (), "labels": (), "listen": None, "until_end": True})
                self._has_unread_sources = False

    def erase(self, field: str, value: Any) -> dict[str, Any]:
        """Remove a key, an entity or an id, and rebuild the state file without its bytes.

        Gives counts of what was `removed`, and under `remains` what may still hold it.
        """
        return self._session.erase(field, value)

    def promote(self, name: str) -> dict[str, Any]:
        """Make a challenger the champion, even during a run. The old one goes on as `previous`."""
        return self._session.change(lambda pipeline: challengers.promote(pipeline, name))

    def retire(self, name: str) -> dict[str, Any]:
        """Remove a challenger, even during a run."""
        return self._session.change(lambda pipeline: challengers.retire(pipeline, name))

    def _events(self, records: Iterable[Any]) -> Events:
        self._read_side_inputs()
        intake = self._session.pipeline.intake
        return intake.events(map(intake.flat, records))

    def run(self, *sources: Any, **settings: Any) -> dict[str, Any]:
        """Read the sources until they end, or until `stop` or Ctrl-C, and then checkpoint.

        The keywords are those about sources, sinks and serving, and hold for this run.
        Gives its `counts`, what is still `waiting`, and the `metrics` so far.
        """
        wiring, hooks = gather({"sources": sources} | settings), self._hooks
        self._has_unread_sources = False
        with ExitStack() as stack:
            stack.callback(hooks.stopping.clear)
            stack.enter_context(_deferring_interrupts(hooks.stopping))
            served = {"no_auth": self._session.settings.no_auth} | wiring
            service = stack.enter_context(self._serving(served)) or self._service

            def around(runner: Runner) -> AbstractContextManager[Any]:
                if service:
                    service.runner = runner
                return hooks.around(runner)

            return self._session.run(wiring, around, hooks.sources, hooks.open_source).summary()

    def stop(self) -> None:
        """End the run that is going on, from another thread."""
        self._hooks.stopping.set()

    def close(self) -> None:
        """Checkpoint, and let go of the state. Without a state, held labels are learned now."""
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


@contextmanager
def _deferring_interrupts(stopping: threading.Event) -> Iterator[None]:
    """Ctrl-C ends a run at a checkpoint, and is raised after that."""
    usual, caught = signal.default_int_handler, []
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not usual:
        yield
        return

    def stop(number: int, frame: object) -> None:
        caught.append(signal.signal(number, usual))
        stopping.set()

    signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if caught:
        raise KeyboardInterrupt

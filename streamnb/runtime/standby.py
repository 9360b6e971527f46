"""--standby: a learner that follows until it is elected, and leads until it is deposed."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NoReturn

from ..config.settings import Settings
from ..engine.leadership import Election, Fenced, Fencing, Outage
from ..engine.protocols import Source
from ..engine.timeline import Timeline
from ..errors import RunError
from ..state import migrations
from ..state.file import State
from . import adapters, challengers, paths, registry, resume, run_settings, sources, succession
from .checkpoint import Checkpoints
from .follower import LOOK_SECONDS, Follower, Stopped, for_scoring
from .pipeline import Pipeline
from .publishing import unfenced
from .replica import Replica
from .role import Role, own_name
from .runner import Runner
from .session import Session

logger = logging.getLogger("streamnb")

_GRACE_SECONDS = 1.0  # for the requests that began under the last role
_SHORT_TERM_SECONDS = 60.0
_SHORT_TERMS = 3  # so many in a row, failing while still elected, end the run

Around = Callable[[Runner], AbstractContextManager[Any]]


class Term(Session):
    """A time as the leader: an ordinary learner, on the state that was kept warm."""

    def __init__(self, state: State, check: Callable[[], None], *arguments: Any) -> None:
        self._warm, self._check_term = state, check
        super().__init__(*arguments)

    def _open_state(self, given: dict[str, Any]) -> State:
        return self._warm

    def _still_well(self) -> None:
        self._check_term()


class StandbySession(Session):
    """What served the last role is closed only once the next one serves, so /predict goes on."""

    learning = False

    def _load(self, given: dict[str, Any], cleanup: ExitStack) -> None:
        self._given, self.settings = given, Settings(**given)
        if not self.settings.publish:
            raise unfenced(self.settings)
        paths.refuse_clashes(self.settings, ())
        self._place, self._role = self.settings.publish, Role(own_name(self.settings.listen))
        place = registry.open_snapshots(self._place, self._opening(self.settings, "score"))
        cleanup.callback(place.close)
        if not isinstance(place, Fencing):
            raise unfenced(self.settings)
        self._stand = place.election
        self._replica = Replica(adapters.snapshots(place, self._place), self._place)
        cleanup.callback(self._replica.close)
        self._replica.state = self._open_state(given)
        self._retired = cleanup.enter_context(ExitStack())
        self._election: Election | None = None
        self._term: Term | None = None
        self._follower_run: Runner | None = None

    @property
    def model(self) -> Any:
        return self.pipeline.model

    @property
    def pipeline(self) -> Pipeline:
        return self._pipeline or self._refuse()

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise RunError("a standby engine learns only in `run`: post to its /learn or /erase")

    take = erase = _refuse

    def change(self, errand: Callable[[Pipeline], dict[str, Any]]) -> dict[str, Any]:
        if not (self._term and self._role.leads):
            raise RunError("this engine does not lead: change the models at the one that does")
        return self._term.change(errand)

    def run(
        self,
        wiring: dict[str, Any],
        around: Around = nullcontext,
        opened: Sequence[Source] = (),
        opener: sources.Opener | None = None,
    ) -> Runner:
        settings, failures = replace(self.settings, **wiring), 0
        with self._busy, ExitStack() as candidacy:
            while self._follow(settings, around, candidacy):
                began = time.monotonic()
                try:
                    return self._lead(wiring, around, opened, opener)
                except (Fenced, Outage) as error:
                    is_ours = isinstance(error, Fenced) and self._is_elected()
                    is_short = time.monotonic() - began < _SHORT_TERM_SECONDS
                    failures = failures + 1 if is_ours and is_short else 0
                    if self.stopping.is_set() or failures == _SHORT_TERMS:
                        raise
                    logger.warning("stepping down: %s", error)
                    if is_ours:
                        # One that was paused has yet to hear that it lost its place. Going by
                        # that old election, it would fence the learner that took over.
                        candidacy.close()
        if not self._follower_run:
            raise Stopped
        return self._follower_run

    def _is_elected(self) -> bool:
        return bool(self._election and self._election.is_won())

    def _follow(self, settings: Settings, around: Around, candidacy: ExitStack) -> bool:
        """Until it is elected, or stopped, which gives False."""
        replica, pipeline = self._replica, self._new_pipeline(False, stored={})
        follower = Follower(replica, self._place, for_scoring(self._given), pipeline)
        runner, is_late, has_warned = None, False, False
        with ExitStack() as serving:
            serving.callback(self._retired.callback, follower.close)
            while not (is_late or self.stopping.is_set()):
                is_late = self._is_elected()  # so the last look comes after the election
                if follower.look():
                    self._note_leader()
                    if not runner:
                        runner = self._follower_run = self._following(pipeline)
                        serving.enter_context(around(runner))
                        self._reopen()
                if runner and runner.checkpoints.is_due:
                    runner.checkpoints.take()
                if not self._election and (settings.accept_reset or not self._would_lose()):
                    self._election = candidacy.enter_context(closing(self._stand()))
                    candidacy.callback(setattr, self, "_election", None)
                if not (self._election or has_warned):
                    has_warned = True
                    logger.warning(
                        "%s lacks the records that wait for a label: following, until the learner "
                        "that has them publishes them. To lead without them, add --accept-reset",
                        self._place,
                    )
                self.stopping.wait(0 if is_late else LOOK_SECONDS)
            self._reopen()
        return not self.stopping.is_set()

    def _following(self, pipeline: Pipeline) -> Runner:
        """A follower's, which is only for others to read. Its settings must do for a leader too."""
        parts = self._replica.snapshot or {}
        given = challengers.without_superseded(self._given, parts)
        settings = run_settings.settings_for(given, parts, self._place)
        if isinstance(given.get("model"), str | None):  # an object would be changed
            resume.model_for(given, settings, parts, self._place)
        checkpoints = Checkpoints(pipeline, self._sinks, None, None, {})
        timeline = Timeline(pipeline, [], (), {})
        runner = Runner(
            pipeline.settings, pipeline, timeline, self._sinks, checkpoints, (), self.stopping
        )
        runner.role, runner.has_sources, self._pipeline = self._role, False, pipeline
        self._role.has_followed = True
        return runner

    def _note_leader(self) -> None:
        assert self._replica.snapshot
        name = self._replica.snapshot["run"].get("snapshot", {}).get("leader")
        if name not in (self._role.leader, self._role.name, None):
            logger.info("following %s", name)
        self._role.leader = None if name == self._role.name else name

    def _would_lose(self) -> bool:
        """Whether the waiting records are only in the state file of another learner."""
        snapshot, state = self._replica.snapshot, self._replica.state
        if not snapshot or succession.is_whole(snapshot) or (state and state.parts):
            return False
        sizes = migrations.current(snapshot["run"])["labels"]["sizes"]
        return any(count for stage, count in sizes.items() if stage != "learned")

    def _reopen(self) -> None:
        """After a term, take the state back from it, without what it had not committed."""
        if not self._replica.state:
            self.stopping.wait(_GRACE_SECONDS)
            self._retired.close()
            self._replica.state = self._open_state(self._given)

    def _lead(self, wiring: dict[str, Any], around: Around, *more: Any) -> Runner:
        role, retire_at = self._role, 0.0

        def check() -> None:
            if not self._is_elected():
                raise Fenced("this learner has lost its place in the group")
            if time.monotonic() > retire_at:
                followed.close()

        @contextmanager
        def leading(runner: Runner) -> Iterator[None]:
            nonlocal retire_at
            runner.role, self._pipeline = role, runner.pipeline
            role.leads, role.leader, self._replica.snapshot = True, role.name, None
            logger.info("leading, as %s", role.name)
            try:
                with around(runner):
                    retire_at = time.monotonic() + _GRACE_SECONDS
                    yield
            finally:
                role.leads, role.leader, self._term = False, None, None

        followed = self._retired.enter_context(self._retired.pop_all())
        term = Term(self._replica.hand_over(), check, self._given, *self._rigging)
        self._retired.callback(term.close)
        self._term, self._follower_run = term, None
        return term.run(wiring, leading, *more)

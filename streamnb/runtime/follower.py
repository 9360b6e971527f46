"""Keeps a scorer's model and history up with what a learner publishes."""

import logging
import threading
from collections.abc import Collection, Iterator
from typing import Any, Protocol

from ..config.settings import FLAGS
from ..state import storage, stores
from ..state.stores import Stores
from . import per_key, resume, run_settings
from .pipeline import Pipeline
from .succession import scoring_stores

logger = logging.getLogger("streamnb")

LOOK_SECONDS = 0.1
_ALSO_FOR_SCORERS = ("kafka", "time", "weight", "select", "ignore")


class Stopped(Exception):
    """The run was told to stop before any model came."""


class Published(Protocol):
    """The half of `RowSnapshots` that reads."""

    def latest(self) -> dict[str, Any] | None: ...

    def rows(self, keys: Collection[str]) -> Iterator[tuple[str, bytes]]: ...


def for_scoring(given: dict[str, Any]) -> dict[str, Any]:
    """Of settings that may be a learner's too."""
    return {
        name: value
        for name, value in given.items()
        if name in FLAGS and ("predict" in FLAGS[name].commands or name in _ALSO_FOR_SCORERS)
    }


class Follower:
    def __init__(
        self, snapshots: Published, address: str, given: dict[str, Any], pipeline: Pipeline
    ) -> None:
        self._snapshots, self._address, self._given, self._pipeline = (
            snapshots,
            address,
            given,
            pipeline,
        )
        self._stores = Stores(stores.temporary())
        self._pending: dict[str, Any] | None = None  # a snapshot whose rows have not all come
        self._failure: Exception | None = None
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="follower", daemon=True)

    def first(self, stopping: threading.Event) -> None:
        if not self.look():
            if not self._pending:
                logger.info("waiting for a model on %s", self._address)
            while not self.look():
                if stopping.wait(2 * LOOK_SECONDS):
                    raise Stopped

    def look(self) -> bool:
        """Adopt the latest snapshot, if there is a new one. Scoring waits only for the swap."""
        parts = self._snapshots.latest() or self._pending
        if not parts or parts.get("run", {}).get("snapshot", {}).get("untrained"):
            return False
        self._pending = parts
        settings = run_settings.settings_for(self._given, parts, self._address)
        per_key.check_scoring(settings, parts, self._address)
        model = resume.model_for({}, settings, {"model": parts["model"]}, self._address)
        settings = run_settings.with_known_labels(settings, model)
        saved, old = scoring_stores(parts), self._stores
        onward = not saved or old.leads_to(saved)
        new = old if onward else Stores(stores.temporary(), saved)
        with storage.explained(self._address):
            if saved:
                if not new.fetch(saved, old.saved if onward else None, self._snapshots.rows):
                    return False
                for name in saved["logs"]:
                    new.open(name)
            with self._pipeline.lock:
                if saved and onward:
                    new.follow(saved)
                self._pipeline.assemble(model, settings, parts.get("run", {}), new)
        self._stores, self._pending = new, None
        if new is not old:
            old.close()
        return True

    def follow(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def _follow(self) -> None:
        try:
            while not self._done.wait(LOOK_SECONDS):
                self.look()
        except Exception as error:
            self._failure = error

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def close(self) -> None:
        self._done.set()
        if self._thread.is_alive():
            self._thread.join()
        self._stores.close()

"""Keeps a scorer's model and history up with what a learner publishes."""

import logging
import threading
from typing import Any

from ..engine.protocols import RowSnapshots
from ..state import storage, stores
from ..state.stores import Stores
from . import per_key, resume
from .pipeline import Pipeline
from .publisher import published

logger = logging.getLogger("streamnb")

_LOOK_SECONDS = 0.1


class Stopped(Exception):
    """The run was told to stop before any model came."""


class Follower:
    def __init__(
        self, snapshots: RowSnapshots, address: str, given: dict[str, Any], pipeline: Pipeline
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
        if not self._look():
            if not self._pending:
                logger.info("waiting for a model on %s", self._address)
            while not self._look():
                if stopping.wait(2 * _LOOK_SECONDS):
                    raise Stopped

    def _look(self) -> bool:
        """Adopt the latest snapshot, if there is a new one. Scoring waits only for the swap."""
        parts = self._pending = self._snapshots.latest() or self._pending
        if not parts:
            return False
        settings = resume.settings_for(self._given, parts, self._address)
        per_key.check_scoring(settings, parts, self._address)
        model = resume.model_for({}, settings, {"model": parts["model"]}, self._address)
        settings = resume.with_known_labels(settings, model)
        saved, old = published(parts), self._stores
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
            while not self._done.wait(_LOOK_SECONDS):
                self._look()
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

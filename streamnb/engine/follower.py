"""A run that only scores, with whatever model was published last."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

from ..model.classifier import Classifier
from ..monitor.metrics import Metrics
from .protocols import Snapshots
from .rule import Rule
from .runner import Runner, Wiring
from .settings import Settings

logger = logging.getLogger("streamnb")

_LOOK_SECONDS = 0.1


class Follower(Runner):
    """`prepare` turns a snapshot's parts into the model and the settings to score with."""

    def __init__(
        self,
        snapshots: Snapshots,
        prepare: Callable[[dict[str, Any]], tuple[Classifier, Settings]],
        wiring: Wiring,
    ) -> None:
        super().__init__(wiring, Counter(), Metrics(None))
        self._snapshots, self._prepare = snapshots, prepare
        self._failure: Exception | None = None
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="follower", daemon=True)

    def adopt(self, parts: dict[str, Any]) -> None:
        """Swap the model in one assignment, so that scoring never waits for one to load."""
        model, settings = self._prepare(parts)
        stored = parts.get("run", {}).get("metrics")
        self.metrics = Metrics(settings.positive, stored)  # the learner's, for the dashboard
        self.rule = Rule(model, settings, self.counts, Metrics(None), None, self.reject)

    def follow(self) -> None:
        self._thread.start()

    def _follow(self) -> None:
        try:
            while not self._done.wait(_LOOK_SECONDS):
                if parts := self._snapshots.latest():
                    self.adopt(parts)
        except Exception as error:
            self._failure = error

    def _turn(self, serving: bool) -> bool:
        if self._failure:
            raise self._failure
        return super()._turn(serving)

    def close(self) -> None:
        self._done.set()
        if self._thread.is_alive():
            self._thread.join()

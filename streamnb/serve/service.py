"""What the routes know of the run. The server starts first, so the run may not exist yet."""

import threading
import time
from collections.abc import Callable
from typing import Any

from ..engine import per_key
from ..engine.core import Core
from ..engine.protocols import Opening
from ..engine.runner import Runner
from ..monitor.ids import with_ids_marked
from ..records.decoding import Decoder
from .refusal import Refusal

_DESCRIBED_FEATURES = 500
_DESCRIBED_DISTRIBUTIONS = 20_000  # features times classes
_DESCRIBING_SHARE = 0.02  # of the time, however many dashboards are open


class Service:
    runner: Runner | None = None

    def __init__(self, decoder_for: Callable[[Opening], Decoder]) -> None:
        self.answered = 0  # records that /predict and /explain have scored
        self.refused = 0  # /learn requests
        self._decoder_for = decoder_for
        self._decoder: tuple[object, Decoder] | None = None
        self._summary: dict[str, Any] = {}
        self._summary_due = 0.0
        self._summarising = threading.Lock()

    def running(self) -> Runner:
        if self.runner is None:
            raise Refusal(503, "the state is still loading, or no model has been published yet")
        return self.runner

    def decoder(self, core: Core) -> Decoder:
        """A scorer needs a new one for each snapshot."""
        if self._decoder is None or self._decoder[0] is not core.rule:
            role = "records" if core.learning else "score"
            opening = Opening(self.running().settings, role, features=core.model.declared())
            self._decoder = core.rule, self._decoder_for(opening)
        return self._decoder[1]

    def overview(self) -> dict[str, Any]:
        """The body of /model. It holds nothing about connections, and so no secret."""
        runner = self.running()
        core = runner.core
        with self._summarising:
            began, busy = time.monotonic(), time.thread_time()
            if began >= self._summary_due:
                classes = len(core.model.classes)
                most = min(_DESCRIBED_FEATURES, _DESCRIBED_DISTRIBUTIONS // max(1, classes))
                self._summary = with_ids_marked(core.model.summary(most))
                self._summary["features_omitted"] = max(0, self._summary["feature_count"] - most)
                cost = time.thread_time() - busy
                self._summary_due = began + (cost / _DESCRIBING_SHARE if cost > 0.02 else 0)
        metrics = core.metrics
        return {
            **self._summary,
            **core.watch.overview(),
            **_keys(core),
            "model_version": core.version
            if core.settings.isolate
            else self._summary["events_learned"],
            "read_only": not core.learning,
            "settings": core.settings.remembered(),
            "counts": dict(core.totals),
            "answered": self.answered,
            "refused": self.refused,
            "threshold": core.threshold.value,
            "waiting": core.counts.stages(),
            "lag": runner.timeline.lag(),
            "source_down": bool(runner.outages),
            "metrics": {"overall": metrics.overall(), "recent": metrics.recent()},
            "history": metrics.history.copy(),
            "rejections": list(core.rejections),
        }


def _keys(core: Core) -> dict[str, Any]:
    if core.keys is None:
        return {}
    with core.lock:
        return {"keys": per_key.listing(core.settings.remembered(), core.keys.rankings())}

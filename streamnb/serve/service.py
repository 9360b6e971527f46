"""What the routes know of the run. The server starts first, so the run may not exist yet."""

import threading
import time
from collections.abc import Callable
from typing import Any

from ..engine.protocols import Opening
from ..engine.rule import Rule
from ..engine.runner import Runner
from ..model.summary import summary
from ..records.decoding import Decoder
from .refusal import Refusal

_DESCRIBED_FEATURES = 500
_DESCRIBED_DISTRIBUTIONS = 20_000  # features times classes
_DESCRIBING_SHARE = 0.02  # of the time, however many dashboards are open


class Service:
    runner: Runner | None = None

    def __init__(self, decoder_for: Callable[[Opening], Decoder]) -> None:
        self.answered = 0  # records that /predict and /explain have scored
        self._decoder_for = decoder_for
        self._decoder: tuple[Rule, Decoder] | None = None
        self._summary: dict[str, Any] = {}
        self._summary_due = 0.0
        self._summarising = threading.Lock()

    def running(self) -> Runner:
        if self.runner is None:
            raise Refusal(503, "the state is still loading, or no model has been published yet")
        return self.runner

    def rule(self) -> Rule:
        rule = self.running().rule
        if rule is None:
            raise Refusal(503, "no model has been published yet")
        return rule

    def decoder(self, rule: Rule) -> Decoder:
        if self._decoder is None or self._decoder[0] is not rule:
            role = "records" if rule.join else "score"
            opening = Opening(rule.settings, role, features=rule.scorer.model._declared())
            self._decoder = rule, self._decoder_for(opening)
        return self._decoder[1]

    def overview(self) -> dict[str, Any]:
        """The body of /model. It holds nothing about connections, and so no secret."""
        runner, rule = self.running(), self.rule()
        with self._summarising:
            began, busy = time.monotonic(), time.thread_time()
            if began >= self._summary_due:
                model = rule.scorer.model
                classes = len(model._describe(set())["classes"])
                most = min(_DESCRIBED_FEATURES, _DESCRIBED_DISTRIBUTIONS // max(1, classes))
                self._summary = summary(model, most)
                self._summary["features_omitted"] = max(0, self._summary["feature_count"] - most)
                cost = time.thread_time() - busy
                self._summary_due = began + (cost / _DESCRIBING_SHARE if cost > 0.02 else 0)
        metrics = runner.metrics
        return self._summary | {
            "model_version": self._summary["events_learned"],
            "read_only": rule.join is None,
            "settings": rule.settings.remembered(),
            "counts": dict(runner.counts),
            "answered": self.answered,
            "waiting": dict(runner.waiting_sizes),
            "lag": runner.status.lag,
            "source_down": runner.status.down,
            "metrics": {"overall": metrics.overall(), "recent": metrics.recent()},
            "history": metrics.history.copy(),
            "rejections": list(runner.rejections),
        }

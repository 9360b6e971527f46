"""What the routes know of the run. The server starts first, so the run may not exist yet."""

import threading
import time
from collections.abc import Callable
from typing import Any

from ..engine.protocols import Opening
from ..monitor.ids import with_ids_marked
from ..monitor.metrics import WINDOW
from ..records.decoding import Decoder
from ..runtime import challengers, per_key, reviewing
from ..runtime.pipeline import Pipeline
from ..runtime.runner import Runner
from ._examples import Examples
from .refusal import NotLeading, Refusal, RefusalLog

_DESCRIBED_FEATURES = 500
_DESCRIBED_DISTRIBUTIONS = 20_000  # features times classes
_DESCRIBING_SHARE = 0.02  # of the time, however many dashboards are open


class Service:
    runner: Runner | None = None

    def __init__(self, decoder_for: Callable[[Opening], Decoder]) -> None:
        self.answered = 0  # records that /predict and /explain have scored
        self.refusals, self.examples = RefusalLog(), Examples()
        self._decoder_for = decoder_for
        self._decoder: tuple[object, Decoder] | None = None
        self._summary: dict[str, Any] = {}
        self._summary_due = 0.0
        self._summarised: object = None  # the model, which a promotion replaces
        self._summarising = threading.Lock()

    def running(self) -> Runner:
        if self.runner is None:
            raise Refusal(503, "the state is still loading, or no model has been published yet")
        return self.runner

    def loaded(self) -> Runner:
        """For records, which would be scored wrongly without the tables."""
        runner = self.running()
        if runner.pipeline.loading and not (runner.role and runner.role.has_followed):
            raise Refusal(503, "the tables are still loading")
        return runner

    def forget(self) -> None:
        """Drop all that may quote a record."""
        self.examples.clear()
        self.refusals.reasons.clear()
        self._summary_due = 0.0

    def decoder(self, pipeline: Pipeline) -> Decoder:
        """A scorer needs a new one for each snapshot."""
        if self._decoder is None or self._decoder[0] is not pipeline.rule:
            role = "records" if pipeline.learning else "score"
            opening = Opening(self.running().settings, role, features=pipeline.model.declared())
            self._decoder = pipeline.rule, self._decoder_for(opening)
        return self._decoder[1]

    def overview(self) -> dict[str, Any]:
        """The body of /model. It holds nothing about connections, and so no secret."""
        runner = self.running()
        pipeline = runner.pipeline
        with self._summarising:
            began, busy = time.monotonic(), time.thread_time()
            if began >= self._summary_due or (
                pipeline.learning and pipeline.model is not self._summarised
            ):
                self._summarised = pipeline.model
                classes = len(pipeline.model.classes)
                most = min(_DESCRIBED_FEATURES, _DESCRIBED_DISTRIBUTIONS // max(1, classes))
                self._summary = with_ids_marked(pipeline.model.summary(most))
                self._summary["features_omitted"] = max(0, self._summary["feature_count"] - most)
                cost = time.thread_time() - busy
                self._summary_due = began + (cost / _DESCRIBING_SHARE if cost > 0.02 else 0)
        metrics = pipeline.metrics
        return {
            **self._summary,
            **pipeline.watch.overview(),
            **_keys(pipeline),
            **decisions_in(pipeline),
            "model_version": pipeline.version
            if pipeline.settings.isolate
            else self._summary["events_learned"],
            "read_only": not pipeline.learning,
            "standby": runner.role and runner.role.report(),
            "settings": pipeline.settings.remembered(),
            "counts": dict(pipeline.totals),
            "answered": self.answered,
            "refused": sum(self.refusals.by_status.copy().values()),
            "latest_learns": self.refusals.latest(),
            "examples": self.examples.classes(),
            "label_report": pipeline.label_report,
            "threshold": pipeline.decision.threshold,
            "waiting": pipeline.waiting,
            "lag": runner.timeline.lag(),
            "source_down": bool(runner.outages),
            "metrics": {"overall": metrics.overall(), "recent": metrics.recent()},
            "recent_window": WINDOW,
            "measured_share": metrics.labelled_share,
            "history": metrics.history.copy(),
            "rejections": list(pipeline.rejections),
        }


def check_leading(runner: Runner) -> None:
    if runner.role and not (runner.role.leads and runner.pipeline.learning):
        raise NotLeading(runner.role.leader)
    if runner.role and runner.pipeline.loading:
        raise Refusal(503, "the tables are still loading")


def check_writable(runner: Runner, route: str) -> None:
    check_leading(runner)
    if not runner.pipeline.learning:
        raise Refusal(403, f"this is a read-only scorer: send {route} to the learner")


def decisions_in(pipeline: Pipeline) -> dict[str, Any]:
    with pipeline.lock:
        decisions = pipeline.decision.report()
    reviews = pipeline.review and pipeline.settings.id
    return {
        "decisions": decisions,
        "to_review": reviewing.listed(pipeline, 0)["waiting"] if reviews else None,
        "challengers": challengers.report(pipeline),
    }


def _keys(pipeline: Pipeline) -> dict[str, Any]:
    if pipeline.keys is None:
        return {}
    with pipeline.lock:
        return {"keys": per_key.listing(pipeline.settings.remembered(), pipeline.keys.rankings())}

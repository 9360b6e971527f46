"""/metrics, for Prometheus. The values are read from the run when they are asked for."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ..monitor.metrics import WINDOW
from ..monitor.watch import KINDS
from ..runtime.pipeline import Pipeline
from .service import Service, decisions_in

_OUTCOMES = [
    *("scored", "learned", "rejected", "skipped", "repeated", "relabelled", "defaulted"),
    *("flagged", "late", "skipped_labels", "after_default", "withdrawn", "overlap", "no_outcome"),
]
_FIGURES = {
    "accuracy": "Share of right predictions.",
    "baseline": "Accuracy of always guessing the majority.",
    "log_loss": "Mean log loss.",
    "roc_auc": "Area under the ROC curve of --positive.",
    "pr_auc": "Average precision of --positive.",
}
_CLASS_FIGURES = {
    "precision": "Share of a class's predictions that were right.",
    "recall": "Share of a class's records that were found.",
}
_WINDOWS = f"overall is every settled label, and recent is the latest {WINDOW:,}."
_QUANTILES = {"median": "0.5", "p90": "0.9", "p99": "0.99"}
_VERDICTS = {"better": 1, "undecided": 0, "worse": -1}
_MOST_CLASSES = 30  # with more, only --positive has series of its own
_STAGES = ("features", "labels", "learned")
_TIMED_ROUTES = ("/predict", "/explain", "/learn")
_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5)


def _family(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"streamnb_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class Monitor(Collector):
    def __init__(self, service: Service) -> None:
        self._service, self._registry = service, CollectorRegistry()
        latency = Histogram(
            "streamnb_request_seconds",
            "Time taken to answer a request.",
            ["route"],
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self._latencies = {route: latency.labels(route) for route in _TIMED_ROUTES}
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def observe(self, route: str, seconds: float) -> None:
        if route in self._latencies:
            self._latencies[route].observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        runner = self._service.runner
        if runner is None:
            return
        pipeline = runner.pipeline
        # A follower's would be 0, and leap to the stored ones when it takes over.
        if pipeline.learning or not runner.role:
            yield from _totals(runner.checkpoints.counters.safe())
        lag = GaugeMetricFamily(
            "streamnb_lag_records", "Unread records.", labels=["topic", "partition"]
        )
        for lane, records in runner.timeline.lag().items():
            lag.add_metric(lane.rpartition(":")[::2], records)
        yield lag
        age = pipeline.wall.time() - runner.checkpoints.taken_at
        yield GaugeMetricFamily("streamnb_checkpoint_age_seconds", "Since the last one.", age)
        yield GaugeMetricFamily(
            "streamnb_source_down", "1 if one is unreachable.", bool(runner.outages)
        )
        waiting = {"held": 0, "known": 0} | pipeline.waiting
        yield _family("waiting", "Ids held for the join.", "stage", waiting)
        yield GaugeMetricFamily("streamnb_model_version", "Events learned.", pipeline.version)
        if pipeline.keys:
            yield GaugeMetricFamily("streamnb_keys", "Values of --per.", pipeline.keys.count)
        if role := runner.role:
            yield GaugeMetricFamily("streamnb_leader", "1 if this learner leads.", role.leads)
            leaders = {role.leader: 1} if role.leader else {}
            yield _family("leader_info", "The learner that published last.", "leader", leaders)
        refused = self._service.refusals.by_status.copy()
        yield _family("learn_refusals_total", "Refused requests to /learn.", "status", refused)
        yield from _quality(pipeline)
        yield from _labels(pipeline)
        yield from _deciding(**decisions_in(pipeline))
        yield from _watching(pipeline)


def _totals(counters: Mapping[str, Any]) -> Iterator[Metric]:
    counts, overflows, fired = counters["events"], counters["overflows"], counters["alerts"]
    outcomes = {outcome: counts[outcome] for outcome in _OUTCOMES}
    yield _family("events_total", "Records, by what became of them.", "outcome", outcomes)
    expired = {stage: counts[f"expired_{stage}"] for stage in _STAGES}
    yield _family("expired_total", "Ids whose wait ended.", "stage", expired)
    yield _family("overflows_total", "Values learned past a feature's cap.", "feature", overflows)
    yield _family("alerts_total", "Alerts raised.", "kind", {k: fired.get(k, 0) for k in KINDS})


def _quality(pipeline: Pipeline) -> Iterator[Metric]:
    reports = {"overall": pipeline.metrics.overall(), "recent": pipeline.metrics.recent()}
    known = {window: report for window, report in reports.items() if report}
    for name, text in _FIGURES.items():
        values = {w: report[name] for w, report in known.items() if report.get(name) is not None}
        yield _family(name, f"{text} The window {_WINDOWS}", "window", values)
    # Isolated keys may each have classes of their own, without limit.
    few = len(pipeline.model.classes) <= _MOST_CLASSES and not pipeline.settings.isolate
    for name, text in _CLASS_FIGURES.items():
        family = GaugeMetricFamily(
            f"streamnb_{name}", f"{text} The window {_WINDOWS}", labels=["window", "class"]
        )
        for window, report in known.items():
            for label, share in report[name].items():
                if share is not None and (few or label == pipeline.settings.positive):
                    family.add_metric([window, label], share)
        yield family


def _labels(pipeline: Pipeline) -> Iterator[Metric]:
    report = pipeline.label_report
    if report is None:
        return
    if report["labelled_share"] is not None:
        text = "Share of all scored records that have a label."
        yield GaugeMetricFamily("streamnb_labelled_share", text, report["labelled_share"])
    text = "1 while early labels are held back from the model, as they would bias it."
    yield GaugeMetricFamily("streamnb_labels_holding", text, report["holding"])
    text = "Event time from scoring to label, over all of the class's labels."
    family = GaugeMetricFamily("streamnb_class_delay_seconds", text, labels=["class", "quantile"])
    for label, delays in report["delays"].items():
        if len(report["delays"]) <= _MOST_CLASSES or label == pipeline.settings.positive:
            for name, quantile in _QUANTILES.items():
                family.add_metric([label, quantile], delays[name])
    yield family


def _deciding(decisions: Any, to_review: int | None, challengers: Any) -> Iterator[Metric]:
    for name, text in [
        ("records", "Records that have had the decision."),
        ("threshold", "The least score, or with --stake expected loss, that reaches it."),
    ]:
        values = {each["name"]: each[name] for each in decisions if each[name] is not None}
        yield _family(f"decision_{name}", text, "decision", values)
    if to_review is not None:
        yield GaugeMetricFamily("streamnb_to_review", "Records on the review list.", to_review)
    compared = {name: report["compared"] for name, report in challengers.items()}
    text = "Labelled records that both it and the champion scored."
    yield _family("challenger_compared", text, "challenger", compared)
    verdicts = {name: _VERDICTS[report["verdict"]] for name, report in challengers.items()}
    text = "1 if it is surely better than the champion, -1 if surely worse, and otherwise 0."
    yield _family("challenger_verdict", text, "challenger", verdicts)
    text = "Its log loss less the champion's, on those records, with the ends of the interval."
    family = GaugeMetricFamily("streamnb_challenger_difference", text, labels=["challenger", "at"])
    for name, report in challengers.items():
        points = [report["difference"], *(report["interval"] or (None, None))]
        for at, value in zip(("estimate", "low", "high"), points, strict=True):
            if value is not None:
                family.add_metric([name, at], value)
    yield family


def _watching(pipeline: Pipeline) -> Iterator[Metric]:
    trend, threshold = pipeline.watch.trend, pipeline.decision.threshold
    if pipeline.settings.positive:
        text = "Share of about the latest 10,000 records that were predicted --positive."
        yield GaugeMetricFamily("streamnb_flagged_share", text, trend.flagged_share)
    if not math.isnan(threshold):
        yield GaugeMetricFamily("streamnb_threshold", "The least score that is flagged.", threshold)
    if pipeline.learning:
        text = "Mean event time from scoring to label, over about the latest 1,000 labels."
        yield GaugeMetricFamily("streamnb_label_delay_seconds", text, trend.label_delay)
    firing = GaugeMetricFamily("streamnb_alert", "1 while it fires.", labels=["kind", "field"])
    for labels in {(a["kind"], a["field"] or "") for a in pipeline.watch.alerts()["firing"]}:
        firing.add_metric(labels, 1)
    yield firing

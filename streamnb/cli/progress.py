"""The live line on a terminal, and the summary at the end of a run."""

import logging
import sys
import time
from collections import deque
from contextlib import ExitStack
from typing import Any, Self

from ..errors import shown
from ..features.explanations import length
from ..model._protocol import IS_OPTIMISED
from ..monitor.metrics import WINDOW
from ..runtime import challengers
from ..runtime.runner import Runner
from . import logs

logger = logging.getLogger("streamnb")

_LONG_RUN = 100_000  # records

COUNT_NAMES = {
    "learned": "learned",
    "scored": "scored",
    "rejected": "rejected",
    "skipped": "skipped (tombstones and deletes)",
    "weightless": "of weight zero",
    "repeated": "repeated labels ignored",
    "relabelled": "relabelled",
    "defaulted": "learned with the default label",
    "after_default": "labels that came after their default",
    "withdrawn": "withdrawn",
    "no_outcome": "with no outcome",
    "overlap": "skipped as an earlier source had them",
    "late": "out of order",
    "ahead": "timed in the future",
    "skipped_labels": "labels skipped",
    "before_snapshot": "older than the history they were scored with",
    "expired_features": "expired without a label",
    "expired_labels": "labels expired without features",
    "expired_learned": "learned ids forgotten",
}


class Progress(ExitStack):
    def __init__(self, runner: Runner) -> None:
        super().__init__()
        self._runner = runner
        self._samples: deque[tuple[float, int]] = deque(maxlen=8)

    def __enter__(self) -> Self:
        if sys.stderr.isatty() and not logs.are_json() and not self._shares_the_terminal():
            from rich.console import Console
            from rich.live import Live
            from rich.text import Text

            live = Live(
                get_renderable=lambda: Text(
                    self._line(), "cyan", no_wrap=True, overflow="ellipsis"
                ),
                console=Console(stderr=True, markup=False, highlight=False, emoji=False),
                transient=True,
                redirect_stdout=False,
            )
            self.enter_context(live)
        self.callback(self._mention_the_build)
        return self

    def _mention_the_build(self) -> None:
        if not IS_OPTIMISED and self._runner.counts["records"] >= _LONG_RUN:
            logger.info("this build is not optimised: run `make install` for full speed")

    def _shares_the_terminal(self) -> bool:
        settings = self._runner.settings
        return "-" in (settings.output, settings.dead_letter) and sys.stdout.isatty()

    def _line(self) -> str:
        runner = self._runner
        records = runner.counts["records"]
        self._samples.append((time.monotonic(), records))
        (began, first), (now, _) = self._samples[0], self._samples[-1]
        parts = [
            f"{records:,} records",
            f"{(records - first) / max(now - began, 0.05):,.0f} events/s",
        ]
        if overall := runner.pipeline.metrics.overall():
            parts.append(f"accuracy {overall['accuracy']:.1%}")
        if lag := runner.timeline.lag():
            parts.append(f"lag {sum(lag.values()):,}")
        stages = runner.pipeline.waiting
        if waiting := stages["features"] + stages.get("held", 0) + stages.get("known", 0):
            parts.append(f"{waiting:,} waiting")
        if rejected := runner.counts["rejected"]:
            parts.append(f"{rejected:,} rejected")
        return " · ".join([*parts, "broker unreachable"] if runner.outages else parts)


def quality(report: dict[str, Any]) -> str:
    text = f"accuracy {report['accuracy']:.2%} (majority baseline {report['baseline']:.2%})"
    names = {"log_loss": "log loss", "kappa": "kappa", "roc_auc": "ROC area", "pr_auc": "PR area"}
    return text + "".join(
        f", {title} {report[name]:.3f}"
        for name, title in names.items()
        if report.get(name) is not None
    )


def label_lines(report: dict[str, Any] | None, waiting: dict[str, int]) -> list[str]:
    """Nothing, where every label has come at once."""
    if not (report and report["delays"]):
        return []
    delays = [
        f"{shown(label)} after {length(delay['median'])} (9 in 10 within {length(delay['p90'])})"
        for label, delay in sorted(report["delays"].items())
    ]
    lines = [f"{report['labelled_share']:.1%} of the records have a label: {', '.join(delays)}"]
    if waiting.get("known"):
        lines.append(f"{waiting['known']:,} labels wait for the slower labels of their time")
    return lines


def challenger_lines(reports: dict[str, Any]) -> list[str]:
    verdicts = {
        "better": "it is better",
        "worse": "it is worse",
        "undecided": "no difference is certain",
    }
    lines = []
    for name, report in reports.items():
        text = "no record that both scored has a label yet"
        if report["interval"]:
            low, high = report["interval"]
            text = (
                f"log loss {report['log_loss']:.4f} against the champion's "
                f"{report['champion_log_loss']:.4f} on {report['compared']:,} records, a "
                f"difference of {low:+.4f} to {high:+.4f}: {verdicts[report['verdict']]}"
            )
        elif report["compared"]:
            text = f"only {report['compared']:,} records to compare it on so far"
        lines.append(f"challenger {name}: {text}")
    return lines


def decision_lines(reports: list[dict[str, Any]]) -> list[str]:
    return [
        "decision {name} at {level}: {records:,} records ({share:.2%})".format_map(each)
        for each in reports
    ]


def summarise(runner: Runner) -> None:
    fields, dead_letter = runner.summary(), runner.settings.dead_letter
    counts, waiting, overall = runner.counts, fields["waiting"], fields["metrics"]
    ended = runner.ended_at if runner.has_sources else None
    seconds = max((ended or time.monotonic()) - runner.started_at, 1e-3)
    records = counts["records"]
    outcomes = [f"{counts[name]:,} {text}" for name, text in COUNT_NAMES.items() if counts[name]]
    line = f"{records:,} records in {seconds:.1f} s ({records / seconds:,.0f} a second)"
    logger.info(
        "%s", f"{line}: {', '.join(outcomes)}" if outcomes else line, extra={"fields": fields}
    )
    if waiting["features"] or waiting["labels"]:
        logger.info(
            "%s records wait for a label, and %s labels for their features",
            *(f"{waiting[stage]:,}" for stage in ("features", "labels")),
        )
    if waiting.get("held"):
        logger.info("%s labels are held until their time comes", f"{waiting['held']:,}")
    for line in label_lines(fields["labels"], waiting):
        logger.info("%s", line)
    if overall and (recent := runner.pipeline.metrics.recent()):
        logger.info("overall: %s", quality(overall))
        if overall["weight"] > recent["weight"] * 1.001:
            logger.info("last %s: %s", f"{WINDOW:,}", quality(recent))
    for line in challenger_lines(challengers.report(runner.pipeline)) + decision_lines(
        runner.pipeline.decision.report()
    ):
        logger.info("%s", line)
    for name, count in runner.pipeline.model.overflows().items():
        logger.warning("feature %r is past its cap: %s values share one count", name, f"{count:,}")
    if counts["rejected"]:
        fate = (
            f"are in {dead_letter}"
            if dead_letter
            else "were not kept: add --dead-letter to keep them"
        )
        logger.warning("%s rejected records %s", f"{counts['rejected']:,}", fate)

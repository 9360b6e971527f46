"""`streamnb backtest`: replays the sources under each set of settings, and gathers the findings."""

import copy
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from ..api import Engine, Hooks
from ..config.settings import Settings
from ..errors import RunError, SettingError
from ..model.classifier import Classifier
from ..model.handle import Handle
from ..monitor.backtest import measures
from ..monitor.backtest._recorder import Recorder
from ..monitor.backtest.comparison import compare
from ..monitor.backtest.decisions import decisions
from ..monitor.backtest.findings import findings
from ..monitor.backtest.replay import Replay
from ..monitor.backtest.report import report
from ..records.times import written
from ..runtime import paths
from ..runtime.runner import Runner
from ..runtime.sorting import open_in_time_order
from . import backtest_summary
from .backtest_settings import Scope, changes, described, for_replay, rival
from .progress import Progress

logger = logging.getLogger("streamnb")


class _Trial:
    """One set of settings. Making it checks them."""

    def __init__(
        self, given: dict[str, Any], scope: Scope, labels: dict[str, int], lanes: dict[str, int]
    ) -> None:
        self._labels = labels
        self.recorder = Recorder(scope.since, scope.until, labels, lanes)
        own = {"model": copy.deepcopy(given["model"])} if "model" in given else {}  # it may learn
        hooks = Hooks(
            given | own,
            observers=[self.recorder],
            open_source=open_in_time_order,
            around=self._around,
            watching=False,
        )
        self.engine = Engine(_hooks=hooks)

    def _around(self, runner: Runner) -> Progress:
        self.runner = runner
        self.recorder.defaults = runner.settings.default_label is not None
        self.recorder.dated = not runner.settings.label_delay
        if positive := runner.settings.positive:
            self._labels.setdefault(positive, 0)
        return Progress(runner)

    def replay(self) -> Replay:
        self.engine.run()
        return Replay.of(self.recorder, list(self._labels), self.runner.settings.positive)


def _why_nothing(trial: _Trial) -> str:
    recorder, settings = trial.recorder, trial.runner.settings
    if not trial.runner.counts["scored"]:
        return "no record was scored"
    if not recorder.seen:
        return f"the records are from {written(recorder.first)} to {written(recorder.last)}"
    if not trial.runner.counts["learned"]:
        return f"no record got a label from the field {settings.label!r}: name it with --label"
    if recorder.unscored == recorder.seen:
        return "every record was scored before the first label could be used"
    return "no record that was scored with a label known got a label of its own"


def _left_out(counts: dict[str, int]) -> str:
    reasons = {
        "unscored": "came before any label could be used",
        "unfinished": "are too near the end of the data for their label to be sure",
        "unknown": "have an unknown outcome, because of --no-outcome",
        "unlabelled": "got no label, or have no weight",
        "repeated_ids": "repeat an id",
        "rejected": "were rejected",
    }
    parts = [f"{counts[name]:,} that {why}" for name, why in reasons.items() if counts[name]]
    return f"Left out: {'; '.join(parts)}." if parts else ""


def _about_labels(labels: dict[str, Any]) -> str:
    text = f"{labels['labelled_share']:.1%} of the records have a label"
    if labels["defaulted_share"]:
        text += f", and {labels['defaulted_share']:.1%} have it by default"
    if late := labels["after_default"]:
        text += (
            f". {late:,} labels came after their default was used: a longer --label-wait takes them"
        )
    return f"{text}."


def backtest(
    given: dict[str, Any], scope: Scope, rivals: Sequence[tuple[str, dict[str, Any]]] = ()
) -> dict[str, Any]:
    labels: dict[str, int] = {}
    lanes: dict[str, int] = {}
    with ExitStack() as stack:
        trials = []
        for name, settings in [("", given), *rivals]:
            try:
                trials.append(_Trial(settings, scope, labels, lanes))
            except SettingError as error:
                raise SettingError(f"{name}: {error}" if name else str(error)) from None
            stack.enter_context(trials[-1].engine)
        ours = trials[0]
        replay, recorder = ours.replay(), ours.recorder
        if scope.needs_times and not replay.timed:
            raise SettingError(f"{scope.needs_times} needs times: name their field with --time")
        if not len(replay.cases):
            raise RunError(f"nothing to measure: {_why_nothing(ours)}")
        model = Handle(ours.engine.model) if isinstance(ours.engine.model, Classifier) else None
        found = findings(
            replay, model, ours.runner.settings, scope.top, given.get("label_delay") == 0
        )
        arrivals = ours.runner.summary()["labels"]
        wanted = ours.runner.settings
        found["decisions"] = decisions(
            replay, recorder, [name for name, *_ in wanted.decide], wanted.no_outcome
        )
        found["against"] = []
        for (name, settings), trial in zip(rivals, trials[1:], strict=True):
            theirs = trial.replay()
            if not (other := compare(replay, theirs)):
                raise RunError(f"{name} measured none of the same records: {_why_nothing(trial)}")
            other["top"] = measures.top(theirs.cases, *scope.top) if scope.top else None
            found["against"].append({"name": name, "changes": changes(given, settings)} | other)
            if not changes(given, settings):
                found["warnings"].append(
                    f"{name} changes no setting. What it leaves out stays as in this run: "
                    "to take a setting off, make it empty, as in entity = []."
                )
    if scope.top:
        found["top"]["given"] = scope.top_given
    counts = {
        "unscored": recorder.unscored,
        "unfinished": replay.unfinished,
        "unknown": (unknown := sum(row["unknown"] for row in found["decisions"])),
        "unlabelled": max(0, len(replay.scores) - replay.unfinished - unknown - found["records"]),
        "repeated_ids": recorder.repeats,
        "repeated": ours.runner.counts["repeated"],
        "rejected": ours.runner.counts["rejected"],
    }
    if unknown:
        found["warnings"].append(
            f"--no-outcome hides {unknown:,} outcomes among the highest scores. If their labels "
            "would have been the default, these figures are too good."
        )
    about = {
        "labelled_share": recorder.settled / recorder.seen,
        "defaulted_share": recorder.defaulted / recorder.seen,
        "delays": arrivals["delays"],
        "after_default": arrivals["after_default"],
    }
    return {
        **found,
        **counts,
        "left_out": _left_out(counts),
        **about,
        "about_labels": _about_labels(about),
        "title": ", ".join(given["sources"]),
        "settings": described(given),
    }


def check_report(path: str, given: dict[str, Any], inputs: Sequence[str]) -> None:
    """Before a long replay, rather than after it."""
    paths.refuse_clashes(Settings(**given), inputs, [path])
    if path == "-" or Path(path).is_dir() or not os.access(Path(path).parent, os.W_OK):
        raise SettingError(f"--report {path}: expected a file in a folder that can be written to")


def present(found: dict[str, Any], path: str | None, as_json: bool) -> None:
    if as_json:
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(found)) + b"\n")
    else:
        backtest_summary.show(found)
    sys.stdout.flush()
    for warning in found["warnings"]:
        logger.warning("%s", warning)
    if path:
        try:
            Path(path).write_text(report(found), "utf-8")
        except OSError as error:
            raise RunError(f"{path}: {error.strerror}") from None
        logger.info("the report is in %s", path)


def command(
    live: dict[str, Any],
    typed: dict[str, Any],
    scope: Scope,
    against: Sequence[str],
    path: str | None,
    as_json: bool,
) -> int:
    """`live` are the settings as a run would have them. Gives the exit status."""
    given = for_replay(live, typed)
    scope.check(given)
    if as_json and "-" in (given.get("output"), given.get("dead_letter")):
        raise SettingError("--json uses standard output: send the records to a file")
    rivals = [(name, rival(given, name)) for name in against]
    inputs = [*against, *filter(None, [live.get("state")])]
    paths.refuse_clashes(Settings(**given), inputs)
    if path:
        check_report(path, given, inputs)
    if signal.getsignal(signal.SIGINT) is signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # so that the terminal is restored
    found = backtest(given, scope, rivals)
    present(found, path, as_json)
    return 1 if found["rejected"] and not given.get("dead_letter") else 0

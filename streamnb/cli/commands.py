"""The commands. Heavy imports wait until one runs."""

from collections.abc import Sequence
from typing import Any

import click

from .. import __version__
from ..config.options import gather
from . import logs
from .flags import Commands, argument, option

app = Commands(
    help="Naive Bayes that learns from files and Kafka topics, and predicts while it does.",
    context_settings={"max_content_width": 100},
)
click.version_option(__version__, message="streamnb %(version)s")(app)

_JSON = option("json", "", "Print JSON in place of tables.")
_REPORT = option("report", "FILE.html", "Write a report with charts to this file.")
_STOPPED = argument("state", "STATE", "A stopped learner's state file.")
_CHALLENGER = argument("name", "NAME", "The name of its settings file, or previous.")


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    logs.configure(flags.get("log_format") or "text")  # for what is wrong with the rest
    given = gather(flags)
    logs.configure(given.get("log_format", "text"))
    return given


@app.taking()
def run(**flags: Any) -> int:
    """Score each record, then learn from it."""
    given = _given(flags)
    from .running import run_engine

    return run_engine(given)


@app.taking(argument("snapshots", "MODEL", "A model or state file, or a model topic."))
def predict(snapshots: str, **flags: Any) -> int:
    """Score records with a model that something else trains."""
    given = _given(flags)
    from .running import run_engine

    learners = [given["state"]] if given.get("state") else []  # from a shared settings file
    return run_engine(given | {"state": snapshots, "also_read": learners}, read_only=True)


@app.taking(
    argument("state", "STATE", "A model or state file."),
    _JSON,
    option("entity", "FIELD=VALUE...", "Show this entity's history instead."),
    option("key", "VALUE", "Show this key of --per instead."),
)
def inspect(
    state: str, json: bool = False, entity: Sequence[str] = (), key: str | None = None
) -> None:
    """Show what a model has learned and how well it has predicted."""
    from . import entities, inspection

    if entity:
        entities.show(state, list(entity), json)
    else:
        inspection.show(state, json, key)


@app.taking(
    option("score_from", "TIME", "Measure records from this time."),
    option("score_until", "TIME", "Measure records before this."),
    option("top", "K/DURATION", "The precision of the K top scores in each span."),
    option("against", "CONFIG.toml...", "Compare with these settings laid over the rest."),
    _REPORT,
    _JSON,
)
def backtest(
    score_from: str | None = None,
    score_until: str | None = None,
    top: str | None = None,
    against: Sequence[str] = (),
    report: str | None = None,
    json: bool = False,
    **flags: Any,
) -> int:
    """Replay the past in time order, and measure the predictions."""
    given = _given(flags)
    from .backtest import command
    from .backtest_settings import Scope

    scope = Scope.parsed(score_from, score_until, top)
    return command(given, flags, scope, list(against), report, json)


@app.taking(_STOPPED, option("to", "TIME", "An event time. Without it, the copies are listed."))
def rollback(state: str, to: str | None = None) -> None:
    """Put back the latest --keep copy from before a time."""
    from .rollback import roll

    roll(state, to)


@app.taking(
    _STOPPED, argument("subject", "FIELD=VALUE", "A field of --per, --entity or --id."), _JSON
)
def erase(state: str, subject: str, json: bool = False) -> None:
    """Remove a key, an entity or an id, and say what still holds it."""
    from . import erasing

    erasing.erase(state, subject, json)


@app.taking(_STOPPED, _CHALLENGER)
def promote(state: str, name: str) -> None:
    """Make a challenger the champion."""
    from . import changing

    changing.promote(state, name)


@app.taking(_STOPPED, _CHALLENGER)
def retire(state: str, name: str) -> None:
    """Remove a challenger."""
    from . import changing

    changing.retire(state, name)


@app.taking(
    argument("name", "[fraud]", "Synthetic payments with late labels."),
    option("write", "FILE", "Only write those payments, as .csv or .jsonl."),
    _REPORT,
)
def demo(
    name: str | None = None, write: str | None = None, report: str | None = None, **flags: Any
) -> int:
    """Watch it learn a small data set, or find synthetic fraud."""
    given = _given(flags)
    from .demo import command

    return command(name, given, write, report)

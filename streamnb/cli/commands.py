"""The commands. Heavy imports wait until one runs."""

from typing import Annotated, Any

import typer

from ..engine.options import gather
from . import logs
from .flags import with_settings

app = typer.Typer(
    help="Naive Bayes that learns from files and Kafka topics, and predicts while it does.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

StateFile = Annotated[str, typer.Argument(metavar="STATE", help="A model or state file.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    logs.configure(flags.get("log_format") or "text")  # for what is wrong with the rest
    given = gather(flags)
    logs.configure(given.get("log_format", "text"))
    return given


@app.command()
@with_settings
def run(**flags: Any) -> None:
    """Score each record, then learn from it."""
    given = _given(flags)
    from .running import run_engine

    raise typer.Exit(run_engine(given))


@app.command()
@with_settings
def predict(
    snapshots: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model or state file, or a model topic.")
    ],
    **flags: Any,
) -> None:
    """Score records with a model that something else trains."""
    given = _given(flags)
    from .running import run_engine

    learners = (
        [given["state"]] if given.get("state") else []
    )  # from a settings file that they share
    raise typer.Exit(
        run_engine(given | {"state": snapshots, "also_read": learners}, read_only=True)
    )


@app.command()
def inspect(
    state: StateFile,
    json: Json = False,
    entity: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=VALUE", help="Show this entity's history instead."),
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="VALUE", help="Show this key of --per instead.")
    ] = None,
) -> None:
    """Show what a model has learned and how well it has predicted."""
    from . import entities, inspection

    if entity:
        entities.show(state, entity, json)
    else:
        inspection.show(state, json, key)


@app.command()
def erase(
    state: Annotated[str, typer.Argument(metavar="STATE", help="A stopped learner's state file.")],
    subject: Annotated[
        str, typer.Argument(metavar="FIELD=VALUE", help="A field of --per, --entity or --id.")
    ],
    json: Json = False,
) -> None:
    """Remove a key, an entity or an id from a state, and say what still holds it."""
    from . import erasing

    erasing.erase(state, subject, json)


@app.command()
def rollback(
    state: Annotated[str, typer.Argument(metavar="STATE", help="A stopped learner's state file.")],
    to: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="An event time. Without it, the copies are listed."),
    ] = None,
) -> None:
    """Put back the latest --keep copy from before a time."""
    from .rollback import roll

    roll(state, to)


def _option(value: str, help: str) -> Any:
    return typer.Option(metavar=value, help=help, show_default=False)


Report = Annotated[str | None, _option("FILE.html", "Write a report with charts to this file.")]


@app.command()
@with_settings
def backtest(
    score_from: Annotated[str | None, _option("TIME", "Measure records from this time.")] = None,
    score_until: Annotated[str | None, _option("TIME", "Measure records before this.")] = None,
    top: Annotated[
        str | None, _option("K/DURATION", "The precision of the K top scores in each span.")
    ] = None,
    against: Annotated[
        list[str] | None, _option("CONFIG.toml", "Compare with these settings laid over the rest.")
    ] = None,
    report: Report = None,
    json: Json = False,
    **flags: Any,
) -> None:
    """Replay the past as a run would have seen it, and measure the predictions."""
    given = _given(flags)
    from .backtest import command
    from .backtest_settings import Scope

    scope = Scope.parsed(score_from, score_until, top)
    raise typer.Exit(command(given, flags, scope, against or [], report, json))


@app.command()
@with_settings
def demo(
    name: Annotated[
        str | None, typer.Argument(metavar="[fraud]", help="Synthetic payments with late labels.")
    ] = None,
    write: Annotated[
        str | None, _option("FILE", "Only write those payments, as .csv or .jsonl.")
    ] = None,
    report: Report = None,
    **flags: Any,
) -> None:
    """Watch it learn a data set that River bundles, or find fraud in synthetic payments."""
    given = _given(flags)
    from .demo import command

    raise typer.Exit(command(name, given, write, report))


def _show_version(wanted: bool) -> None:
    if wanted:
        from .. import __version__

        typer.echo(f"streamnb {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass

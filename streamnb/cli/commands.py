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
def inspect(state: StateFile, json: Json = False) -> None:
    """Show what a model has learned and how well it has predicted."""
    from .inspection import show

    show(state, json)


@app.command()
@with_settings
def demo(**flags: Any) -> None:
    """Watch it learn a data set that River bundles."""
    given = _given(flags)
    from .demo import play

    raise typer.Exit(play(given))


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

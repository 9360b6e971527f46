"""Gives a command the flags that the settings schema declares for it."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from ..engine.settings import FLAGS, flag_of

Command = TypeVar("Command", bound=Callable[..., None])

_ALSO_ACCEPTS = {"backtest": "run"}  # so that only the first word of a command need change


def _parameter(name: str, hidden: bool) -> inspect.Parameter:
    flag = FLAGS[name]
    repeats = flag.value.endswith("...")
    kind: Any = list[str] if repeats else str if flag.value else bool
    if name == "sources":
        declared = typer.Argument(metavar=flag.value, help=flag.help, show_default=False)
    else:
        declared = typer.Option(
            flag.name or flag_of(name),
            metavar=flag.value.removesuffix("...") or None,
            help=flag.help,
            show_default=False,
            hidden=hidden,
        )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, declared],
    )


def with_settings(command: Command) -> Command:
    """They arrive in its `**flags`, as they were typed."""
    signature = inspect.signature(command)
    own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    added = [
        _parameter(name, hidden=command.__name__ not in flag.commands)
        for name, flag in FLAGS.items()
        if {command.__name__, _ALSO_ACCEPTS.get(command.__name__)} & flag.commands
    ]
    command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in own + added}
    return command

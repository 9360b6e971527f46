"""Declares a command's own flags, and gives it those of the settings schema.

They are Click's. Typer, with the pydantic that it needs, was over a third of a short run's time.
"""

from collections.abc import Callable
from typing import Any

import click

from ..config.settings import FLAGS, flag_of

_ALSO_ACCEPTS = {"backtest": "run"}  # so that only the first word of a command need change


def argument(name: str, value: str, help: str) -> click.Argument:
    """A `value` in brackets may be left out, and one with "..." may repeat."""
    count = -1 if "..." in value else 1
    return click.Argument([name], metavar=value, help=help, nargs=count, required=value[0] != "[")


def option(name: str, value: str, help: str, typed: str = "", hidden: bool = False) -> click.Option:
    """Without a `value` it is a switch, and with "..." it may repeat."""
    return click.Option(
        [typed or "--" + name.replace("_", "-"), name],
        metavar=value.removesuffix("...") or None,
        help=help,
        hidden=hidden,
        is_flag=None if value else True,
        multiple=value.endswith("..."),
    )


def _settings(command: str) -> list[click.Parameter]:
    return [
        argument(name, f"[{flag.value}]", flag.help)
        if name == "sources"
        else option(
            name, flag.value, flag.help, flag.name or flag_of(name), command not in flag.commands
        )
        for name, flag in FLAGS.items()
        if {command, _ALSO_ACCEPTS.get(command)} & flag.commands
    ]


class Command(click.Command):
    """Its function gets only the settings that were typed, and gives the exit status, or None."""

    def invoke(self, context: click.Context) -> None:
        assert self.callback
        typed, default = context.get_parameter_source, click.core.ParameterSource.DEFAULT
        context.exit(
            self.callback(**{n: v for n, v in context.params.items() if typed(n) != default}) or 0
        )


class Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)

    def taking(self, *own: click.Parameter) -> Callable[[Callable[..., Any]], None]:
        def add(function: Callable[..., Any]) -> None:
            name = function.__name__
            parameters = [*own, *_settings(name)]
            self.add_command(Command(name, None, function, parameters, function.__doc__))

        return add

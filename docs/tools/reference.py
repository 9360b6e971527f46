"""Writes the reference pages that come from the code. `make docs` runs it."""

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import streamnb
from streamnb.cli.commands import app
from streamnb.config.settings import FLAGS, flag_of
from streamnb.sklearn import StreamNBClassifier

FOLDER = Path(__file__).resolve().parents[1] / "reference"
NOTICE = "<!-- Written from the code by `make docs`. Change the code, and not this page. -->"

SETTINGS = """\
A setting has three spellings: `--label-delay 7d` on the command line, `label_delay = "7d"` in a
[settings file](cli.md#settings-file), and `Engine(label_delay="7d")` in Python. Brackets
give the name where it is not the flag's. A flag with `...` may be given many times. A state
remembers the settings that are marked with †, so a later run need not repeat them."""


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def cell(text: str) -> str:
    """Plain help as Markdown: flags become code, and marks stay what they are."""
    text = re.sub(r"(?<![`\w-])(--[a-z][a-z-]*)", r"`\1`", " ".join(text.split()))
    return re.sub(r"[*|]", r"\\\g<0>", re.sub(r"\[default: (.*)\]", r"Default: \1.", text))


def spelled(flag: str, value: str) -> str:
    return f"`{flag} {value}".strip().replace("|", "/").replace("` ", "`") + "`"


def commands() -> Iterator[str]:
    for name, command in app.commands.items():
        usage = [each.metavar for each in command.params if each.param_type_name == "argument"]
        yield f"### {name}"
        yield f"`{' '.join(['streamnb', name, *usage])}`: {cell(command.help)}"
        if rows := [
            (
                spelled(each.opts[0] * each.opts[0].startswith("-"), each.metavar or ""),
                cell(each.help),
            )
            for each in command.params
            if each.name not in FLAGS
        ]:
            yield table(["Argument or flag", "Meaning"], rows)


def settings() -> Iterator[Sequence[str]]:
    for name, flag in FLAGS.items():
        if flag.commands:
            key, typed = name.rstrip("_"), flag_of(name) * (name != "sources")
            named = "" if typed == "--" + key.replace("_", "-") else f" (`{key}`)"
            stored = "†" if flag.scope in ("stored", "model") or name == "model" else ""
            commands = "/".join(sorted(flag.commands))
            yield spelled(typed, flag.value) + stored + named, cell(flag.help), commands


def flags_page() -> Iterator[str]:
    yield from ("# Commands and flags", NOTICE)
    yield "`streamnb COMMAND --help` gives the same. [The command line](cli.md) explains the rest."
    yield from ("## Commands", *commands(), "## Settings", SETTINGS)
    yield table(["Flag", "Meaning", "Commands"], settings())


def prose(thing: Any) -> Iterator[str]:
    """A docstring in NumPy's style, as Markdown."""
    opening, *parts = re.split(r"^(\w+)\n-{3,}\n", inspect.getdoc(thing) or "", flags=re.MULTILINE)
    yield opening.strip()
    for title, text in zip(parts[::2], parts[1::2], strict=True):
        if title == "Examples":
            yield f"```pycon\n{text.strip()}\n\n```"
        else:
            entries = re.findall(r"^(\S.*)\n((?: +.*\n?)+)", text, re.MULTILINE)
            yield table([title, "Meaning"], [(f"`{name}`", cell(about)) for name, about in entries])


def signature(name: str, thing: Any) -> str:
    if not callable(thing):
        return name
    given = [each for each in inspect.signature(thing).parameters.values() if each.name != "self"]
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in given])
    return f"{name}{bare}"


def members(kind: type) -> Iterator[Sequence[str]]:
    """The public ones that streamnb defines."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("streamnb")]
    for name in sorted({name for base in ours for name in vars(base) if name[0] != "_"}):
        member = getattr(kind, name)
        # scikit-learn writes its set_..._request methods into each estimator.
        if (about := inspect.getdoc(member)) and not name.endswith("_request"):
            yield f"`{signature(name, member)}`", cell(about)


def python_page() -> Iterator[str]:
    yield from ("# The Python API", NOTICE)
    yield (
        "These names are public, with those for [connectors](../guides/connectors.md) and "
        "[Spark](../guides/spark.md).\nEvery other module is private."
    )
    public = {f"streamnb.{name}": getattr(streamnb, name) for name in streamnb.__all__}
    for path, thing in (
        public | {"streamnb.sklearn.StreamNBClassifier": StreamNBClassifier}
    ).items():
        yield f"## {thing.__name__}"
        is_error = isinstance(thing, type) and issubclass(thing, Exception)
        call = textwrap.fill(
            path if is_error else signature(path, thing), 96, subsequent_indent="    "
        )
        yield from (f"```text\n{call}\n```", *prose(thing))
        if isinstance(thing, type) and (rows := list(members(thing))):
            yield table(["Member", "Meaning"], rows)


def pages() -> dict[Path, str]:
    made = {"settings.md": flags_page(), "python.md": python_page()}
    return {FOLDER / name: "\n\n".join(parts) + "\n" for name, parts in made.items()}


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8")

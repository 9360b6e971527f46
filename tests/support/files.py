"""Runs over files in this process, which is far quicker than a command."""

from pathlib import Path

import pytest

import streamnb
from streamnb.config.settings import named
from streamnb.engine.errors import RunError

from .commands import read_lines


def written(name, data):
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def learn(*sources, state="s.db", **settings):
    """Gives the counts."""
    wiring = {name: settings.pop(name) for name in named("wiring") if name in settings}
    with streamnb.Engine(state=state, **settings) as engine:
        return engine.run(*sources, **wiring)["counts"]


def letters_of(*sources, **settings):
    learn(*sources, dead_letter="dead.jsonl", **settings)
    return read_lines("dead.jsonl")


def records_in(*sources, **settings):
    """As they reach the rule."""
    seen = []
    learn(*sources, state=None, transform=lambda record: seen.append(record), **settings)
    return seen


def refused(*sources, **settings):
    with pytest.raises(RunError) as caught:
        learn(*sources, **settings)
    assert "\n" not in str(caught.value)
    return str(caught.value)

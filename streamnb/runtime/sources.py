"""Opens a run's sources."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from ..config.settings import Settings
from ..engine.protocols import Opening, Source
from ..engine.timeline import Feed
from ..records._events import Events
from . import adapters, registry

Opener = Callable[[str, Opening], Source]


def addresses(settings: Settings) -> list[str]:
    return [*settings.sources, *settings.labels]


def open_all(
    opening: Opening,
    taken: list[str],
    opened: Sequence[Source],
    opener: Opener | None,
    prepare: Callable[[Any], Events],
    stack: ExitStack,
) -> list[Feed]:
    """In the order in which they win ties. Their names go into `taken`, and `stack` closes them."""
    feeds = [adapters.feed(source, source.name, "learn", opening, prepare) for source in opened]
    for address in opening.reading:
        role = "labels" if address in opening.settings.labels else opening.role
        source = (opener or registry.open_source)(address, replace(opening, role=role))
        stack.callback(source.close)
        taken.append(source.name)
        feeds.append(
            adapters.feed(source, address, role.replace("records", "learn"), opening, prepare)
        )
    return feeds

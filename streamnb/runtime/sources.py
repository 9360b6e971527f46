"""Opens a run's sources."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from ..config.settings import KEY, Settings
from ..engine.protocols import Opening, Source
from ..engine.timeline import Feed
from ..errors import RunError, SettingError, shown
from ..records._events import Events
from . import adapters, registry

Opener = Callable[[str, Opening], Source]


def addresses(settings: Settings) -> list[str]:
    sides = [address for _, _, address in settings.side_inputs if address]
    return [*settings.sources, *settings.labels, *sides]


def open_all(
    opening: Opening,
    taken: list[str],
    opened: Sequence[Source],
    opener: Opener | None,
    prepare: Callable[[Any], Events],
    stack: ExitStack,
) -> list[Feed]:
    """In the order in which they win ties. `taken` gets their names, and `stack` closes them."""
    settings = opening.settings

    def own(source: Source) -> Source:
        stack.callback(source.close)
        taken.append(source.name)
        return source

    feeds = [adapters.feed(source, source.name, "learn", opening, prepare) for source in opened]
    for address in (*settings.sources, *settings.labels):
        role = "labels" if address in settings.labels else opening.role
        source = own((opener or registry.open_source)(address, replace(opening, role=role)))
        purpose = role.replace("records", "learn")
        feeds.append(adapters.feed(source, address, purpose, opening, prepare))
    for flag, name, address in settings.side_inputs:
        if address:
            told = side_opening(opening, flag, name)
            if flag == "table" and registry.scheme(address) == "file":  # a new export does no harm
                told = replace(told, settings=replace(told.settings, accept_reset=True))
            source = own(registry.open_source(address, told))
            feed = adapters.feed(
                source, address, f"{flag}:{name}", told, partial(side_events, told)
            )
            if feed.is_file:
                feed.check_first = _file_check(told, address)
            feeds.insert(0 if flag == "table" else len(feeds), feed)
    return feeds


def side_opening(opening: Opening, flag: str, name: str) -> Opening:
    """What the settings say about the records' own fields does not hold for these."""
    settings = replace(opening.settings, transform=None, select=(), ignore=(), pass_=())
    kinds = opening.features.items() if flag == "table" else ()
    columns = {n.removeprefix(f"{name}."): kind for n, kind in kinds if n.startswith(f"{name}.")}
    key = name if flag == "table" else None
    return replace(opening, settings=settings, role=flag, key=key, features=columns)


def side_events(opening: Opening, records: Any) -> Events:
    """Their `kinds` are renamed to those of the features that they will give."""
    events = records if isinstance(records, Events) else Events(records)
    kinds = events.kinds.items() if opening.key else ()
    events.kinds = {f"{opening.key}.{name}": kind for name, kind in kinds if name != opening.key}
    return events


def _file_check(opening: Opening, address: str) -> Callable[[Events], None]:
    """A file in which every row would be rejected is a mistake in the command."""
    settings = opening.settings
    if opening.key:
        needs = [([opening.key, KEY], "which --table is keyed by")]
    elif settings.time:
        needs = [(settings.entity_fields, "nor any other --entity for --activity to count")]
        needs += [([settings.time], "which --time names")]
    else:
        raise SettingError(f"{address} has no timestamps for --activity: name a field with --time")

    def check(events: Events) -> None:
        rows = (events[row] for row in range(min(len(events), 1000)))
        fields = {name: None for row in rows if isinstance(row, dict) for name in row}
        for names, why in needs:
            if fields and not fields.keys() & names:
                raise RunError(
                    f"{address} has no field {shown(names[0])}, {why}: rename one of "
                    f"{shown(list(fields))}"
                )

    return check

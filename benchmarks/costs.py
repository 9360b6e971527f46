"""µs of CPU for each model to score and then learn an event."""

from statistics import geometric_mean

from support.data import TABULAR, stream

from .models import FOREST, MODELS, TREES, maker
from .timing import per_event, race


def costs(events):
    """The forest takes minutes where there are categories, so there it is timed once."""
    contenders = {name: per_event(maker(name, events), events) for name in MODELS}
    slow = str in map(type, events[0][0].values())
    once = {FOREST: contenders.pop(FOREST)()} if slow else {}
    found = race(contenders) | once
    return found | {f"forest / {name}": found[FOREST] / found[name] for name in ("Blend", TREES)}


def tables():
    found = {s: costs(stream(s)) for s in TABULAR}
    rows = {name: {s: found[s][name] for s in TABULAR} for name in found[TABULAR[0]]}
    yield [
        {"model": name} | row | {"geometric mean": geometric_mean(row.values())}
        for name, row in rows.items()
    ]

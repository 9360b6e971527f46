"""Keeps one run from using a topic for two things, however its address is spelled."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Opening

SOURCE, MODELS = "a source", "the model topic"
_CONSEQUENCES = {
    SOURCE: "results would be read back",
    MODELS: "snapshots would be mixed with other records",
}
# The ends of one run share the event that stops it.
_runs: WeakKeyDictionary[threading.Event, dict[tuple[str, str], list[str]]] = WeakKeyDictionary()


@contextmanager
def claimed(opening: Opening, cluster: str, topic: str, use: str) -> Iterator[None]:
    uses = _runs.setdefault(opening.stopping, {}).setdefault((cluster, topic), [])
    for other in uses:
        if other == use == SOURCE:
            raise RunError(f"{topic} is given twice, by two addresses: name each source once")
        if not other == use == MODELS:
            harm = (_CONSEQUENCES[kind] for kind in _CONSEQUENCES if kind in (other, use))
            consequence = next(harm, "their records would be mixed")
            raise RunError(
                f"{topic} is both {other} and {use}, so {consequence}: use another topic"
            )
    uses.append(use)
    try:
        yield
    finally:
        uses.remove(use)

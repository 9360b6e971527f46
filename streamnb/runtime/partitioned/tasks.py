"""What an executor does with one partition."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import groupby
from typing import Any

import narwhals as nw

from ...engine.protocols import Opening
from ...state._store import Store
from ...state.packing import pack
from .. import frames, sources
from ._enriching import CountingPass, EntityPass
from ._labelling import JoiningPass, ReadingPass, TablePass
from ._parcels import Pass
from .dataset import LETTERS, REPORT, ROWS, STORE, Chunk
from .plan import ROW_BITS, Plan

_ENTRIES = 256  # of a store, in one chunk


def read(plan: Plan, lane: int, partition: int, tables: Iterable[Any]) -> Iterator[Chunk]:
    pipeline, place, letters = plan.pipeline(), partition << ROW_BITS, 0
    reading = ReadingPass(plan, pipeline, lane)
    flag, _, name = plan.lanes[lane].partition(":")
    opening = Opening(plan.settings, features=pipeline.model.kinds())
    with closing(pipeline.stores):
        for table in tables:
            if name:
                events = frames.side_events(table, sources.side_opening(opening, flag, name))
            else:
                events = frames.events(nw.from_native(table, eager_only=True), pipeline)
            reading.split(events, place)
            place += len(events)
            for chunk in _ready(reading, 0):
                letters += chunk.channel == LETTERS
                yield chunk
    yield from reading.sent(True)
    yield Chunk(REPORT, 0, 0, pack({"found": reading.finish(), "letters": letters}))


def _ready(each: Pass, bucket: int) -> Iterator[Chunk]:
    yield from each.sent(False)
    for letter in each.refused():
        yield Chunk(LETTERS, bucket, 0, pack(list(letter)))


def fed(
    each: Pass, chunks: Iterable[Chunk], begin: Callable[[int], None] = lambda number: None
) -> Iterator[Chunk]:
    """Only rows are its to take: the rest go on as they came. A report is made of any news."""
    letters = 0
    for (number, channel, bucket), group in groupby(chunks, lambda c: (c.slice, *c[:2])):
        if channel == ROWS:
            begin(number)
            each.feed([chunk.body for chunk in group], bucket)
        for chunk in _ready(each, bucket) if channel == ROWS else group:
            letters += chunk.channel == LETTERS
            yield chunk
    found = each.finish()
    yield from each.sent(True)
    if found is not None:
        yield Chunk(REPORT, 0, 0, pack({"found": found, "letters": letters}))


def _passed(each: Pass, *feeding: Any) -> Iterator[Chunk]:
    with closing(each.pipeline.stores):
        yield from fed(each, *feeding)
        if each.plan.kept_from <= each.plan.last:
            operators = each.pipeline.features.operators.items()
            yield from entries(
                {n: o.store for n, o in operators if o.store is not None}, each.bucket
            )


def entries(stores: dict[str, Store], bucket: int) -> Iterator[Chunk]:
    """It empties them."""
    for name, store in stores.items():
        found: list[list[Any]] = []
        store.rewrite(lambda *entry, found=found: found.append(list(entry)))
        for start in range(0, len(found), _ENTRIES):
            yield Chunk(STORE, bucket, 0, pack([name, found[start : start + _ENTRIES]]))


def check(plan: Plan, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """These are in no order, so each chunk is taken by itself."""
    numbered = (c._replace(slice=n) if c.channel == ROWS else c for n, c in enumerate(chunks))
    return _passed(TablePass(plan, plan.pipeline(), -1), numbered)


def join_table(plan: Plan, chunks: Iterable[Chunk], table: int) -> Iterator[Chunk]:
    return _passed(TablePass(plan, plan.pipeline(), table), chunks)


def join_labels(plan: Plan, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    return _passed(JoiningPass(plan, plan.pipeline()), chunks)


def count(plan: Plan, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    counting = CountingPass(plan, plan.pipeline())
    return _passed(counting, chunks, counting.begin_slice)


def enrich(plan: Plan, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    return _passed(EntityPass(plan, plan.pipeline()), chunks)

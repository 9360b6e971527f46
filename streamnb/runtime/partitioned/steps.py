"""What a bucket does with its part of one batch of a stream.

A step that runs again must send the very same bytes, or Spark gives up the batch.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import pyarrow as pa

from ...engine.protocols import DeadLetter, Opening
from ...errors import StateError
from ...state.file import locked
from ...state.packing import pack, unpack
from ..pipeline import Pipeline
from ..sinks import Sinks
from . import results, survey, tasks
from ._enriching import EntityPass, SettlingPass
from ._labelling import JoiningPass, TablePass
from ._parcels import Pass
from .carried import CarriedState, check_copy
from .dataset import EARLY, LETTERS, PLAN, REPORT, RESULT, ROWS, SAMPLE, STORE, Chunk
from .handover import Handover
from .plan import Plan

Rows = dict[str, bytes]


def _bodies(chunks: Iterable[Chunk], channel: int) -> list[Any]:
    return list(map(unpack, sorted(chunk.body for chunk in chunks if chunk.channel == channel)))


def _in_order(chunks: Iterable[Chunk]) -> list[Chunk]:
    """Less those that every bucket gets."""
    own = (chunk for chunk in chunks if chunk.channel not in (PLAN, REPORT))
    return sorted(own, key=lambda chunk: (chunk.slice, chunk.channel))


def _slices(chunks: list[Chunk]) -> list[Chunk]:
    return [chunk for chunk in _in_order(chunks) if chunk.channel == ROWS]


@dataclass(frozen=True)
class Steps:
    plan: Plan
    layout: dict[str, Any]  # what the carried state depends on
    given: dict[str, Any]
    blank: dict[str, Any]  # the model to start from
    texts: dict[str, Any]  # the kinds of the records' strings, whatever they spell
    schema: pa.Schema
    learning: bool

    def _plan(self, **told: Any) -> Plan:
        return replace(self.plan, wall=time.time(), **told)

    def _to_all(self, channel: int, body: Any) -> list[Chunk]:
        packed = pack(body)
        return [Chunk(channel, bucket, 0, packed) for bucket in range(self.plan.buckets)]

    def read(self, lane: int, partition: int, tables: Iterable[Any]) -> Iterator[Chunk]:
        plan = self._plan()
        for chunk in tasks.check(plan, tasks.read(plan, lane, partition, tables)):
            if chunk.channel == REPORT:
                found = unpack(chunk.body)["found"]
                yield from self._to_all(REPORT, found | {"early": [], "pioneers": []})
            else:
                yield chunk

    @contextmanager
    def _opened(self, rows: Rows) -> Iterator[CarriedState]:
        with closing(CarriedState(rows)) as state:
            for name, value in state.memory.setdefault("layout", self.layout).items():
                if pack(value) != pack(self.layout.get(name)):
                    raise StateError(
                        f"the stream was started with other {name}: put that back, or start "
                        "again with a new checkpoint folder and a new state"
                    )
            yield state

    def _keyed(
        self, make: Callable[[Plan, Pipeline], Pass], chunks: list[Chunk], rows: Rows
    ) -> Iterator[Chunk]:
        """The first such step moves the clock, and holds the rows that are ahead of it."""
        with self._opened(rows) as state:
            bucket, memory = chunks[0].bucket, state.memory
            if not (told := _bodies(chunks, PLAN)):
                told = [survey.of_batch(_bodies(chunks, REPORT), memory.get("clock", -math.inf))]
                chunks = chunks + [Chunk(ROWS, bucket, 0, body) for body in memory.get("early", ())]
            plan = self._plan(**told[0])
            memory |= {"clock": plan.last, "early": []}
            each = make(plan, plan.pipeline(carried=state))
            for chunk in tasks.fed(each, _in_order(chunks)):
                if chunk.channel == EARLY:
                    memory["early"].append(chunk.body)
                elif chunk.channel != REPORT:
                    yield chunk
                elif isinstance(each, JoiningPass):
                    reports = [*memory.get("joined", ()), unpack(chunk.body)["found"]]
                    memory["joined"] = [survey.carried_on(reports)]
                    yield from self._to_all(REPORT, reports)
            if not bucket:
                yield from self._to_all(PLAN, told[0])
            _commit(state, each.pipeline)
            if self.learning:
                changes, operators = state.changes(), each.pipeline.features.operators
                names = [name for name in operators if operators[name].store is not None]
                yield from tasks.entries({name: changes.open(name) for name in names}, bucket)

    def join_table(
        self, table: int, query: str, chunks: list[Chunk], rows: Rows
    ) -> Iterator[Chunk]:
        return self._keyed(partial(TablePass, table=table), chunks, rows)

    def join_labels(self, query: str, chunks: list[Chunk], rows: Rows) -> Iterator[Chunk]:
        return self._keyed(JoiningPass, chunks, rows)

    def count(self, batch: Iterable[Chunk]) -> Iterator[Chunk]:
        if not (chunks := list(batch)):
            return
        (told,), reports = _bodies(chunks, PLAN), _bodies(chunks, REPORT)
        plan = survey.after_joining(self._plan(**told), [r for rs in reports for r in rs])
        told |= {
            name: getattr(plan, name) for name in ("names", "classes", "class_turns", "counts")
        }
        yield from tasks.count(plan, _in_order(chunks))
        if not chunks[0].bucket:
            yield from self._to_all(PLAN, told)

    def enrich(self, query: str, chunks: list[Chunk], rows: Rows) -> Iterator[Chunk]:
        """Labels meet their records again. The first bucket has the model, and the sinks."""
        for chunk in self._keyed(EntityPass, chunks, rows):
            if chunk.channel == PLAN and chunk.bucket and self.learning:
                continue
            yield chunk._replace(
                channel=ROWS if chunk.channel == SAMPLE else chunk.channel,
                bucket=0 if self.learning or chunk.channel == LETTERS else chunk.bucket,
            )

    def settle(self, query: str, chunks: list[Chunk], rows: Rows) -> Iterator[Chunk]:
        plan = self._plan(**_bodies(chunks, PLAN)[0])
        with self._opened(rows) as state, closing(Sinks()) as sinks:
            pipeline = plan.pipeline(carried=state)
            settling = SettlingPass(plan, pipeline)
            for _, group in groupby(_slices(chunks), lambda chunk: chunk.slice):
                settling.feed([chunk.body for chunk in group], 0)
                yield self._examples(settling)
            settling.finish()
            yield self._examples(settling)
            if not chunks[0].bucket:
                places = {
                    name: self.given[name] for name in {"dead_letter", "kafka"} & {*self.given}
                }
                settings = replace(plan.settings, state=state.name, **places)
                sinks.point(settings, Opening(settings, positions=state.memory.get("sinks", {})))
                sinks.reject([DeadLetter(*body) for body in _bodies(chunks, LETTERS)], pipeline)
                state.memory["sinks"] = sinks.flush()
                sinks.finish()
            _commit(state, pipeline)

    def _examples(self, settling: SettlingPass) -> Chunk:
        settling.predictions(False)
        batch = results.example_batch(self.schema, settling.pipeline)
        return Chunk(RESULT, 0, 0, batch.serialize().to_pybytes())

    def learn(self, query: str, chunks: list[Chunk], rows: Rows) -> Iterator[Chunk]:
        """It takes every record, since any of them may be waiting when `streamnb run` goes on."""
        plan, path = self._plan(**_bodies(chunks, PLAN)[0]), self.given.get("state")
        with self._opened(rows) as state, locked(path) if path else nullcontext():
            if path:
                check_copy(path, query)
            # A batch that runs again then knows what it has published for its own.
            writer = {"id": query, "sequence": 0, "follows": None}
            state.parts = state.parts or {"model": self.blank, "run": {"writer": writer}}
            with closing(Handover(self.given | {"state": path or state.name}, state)) as learner:
                with learner.working():
                    learner.pipeline.lineup.suggest(self.texts)
                    learner.reject(DeadLetter(*body) for body in _bodies(chunks, LETTERS))
                    made = learner.learn(plan, self.schema, _slices(chunks))
                    counts = learner.pipeline.totals + Counter(plan.read)
                    learner.commit(plan, (c for c in chunks if c.channel == STORE), counts)
                if path:
                    state.copy_to(path, query)
        return iter(made)


def _commit(state: CarriedState, pipeline: Pipeline) -> None:
    assert pipeline.labels
    labels, features = pipeline.labels.export() | {"schedule": None}, pipeline.features.export()
    state.commit({"run": {"labels": labels, "features": features, "stores": state.stores.save()}})

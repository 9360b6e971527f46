"""What is done in one place: the model, the dead letters, and the state to go on from."""

import pickle
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import pyarrow as pa

from ...engine._clock import Counts
from ...engine.protocols import DeadLetter
from ...engine.wall import Wall
from ...errors import SettingError
from ...state.file import State
from ...state.packing import unpack
from ..session import Session
from . import results
from ._enriching import LearningPass
from .dataset import MODEL, RESULT, Chunk
from .plan import Plan

# At most, but for the one that each bucket begins with. The driver holds them all at once.
_SNAPSHOTS = 128
_SNAPSHOT_BYTES = 1 << 27


class Handover(Session):
    """Nothing is committed or published until `commit`, so a failed backfill can run again."""

    def __init__(self, given: dict[str, Any], carried: State | None = None) -> None:
        self._carried = carried
        super().__init__(given, threading.Event(), Wall(), watching=False)
        self._rejected = self._run.get("counts", {}).get("rejected", 0)
        if not carried and self._run.get("counts", {}).get("records"):
            self.close()
            raise SettingError(
                f"{self._place} has taken records already, and a backfill makes history from the "
                "start: give it a new state, and a new place to publish to"
            )

    def _open_state(self, given: dict[str, Any]) -> State:
        return self._carried or super()._open_state(given)

    @contextmanager
    def working(self) -> Iterator[None]:
        with self._writing():
            self._sinks.point(self.settings, self._wiring(self.settings, []))
            yield
            self._sinks.flush()
            self._sinks.finish()

    def reject(self, letters: Iterable[DeadLetter]) -> None:
        for letter in letters:
            self._rejected += 1
            self._sinks.reject([letter], self.pipeline)

    def learn(self, plan: Plan, schema: pa.Schema, sample: Iterable[Chunk]) -> list[Chunk]:
        """Gives the predictions of the whole slices, and the models that the others begin with."""
        pipeline, slices = self.pipeline, len(plan.bounds) + 1
        learning, made, size = LearningPass(plan, pipeline), [], 0
        stride = -(-slices // _SNAPSHOTS)
        groups = groupby(sample, lambda chunk: chunk.slice)
        number, group = next(groups, (slices, iter(())))
        for turn in range(slices):
            bucket, since = plan.bucket_of(turn), turn - plan.whole_slices
            is_due = not since % stride and size <= _SNAPSHOT_BYTES * turn / slices
            if since >= 0 and (is_due or bucket > plan.bucket_of(turn - 1)):
                # It never outlives the job, and a pickle is far quicker to make than a state.
                snapshot = pickle.dumps((pipeline.model.export(), learning.schedule()))
                made.append(Chunk(MODEL, bucket, turn, snapshot))
                size += len(snapshot)
                learning.stop_explaining()
            if turn == number:
                learning.feed([chunk.body for chunk in group], bucket)
                number, group = next(groups, (slices, iter(())))
            if turn == slices - 1:
                learning.finish()
            columns, letters = learning.predictions(since < 0)
            self.reject([*learning.refused(), *letters])
            if since < 0:
                body = results.prediction_batch(schema, columns).serialize().to_pybytes()
                made.append(Chunk(RESULT, bucket, turn, body))
        return made

    def commit(self, plan: Plan, entries: Iterable[Chunk], counts: Counter[str]) -> None:
        pipeline = self.pipeline
        for chunk in entries:
            name, rows = unpack(chunk.body)
            store = pipeline.features.operators[name].store
            for row in rows:
                store.set(*row)
            store.tidy()
        for operator in pipeline.features.operators.values():
            if operator.store is not None:
                operator.expire(plan.last)
        features = plan.features.copy()
        if "history" in features:
            features["history"] = plan.operators().export()["history"]
        counts["rejected"] = self._rejected
        with pipeline.lock:
            run = pipeline.export() | {"features": features}
            pipeline.counts, pipeline.labels = Counts(counts), None
            pipeline.reassemble(run)
        assert self._checkpoints
        self._checkpoints.take(final=True)

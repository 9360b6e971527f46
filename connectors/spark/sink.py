"""A learner for Structured Streaming, with the state file and the snapshots of `streamnb run`."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, Self

from pyspark.sql import DataFrame

from streamnb.config.settings import Settings
from streamnb.engine.protocols import Opening
from streamnb.engine.wall import Wall
from streamnb.errors import StateError, shown
from streamnb.model.handle import SCORING, Handle
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.runtime import adapters, registry, resume
from streamnb.runtime.publisher import Publisher
from streamnb.state.file import State

from .batches import Position, misfit, position_of
from .learning import check, learned

logger = logging.getLogger("streamnb")

_POSITION = "spark"  # its name among a state's positions


class ModelSink:
    """Give it to `foreachBatch`. Each batch affects the stored model exactly once.

    It locks `state` until it is closed, as a `with` block does.

    Parameters
    ----------
    state
        The state file, on the driver. If it is missing, the model is restored from `publish`.
    model
        The model to start from. Once there is a state, only its parameters count.
    label, weight, time
        The columns that are not features.
    publish
        A topic or a file for `streamnb predict` to follow.
    properties
        Kafka properties for that topic, as `-X` takes them.
    keep
        How many hourly copies of the state to keep.
    accept_reset
        Go on though Spark's checkpoint folder does not fit the state.

    """

    def __init__(
        self,
        state: str | os.PathLike[str],
        model: NaiveBayes,
        label: str = "label",
        *,
        weight: str | None = None,
        time: str | None = None,
        publish: str | None = None,
        properties: Mapping[str, Any] | None = None,
        keep: int = 0,
        accept_reset: bool = False,
        entity: object = None,
    ) -> None:
        check(model, label, weight, time, entity)
        if keep < 0:
            raise ValueError(f"keep is {keep}: expected 0 or more")
        self._columns, self._accept_reset = (label, weight, time), accept_reset
        self._lock, self._stopping = threading.RLock(), threading.Event()
        self._publisher: Publisher | None = None
        path = os.fspath(state)
        with ExitStack() as cleanup:
            self._state = State(path, keep)
            cleanup.callback(self._state.close)
            parts = self._state.parts
            if publish:
                settings = Settings(state=path, kafka={"": dict(properties or {})})
                opening = Opening(settings, "publish", stopping=self._stopping)
                snapshots = registry.open_snapshots(publish, opening)
                cleanup.callback(snapshots.close)
                self._publisher = Publisher(adapters.snapshots(snapshots, publish), publish, Wall())
                parts = self._publisher.starting_point(parts)
            self._resume(model, parts)
            self._state.open(Handle(self._model).export)
            if "run" in parts and not self._state.parts:  # a restored model needs its position
                self._commit(self._model, self._run)
            self._cleanup = cleanup.pop_all()

    def _resume(self, model: NaiveBayes, parts: dict[str, Any]) -> None:
        place, (label, weight, time) = self._state.name, self._columns
        run = parts.get("run", {})
        # Columns have types, so no text stands for a missing value, for scorers either.
        stored = run.get("settings") or Settings(label=label, missing=()).remembered()
        if stored["label"] != label:
            raise ValueError(
                f"{place} was learned with the label {shown(stored['label'])}, not {shown(label)}"
            )
        if stored.get("per"):
            raise ValueError(
                f"{place} has keys, which a ModelSink cannot learn: use `streamnb run`"
            )
        new = Handle(model).export()
        given, ours = (
            resume.model_for({}, Settings(), {"model": state}, place).model
            for state in (new, parts.get("model") or new)
        )
        check(ours, label, weight, time, stored.get("entity"))
        assert isinstance(ours, NaiveBayes)
        assert isinstance(given, NaiveBayes)
        try:
            given.merge(ours.clone())
        except ValueError as error:
            raise ValueError(f"the model differs from the one in {place}: {error}") from None
        scoring = {name: getattr(given, name) for name in SCORING}
        self._model = ours.clone(scoring, include_attributes=True)
        settings = stored | {"weight": weight, "time": time}
        self._run: dict[str, Any] = {"positions": {}, "counts": {}} | run | {"settings": settings}

    def __call__(self, dataframe: DataFrame, batch_id: int) -> None:
        position = position_of(dataframe, batch_id)
        with self._lock:
            if self._stopping.is_set():
                raise ValueError("this ModelSink is closed: make a new one to resume")
            if position == self._run["positions"].get(_POSITION):
                logger.info("batch %d was learned before, and is passed over", batch_id)
                # Stateful steps upstream commit only once their rows have been read.
                dataframe.write.format("noop").mode("overwrite").save()
                model, run = self._model, self._run
            else:
                model, run = self._learn(dataframe, position)
            try:
                # Spark counts the batch as done only after both, so a replay redoes either.
                self._commit(model, run)
                if self._publisher:
                    self._publisher.publish(final=True)
            except BaseException:
                self.close()  # only a fresh start can tell how far that got
                raise

    def _learn(self, dataframe: DataFrame, position: Position) -> tuple[NaiveBayes, dict[str, Any]]:
        if problem := misfit(self._run["positions"].get(_POSITION), position):
            if not self._accept_reset:
                raise StateError(f"{self._state.name} {problem}. To go on, set accept_reset=True")
            logger.warning("%s %s. Going on, as accept_reset is set", self._state.name, problem)
        model, counts, fault = learned(dataframe, self._model, *self._columns, streaming=True)
        if fault:
            batch, rows = position["batch"], counts["rejected"]
            logger.warning("batch %d: %d rows were rejected. The first: %s", batch, rows, fault)
        return model, self._run | {
            "positions": self._run["positions"] | {_POSITION: position},
            "counts": dict(Counter(self._run["counts"]) + counts),
        }

    def _commit(self, model: NaiveBayes, run: dict[str, Any]) -> None:
        run = run | {"writer": self._publisher.writer if self._publisher else None}
        parts = {"model": Handle(model).export(), "run": run}
        self._state.commit(parts)
        self._model, self._run = model, run
        if self._publisher and Handle(model).events:
            self._publisher.committed(parts)

    def close(self) -> None:
        """Release the state file, once any batch that is under way has ended."""
        self._stopping.set()
        with self._lock:
            self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

"""Learns each partition on its executor, and merges the results on the driver."""

import logging
from collections import Counter
from typing import NamedTuple

from pyspark.sql import DataFrame, types

from streamnb.errors import EventError, shown
from streamnb.model.handle import Handle
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.state.packing import unpack

from .columns import leaves, numbered
from .partition import RESULT_SCHEMA, Task

logger = logging.getLogger("streamnb")


class Learned(NamedTuple):
    model: NaiveBayes
    counts: Counter[str]
    fault: EventError | None  # of the first row that was refused


def check(
    model: object, label: str, weight: str | None, time: str | None, entity: object = None
) -> None:
    """Refuse what cannot work, before any job starts."""
    if entity:
        raise ValueError(
            "entity needs each record in time order, and this learns its partitions side by "
            "side: use `run`, or `streamnb run`"
        )
    if not isinstance(model, NaiveBayes):
        raise ValueError(f"a {type(model).__name__} cannot be merged: use a NaiveBayes, or `run`")
    if not Handle(model).can_merge:
        raise ValueError(
            "a model with a head, dependence or calibrate cannot be merged: "
            "leave those out, or use `run`"
        )
    if Handle(model).needs_time and not time:
        raise ValueError("half_life is a duration: name the column of event times with time=")
    named = [name for name in (label, weight, time) if name]
    if not label or len(set(named)) < len(named):
        raise ValueError("label, weight and time must each name a different column")


def learned(
    dataframe: DataFrame,
    model: NaiveBayes,
    label: str,
    weight: str | None,
    time: str | None,
    *,
    streaming: bool,
) -> Learned:
    found, declared = leaves(dataframe), Handle(model).declared()
    roles = {"label": label, "weight": weight, "time": time}
    for role, name in roles.items():
        if name and name not in found:
            raise ValueError(
                f"there is no column {shown(name)} among {shown(list(found))}: check {role}="
            )
    if weight and not isinstance(found[weight].type, types.NumericType):
        kind = found[weight].type.simpleString()
        raise ValueError(f"column {shown(weight)} is {kind}: expected numbers as weights")
    special = {name: found.pop(name) for name in roles.values() if name}
    chosen = {name: leaf for name, leaf in found.items() if declared.get(name) != "ignore"}
    if not chosen:
        raise ValueError(f"there is no column to learn {shown(label)} from: select some features")
    chosen |= special

    merged = model.clone(include_attributes=True)
    # A feature keeps the kind that the model has given it, whatever its column's type is now.
    kinds = {name: kind for name, kind in Handle(merged).learned().items() if name is not None}
    blank = merged.clone({"features": kinds | declared})
    task = Task(blank, list(chosen), label, weight, time, streaming)
    results = dataframe.select(*numbered(chosen, declared)).mapInArrow(task, RESULT_SCHEMA)
    counts, fault = Counter[str](), None
    for row in results.collect():  # in the order of the partitions, which forgetting relies on
        result = unpack(row.result)
        Handle(merged).absorb(Handle.revive(result["model"]))
        counts.update(result["counts"])
        if result["fault"] and not fault:
            fault = EventError(*result["fault"])
    return Learned(merged, counts, fault)


def learn(
    dataframe: DataFrame,
    model: NaiveBayes,
    label: str = "label",
    *,
    weight: str | None = None,
    time: str | None = None,
    entity: object = None,
) -> NaiveBayes:
    """A new model that holds what `model` does, and every row that has a label.

    Each column but `label`, `weight` and `time` is a feature. A bad row raises `EventError`, and
    a model that cannot be merged raises `ValueError`. `model` itself never changes.
    """
    check(model, label, weight, time, entity)
    if dataframe.isStreaming:
        raise ValueError("the DataFrame is a stream: give a ModelSink to its foreachBatch")
    merged, counts, fault = learned(dataframe, model, label, weight, time, streaming=False)
    if fault:
        raise fault
    if counts["skipped"]:
        logger.warning("%s rows have no label, and were not learned", f"{counts['skipped']:,}")
    return merged

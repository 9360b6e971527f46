"""A model for each key, kept by Spark's own stateful operator."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import msgspec
import pandas as pd
from pyspark.sql import DataFrame, functions, types
from pyspark.sql.streaming.state import GroupState, GroupStateTimeout

from streamnb.config.options import gather
from streamnb.engine.wall import Wall
from streamnb.errors import EventError, StateError, shown
from streamnb.model.classifier import Classifier
from streamnb.model.handle import Handle
from streamnb.runtime.session import Session
from streamnb.state.packing import pack, unpack
from streamnb.state.storage import FORMAT_VERSION

from .columns import leaves, numbered

_ADDED = types.StructType(
    [
        types.StructField("prediction", types.StringType()),
        types.StructField("probabilities", types.MapType(types.StringType(), types.DoubleType())),
        types.StructField("model_version", types.LongType()),
        types.StructField("error", types.StringType()),
    ]
)
_ORDERED = types.NumericType, types.TimestampType, types.TimestampNTZType, types.DateType
# Rows cross as JSON, since pandas would round a large integer in a column that has nulls.
_JSON = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}


@dataclass(frozen=True)
class KeyUpdater:
    """What an executor does with one key's rows of a batch."""

    blank: bytes
    per: str
    settings: dict[str, Any]

    def session(self, model: Handle) -> Session:
        # Columns have types, so no text stands for a missing value. Spark writes NaN as text.
        given = gather(self.settings | {"model": model.model, "missing": "NaN"})
        return Session(given, threading.Event(), Wall())

    def __call__(
        self, key: tuple[Any, ...], chunks: Iterable[pd.DataFrame], state: GroupState
    ) -> Iterator[pd.DataFrame]:
        rows = pd.concat(chunks).sort_values("order", kind="stable")["row"].tolist()
        if not key[0]:
            error = f"a row needs a value in the column {shown(self.per)}"
            yield _frame(rows, [{"error": error}] * len(rows))
            return
        version, packed = state.get if state.exists else (FORMAT_VERSION, self.blank)
        if version > FORMAT_VERSION:
            raise StateError("Spark's checkpoint is from a newer streamnb: upgrade the executors")
        model = Handle.revive(unpack(packed))
        events = model.events
        with closing(self.session(model)) as session:
            results = [_processed(session, row) for row in rows]
        if model.events != events:
            state.update((FORMAT_VERSION, pack(model.export())))
        yield _frame(rows, results)


def _processed(session: Session, row: str) -> dict[str, Any]:
    intake = session.pipeline.intake
    try:
        made, _ = session.take(intake.events([intake.flat(msgspec.json.decode(row))]), whole=False)
        return made.dicts()[0]
    except EventError as error:
        return {"error": str(error)}


def _frame(rows: list[str], results: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame({"row": rows, "added": [msgspec.json.encode(r).decode() for r in results]})


def learn_per_key(
    dataframe: DataFrame,
    model: Classifier,
    per: str,
    label: str = "label",
    *,
    weight: str | None = None,
    time: str | None = None,
    ignore: Iterable[str] = (),
) -> DataFrame:
    """The stream, with each row scored by its key's own model, which then learns its label.

    Each value of the column `per` starts from a copy of `model`, which may be of any kind. It adds
    the columns `prediction`, `probabilities`, `model_version` and, for a bad row, `error`.
    """
    if not dataframe.isStreaming:
        raise ValueError("the DataFrame is not a stream: read it with spark.readStream")
    if not isinstance(model, Classifier):
        raise ValueError(f"model is a {type(model).__name__}: expected a NaiveBayes or a Blend")
    found, handle = leaves(dataframe), Handle(model)
    roles = {"per": per, "label": label, "weight": weight, "time": time}
    named = [name for name in roles.values() if name]
    if not (per and label) or len(set(named)) < len(named):
        raise ValueError("per, label, weight and time must each name a different column")
    for role, name in roles.items():
        if name and name not in found:
            raise ValueError(
                f"there is no column {shown(name)} among {shown(list(found))}: check {role}="
            )
    for name in dataframe.columns:
        if name.lower() in _ADDED.names:
            raise ValueError(f"there is a column {shown(name)} already: rename it or drop it")
    if handle.needs_time and not time:
        raise ValueError("half_life is a duration: name the column of event times with time=")
    if time and not isinstance(found[time].type, _ORDERED):
        kind = found[time].type.simpleString()
        raise ValueError(f"column {shown(time)} is {kind}: expected timestamps or seconds")
    left_out = [per, *([ignore] if isinstance(ignore, str) else ignore)]
    numbered(found, handle.declared())  # for its check of the types
    settings = {"label": label, "weight": weight, "time": time, "ignore": left_out}
    updater = KeyUpdater(pack(handle.export()), per, settings)
    updater.session(Handle.revive(unpack(updater.blank))).close()  # refuses on the driver

    rows = dataframe.select(
        functions.coalesce(found[per].column.cast("string"), functions.lit("")).alias("key"),
        (found[time].column if time else functions.lit(0)).alias("order"),
        functions.to_json(functions.struct("*"), _JSON).alias("row"),
    )
    scored = rows.groupBy("key").applyInPandasWithState(
        updater.__call__,
        "row string, added string",
        "version int, model binary",
        "append",
        GroupStateTimeout.NoTimeout,
    )
    return scored.select(
        functions.from_json("row", dataframe.schema, _JSON).alias("row"),
        functions.from_json("added", _ADDED).alias("added"),
    ).select("row.*", "added.*")

"""Tells a replayed batch from a new one, and both from a checkpoint that does not fit the state."""

from typing import Any, TypedDict

from pyspark.sql import DataFrame


class Position(TypedDict):
    query: str  # Spark keeps this id in the checkpoint folder, so a new folder has a new one
    batch: int


def position_of(dataframe: DataFrame, batch_id: int) -> Position:
    context: Any = getattr(dataframe.sparkSession, "sparkContext", None)
    query = context and context.getLocalProperty("sql.streaming.queryId")
    if not query:
        raise ValueError(
            "a ModelSink must be called by foreachBatch, on its thread, and not through Spark "
            "Connect: for a DataFrame that is not a stream, use `learn`"
        )
    return {"query": query, "batch": batch_id}


def misfit(stored: Position | None, new: Position) -> str | None:
    """What is wrong, unless `new` is the stored batch again or the one after it."""
    if stored and stored["query"] != new["query"]:
        return (
            "was learned under another Spark checkpoint folder, so rows may be learned twice: "
            "use that folder, or a new state and a new place to publish to"
        )
    last = stored["batch"] if stored else -1
    if new["batch"] > last + 1:
        return (
            f"lacks batches {last + 1} to {new['batch'] - 1}, which Spark will not send again: "
            "restore the newest state. Without a state file, the published one is used"
        )
    if new["batch"] < last:
        return (
            f"holds batch {last}, but Spark's checkpoint folder has gone back to {new['batch']}, "
            "so rows may be learned twice: restore the newest folder"
        )
    return None

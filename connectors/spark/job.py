"""The whole job on a DataFrame: history, context, late labels and the model."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import PurePath
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from streamnb.errors import SettingError, shown
from streamnb.runtime.partitioned import Backfill, Input, Result, Streaming

from .columns import leaves
from .datasets import ChunkFrame, chunks_in, small_batches
from .streams import ChunkStream


def features(dataframe: DataFrame, **settings: Any) -> DataFrame:
    """Each record with its label and its features as of its time, as `--examples` gives them.

    The keywords are `Engine`'s. `labels`, and each `table` and `activity`, may be a DataFrame.
    A stream gives a stream, whose state is in its checkpoint folder.
    """
    with small_batches(dataframe):
        return _frame(_job(dataframe, settings).features())


def run(dataframe: DataFrame, state: Any = None, **settings: Any) -> DataFrame:
    """The predictions, each by a model that knows nothing later than its record.

    The keywords are those of `features`. By the time it returns, `state` is there for
    `streamnb run` to go on from, and `publish` has it too. A stream renews both with each batch.
    """
    with small_batches(dataframe):
        return _frame(_job(dataframe, settings | {"state": state}).run())


def _frame(result: Result[Any]) -> DataFrame:
    task, schema = result.task, from_arrow_schema(result.schema)
    frame: DataFrame = result.dataset.frame
    return frame.mapInArrow(lambda batches: task(chunks_in(batches)), schema)


def _job(dataframe: DataFrame, settings: Mapping[str, Any]) -> Backfill[Any] | Streaming[Any]:
    spark, is_stream = dataframe.sparkSession, dataframe.isStreaming
    frames: dict[str, DataFrame] = {}

    def named(value: Any) -> Any:
        """A setting holds text, so each DataFrame in it gives way to a name."""
        if isinstance(value, DataFrame):
            frames[name := f"DataFrame {len(frames)}"] = value
            return name
        if isinstance(value, dict):
            return {key: named(item) for key, item in value.items()}
        return list(map(named, value)) if isinstance(value, list | tuple) else value

    def open_input(address: str | None) -> Input[Any]:
        found = dataframe if address is None else frames.get(address)
        if found is None:
            assert address
            if PurePath(address).suffix != ".parquet" and not os.path.isdir(address):
                raise SettingError(
                    f"{shown(address.rpartition('@')[2])} is not Parquet: read it with "
                    "spark.read, and give the DataFrame"
                )
            found = spark.read.parquet(address)
        if found.isStreaming and not is_stream:
            raise SettingError(
                "the records are a table, and another input is a stream: read both with "
                "spark.read, or the records with spark.readStream"
            )
        columns = {name: leaf.python_type for name, leaf in leaves(found).items()}
        return Input(columns, partial((ChunkStream if is_stream else ChunkFrame).read, found))

    sources = {name: named(settings.get(name)) for name in ("labels", "table", "activity")}
    partitions = int(spark.conf.get("spark.sql.shuffle.partitions") or 1)
    return (Streaming if is_stream else Backfill)({**settings, **sources}, open_input, partitions)

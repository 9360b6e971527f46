"""A stream's chunks, with each bucket's state in Spark's own stateful operator."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from pyspark import TaskContext
from pyspark.sql import DataFrame, GroupedData, Row, functions
from pyspark.sql.streaming.stateful_processor import StatefulProcessor, StatefulProcessorHandle

from streamnb.runtime.partitioned import Chunk, Reading, Step, Task

from .datasets import SCHEMA, ChunkFrame, chunk_of

_ROCKSDB = "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider"


class BucketProcessor(StatefulProcessor):
    def __init__(self, step: Step) -> None:
        self._step = step

    def init(self, handle: StatefulProcessorHandle) -> None:
        self._state = handle.getMapState("state", "key string", "body binary")
        self._initial = handle.getListState("initial", SCHEMA)  # the chunks of tables

    def handleInitialState(self, key: Any, initialState: Any, timerValues: Any) -> None:
        self._initial.appendValue(tuple(chunk_of(initialState)))

    def handleInputRows(self, key: Any, rows: Any, timerValues: Any) -> Iterator[Row]:
        context, chunks = TaskContext.get(), list(map(chunk_of, rows))
        query = context and context.getLocalProperty("sql.streaming.queryId")
        assert query
        if self._initial.exists():
            chunks += (Chunk._make([*head, bytes(body)]) for *head, body in self._initial.get())
            self._initial.clear()
        had = {name: bytes(body) for (name,), (body,) in self._state.iterator()}
        state = had.copy()
        for chunk in self._step(query, chunks, state):
            yield Row(**chunk._asdict())
        for name in had.keys() - state.keys():
            self._state.removeKey((name,))
        for name, body in state.items():
            if body is not had.get(name):
                self._state.updateValue((name,), (body,))

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class ChunkStream:
    frames: tuple[DataFrame, ...]  # the first is a stream, and any other may be a table

    @classmethod
    def read(cls, dataframe: DataFrame, reading: Reading) -> "ChunkStream":
        return cls((ChunkFrame.read(dataframe, reading).frame,))

    @property
    def frame(self) -> DataFrame:
        return reduce(lambda a, b: a.union(b), (each for each in self.frames if each.isStreaming))

    def union(self, other: "ChunkStream") -> "ChunkStream":
        return ChunkStream(self.frames + other.frames)

    def mapped(self, buckets: int, task: Task) -> "ChunkStream":
        spread = ChunkFrame(self.frame.repartitionById(buckets, "bucket"))
        return ChunkStream((spread.map(task).frame,))

    def keyed(self, buckets: int, step: Step) -> "ChunkStream":
        spark = self.frame.sparkSession
        spark.conf.set("spark.sql.streaming.stateStore.providerClass", _ROCKSDB)  # it needs that
        # Spark places a key by its hash, so each bucket takes a key that has a partition to itself.
        candidates = spark.range(0, 40 * buckets, 1, 1).selectExpr("int(id) key")
        placed = candidates.selectExpr("key", f"pmod(hash(key), {buckets}) place").collect()
        keys = {row.place: row.key for row in placed}
        key = functions.lit([keys[n] for n in range(buckets)])[functions.col("bucket")]

        def grouped(frame: DataFrame) -> GroupedData:
            return frame.withColumn("key", key).groupBy("key")

        tables = [each for each in self.frames if not each.isStreaming]
        initial = grouped(reduce(lambda a, b: a.union(b), tables)) if tables else None
        made = grouped(self.frame).transformWithState(
            BucketProcessor(step), SCHEMA, "append", "none", initial
        )
        return ChunkStream((made,))

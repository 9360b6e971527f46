"""A backfill's chunks, as the rows of a DataFrame."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame, Row, functions

from streamnb.runtime.partitioned import Chunk, Reading, Task

from .columns import leaves

SCHEMA = "channel int, bucket int, slice int, body binary"
_ARROW = pa.schema(zip(Chunk._fields, [pa.int32()] * 3 + [pa.binary()], strict=True))
_BATCH_BYTES = 1 << 21
_SMALL_BATCHES = {
    "spark.sql.execution.arrow.maxBytesPerBatch": str(_BATCH_BYTES),
    "spark.sql.inMemoryColumnarStorage.batchSize": "256",
}


@contextmanager
def small_batches(dataframe: DataFrame) -> Iterator[None]:
    """Spark sizes its batches for short rows, and would copy chunks in blocks of 80 MB."""
    conf = dataframe.sparkSession.conf
    before = {name: conf.get(name) for name in _SMALL_BATCHES}
    try:
        for name, value in _SMALL_BATCHES.items():
            conf.set(name, value)
        yield
    finally:
        for name, old in before.items():
            conf.set(name, str(old))


def chunks_in(batches: Iterable[pa.RecordBatch]) -> Iterator[Chunk]:
    for batch in batches:
        yield from map(Chunk, *(column.to_pylist() for column in batch.columns))


def chunk_of(row: Row) -> Chunk:
    return Chunk(row.channel, row.bucket, row.slice, bytes(row.body))


def _batches(chunks: Iterable[Chunk]) -> Iterator[pa.RecordBatch]:
    held: list[Chunk] = []
    size = 0
    for chunk in chunks:
        held.append(chunk)
        size += len(chunk.body)
        if size > _BATCH_BYTES:
            yield pa.record_batch(list(zip(*held, strict=True)), _ARROW)
            held, size = [], 0
    if held:
        yield pa.record_batch(list(zip(*held, strict=True)), _ARROW)


@dataclass(frozen=True)
class ChunkFrame:
    frame: DataFrame

    @classmethod
    def read(cls, dataframe: DataFrame, reading: Reading) -> "ChunkFrame":
        found = leaves(dataframe)
        names = list(found)

        def read(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            context = TaskContext.get()
            assert context
            tables = (pa.Table.from_batches([batch]).rename_columns(names) for batch in batches)
            return _batches(reading(context.partitionId(), tables))

        columns = [leaf.column.alias(f"_{index}") for index, leaf in enumerate(found.values())]
        return cls(dataframe.select(*columns).mapInArrow(read, SCHEMA))

    def map(self, task: Task) -> "ChunkFrame":
        return ChunkFrame(self.frame.mapInArrow(lambda b: _batches(task(chunks_in(b))), SCHEMA))

    def only(self, *channels: int) -> "ChunkFrame":
        return ChunkFrame(self.frame.where(functions.col("channel").isin(*channels)))

    def shuffled(self, buckets: int) -> "ChunkFrame":
        spread = self.frame.repartitionById(buckets, "bucket")
        return ChunkFrame(spread.sortWithinPartitions("slice", "channel"))

    def union(self, other: "ChunkFrame") -> "ChunkFrame":
        return ChunkFrame(self.frame.union(other.frame))

    def plus(self, chunks: list[Chunk]) -> "ChunkFrame":
        table = pa.Table.from_batches(_batches(chunks), _ARROW)
        return ChunkFrame(self.frame.union(self.frame.sparkSession.createDataFrame(table)))

    def kept(self) -> "ChunkFrame":
        return ChunkFrame(self.frame.persist(StorageLevel.DISK_ONLY))

    def release(self) -> None:
        self.frame.unpersist()

    def collect(self) -> list[Chunk]:
        return list(map(chunk_of, self.frame.collect()))

    def iterate(self) -> Iterator[Chunk]:
        return map(chunk_of, self.frame.toLocalIterator())

"""A cluster as lists in this process, so that most of its tests need no JVM."""

import pickle
import random
import uuid
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from streamnb.runtime.partitioned import Backfill, Input, Streaming

from .context import START


class Lists:
    def __init__(self, partitions):
        self.partitions = partitions

    def map(self, task):
        task = pickle.loads(pickle.dumps(task))
        return Lists([list(task(iter(chunks))) for chunks in self.partitions])

    def only(self, *channels):
        return Lists([[c for c in chunks if c.channel in channels] for chunks in self.partitions])

    def shuffled(self, buckets):
        chunks = self.collect()
        random.Random(0).shuffle(chunks)
        chunks.sort(key=lambda chunk: (chunk.slice, chunk.channel))
        return Lists([[c for c in chunks if c.bucket == n] for n in range(buckets)])

    def union(self, other):
        return Lists(self.partitions + other.partitions)

    def plus(self, chunks):
        return Lists([*self.partitions, chunks])

    def kept(self):
        return self

    def release(self):
        pass

    def collect(self):
        return [chunk for chunks in self.partitions for chunk in chunks]

    iterate = collect


def _read(table, reading):
    size = -(-len(table) // 3) or 1
    parts = [table[start : start + size].to_batches(10_000) for start in range(0, len(table), size)]
    tables = [[pa.Table.from_batches([batch]) for batch in part] for part in parts]
    return Lists([list(reading(number, part)) for number, part in enumerate(tables)])


def _columns(table):
    read_as = {pa.int64(): int, pa.float64(): float, pa.bool_(): bool, pa.string(): str}
    return {column.name: read_as.get(column.type, object) for column in table.schema}


def backfill(call, records, sources=None, buckets=3, **settings):
    """`call` is "features" or "run". `sources` has an Arrow table for each name in the settings."""

    def open_input(address):
        table = records if address is None else sources[address]
        return Input(_columns(table), partial(_read, table))

    dataset, task, schema = getattr(Backfill(settings, open_input, buckets), call)()
    batches = [batch for chunks in dataset.partitions for batch in task(iter(chunks))]
    return pa.Table.from_batches(batches, schema)


class Chain:
    """A stream, as a function of one batch's tables and of the buckets' states."""

    def __init__(self, chunks):
        self.chunks = chunks

    def union(self, other):
        return Chain(lambda *batch: self.chunks(*batch) + other.chunks(*batch))

    def _by_bucket(self, buckets, batch):
        return filter(None, Lists([self.chunks(*batch)]).shuffled(buckets).partitions)

    def mapped(self, buckets, task):
        return Chain(lambda *b: [c for p in self._by_bucket(buckets, b) for c in task(p[::-1])])

    def keyed(self, buckets, step):
        shipped, name = pickle.dumps(step), getattr(step, "func", step).__name__

        def chunks(tables, states):
            for part in self._by_bucket(buckets, (tables, states)):
                state = states.setdefault((name, *getattr(step, "args", ()), part[0].bucket), {})
                made = list(pickle.loads(shipped)(states["query"], part[::-1], state))
                states["sent"] = hash((states.get("sent"), *sorted(made)))
                yield from made

        return Chain(lambda *batch: list(chunks(*batch)))


def stream(call, records, sources=None, buckets=3, **settings):
    """The tables give only their columns. Gives a function that runs one batch: it takes the
    checkpoint, which is a dict, the batch's records, and its other tables by their names."""

    def open_input(address):
        empty = (records if address is None else sources[address])[:0]

        def read(reading):
            return Chain(lambda tables, _: _read(tables.get(address, empty), reading).collect())

        return Input(_columns(empty), read)

    chain, task, schema = getattr(Streaming(settings, open_input, buckets), call)()

    def batch(checkpoint, records, others=()):
        checkpoint.setdefault("query", uuid.uuid4().hex)
        chunks = chain.chunks({None: records, **dict(others)}, checkpoint)
        return pa.Table.from_batches(list(task(chunks)), schema)

    return batch


def table_of(rows):
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: [row.get(name) for row in rows] for name in names})


def without(rows, *names):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


def written(**tables):
    sources = {f"{name}.parquet": table_of(rows) for name, rows in tables.items()}
    for path, table in sources.items():
        pq.write_table(table, path)
    return sources


def shuffled(table):
    return table.take(np.random.default_rng(0).permutation(len(table)))


def differences(ours, theirs):
    """Between two pandas frames of examples: by column, how many values differ by over 1e-5."""
    ours, theirs = (frame.set_index("id").sort_index() for frame in (ours, theirs))
    assert ours.index.equals(theirs.index)
    assert set(ours) == set(theirs)
    counts = {}
    for name, column in ours.items():
        if column.dtype.kind == "f":
            same = np.isclose(column, theirs[name].astype(float), 1e-5, 1e-5, equal_nan=True)
        else:
            pair = column, theirs[name]
            if column.dtype.kind == "M":  # Spark writes no zone into Parquet
                pair = [pd.to_datetime(each, utc=True) for each in pair]
            same = (pair[0] == pair[1]) | (pair[0].isna() & pair[1].isna())
        counts[name] = int((~same).sum())
    return {name: count for name, count in counts.items() if count}


def payments(count, classes=2):
    """Simulated, with many ties in time. A large amount makes a 1 likely, which is known sooner."""
    chance, rows = random.Random(3), []
    for number in range(count):
        time, amount = START + 600 * (number // 3), chance.randrange(1, 100)
        label = 1 if chance.random() < (0.6 if amount > 85 else 0.02) else 0
        label = label or chance.choice([0, *range(2, classes)])
        delay = 600 * (chance.randrange(12) if label == 1 else 12)
        payer = chance.choice([None, 0, 0, 0, *range(20)])
        rows.append({"id": number, "time": time, "payer": payer, "payee": chance.randrange(20)})
        rows[-1] |= {"amount": amount, "label": label, "known": time + delay}
    return rows

"""A backfill's cluster as lists in this process, so that most of its tests need no JVM."""

import pickle
import random
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from streamnb.runtime.partitioned import Backfill, Input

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


def backfill(call, records, sources=None, buckets=3, **settings):
    """`call` is "features" or "run". `sources` has an Arrow table for each name in the settings."""

    def open_input(address):
        table = records if address is None else sources[address]
        return Input(table.column_names, partial(_read, table))

    dataset, task, schema = getattr(Backfill(settings, open_input, buckets), call)()
    batches = [batch for chunks in dataset.partitions for batch in task(iter(chunks))]
    return pa.Table.from_batches(batches, schema)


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

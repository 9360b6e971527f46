"""Streams with one field broken, as an upstream fault would break it."""

import random
import shutil
from collections import Counter
from itertools import islice

import streamnb

from .commands import read_lines
from .data import stream


def shuffled(name, seed=0):
    records = [x | {"label": y} for x, y in stream(name)]
    random.Random(seed).shuffle(records)
    return records


def changed(records, field, change):
    return [r | {field: change(r[field])} if field in r else r for r in records]


def renamed(records, field):
    return [{f"{k}_v2" if k == field else k: v for k, v in r.items()} for r in records]


def breaks(records):
    """(field, way, the broken records). Stuck is at the most common value, the hardest to see."""
    for field in {name: None for record in records for name in record if name != "label"}:
        ((mode, _),) = Counter(r[field] for r in records if field in r).most_common(1)
        if isinstance(mode, str):
            yield field, "upper-cased", changed(records, field, str.upper)
        else:
            yield field, "times 100", changed(records, field, lambda value: value * 100)
        yield field, "renamed", renamed(records, field)
        yield field, "null", changed(records, field, lambda value: None)
        yield field, "stuck", [record | {field: mode} for record in records]


def alerts_of(records, sink="alerts.jsonl", **settings):
    with streamnb.Engine(alerts=sink, **settings) as engine:
        engine.process_many(records)
    return read_lines(sink)


def number_of(alert):
    """The record at which it was raised, counted from 1."""
    return int(alert["source"].rpartition(":")[2])


def trials(records, start, length=1000, step=1):
    """For each break at `start`: (field, way, the records until it was named, all alerts)."""
    with streamnb.Engine(state="sound.db") as engine:
        engine.process_many(records[:start])
    for field, way, broken in islice(breaks(records[start : start + length]), 0, None, step):
        alerts = alerts_of(broken, state=shutil.copy("sound.db", "broken.db"))
        delay = next((number_of(a) - start for a in alerts if a["field"] == field), None)
        yield field, way, delay, alerts

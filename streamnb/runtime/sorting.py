"""Gives a file's records in the order of their times, however the file is sorted."""

import logging
import math
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..engine.intake import Intake
from ..engine.protocols import Batch, Opening, Source, Status, Unreadable
from ..errors import RunError
from ..records._events import Events, Reading
from ..records.times import Times
from ..state.packing import pack, unpack
from . import registry

logger = logging.getLogger("streamnb")

_BATCH_RECORDS = 4096
_BATCH_BYTES = 4 << 20


@dataclass
class Disorder:
    """How many of a file's records come after a later one, and by how long at most."""

    records: int = 0
    late: int = 0
    seconds: float = 0.0
    latest: float = -math.inf

    def add(self, times: NDArray[np.float64]) -> None:
        latest = np.maximum(np.maximum.accumulate(times), self.latest)
        lags = latest[times < latest] - times[times < latest]
        self.records, self.late = self.records + len(times), self.late + len(lags)
        self.seconds, self.latest = float(lags.max(initial=self.seconds)), float(latest[-1])


def _timed_batches(source: Source, opening: Opening) -> Iterator[tuple[Batch, NDArray[np.float64]]]:
    """All of them. A record without a time stays with the one before it."""
    parser = Times(opening.settings.time_format)
    parser.settled = True  # the run will ask about a time that is in doubt
    reading, intake = Reading(opening.settings, parser), Intake(opening)
    of_labels, last = opening.role == "labels", -math.inf
    while not source.status().ended:
        if not (batches := source.poll()):
            time.sleep(0.005 * (not source.status().ended))
        for batch in filter(lambda batch: len(batch.places), batches):
            records = batch.records
            events = records if isinstance(records, Events) else Events(records)
            times = np.append(last, reading.times_of(events, of_labels))
            if opening.settings.transform and np.isnan(times[1:]).all():
                times[1:] = reading.times_of(intake.events(events), of_labels)
            known = np.where(np.isnan(times), 0, np.arange(len(times)))
            times = times[np.maximum.accumulate(known)][1:]
            last = times[-1]
            yield batch, times


def disorder_of(address: str, opening: Opening) -> Disorder:
    """It reads the file, from its stored position, and leaves any notice to the next reading."""

    def is_said(record: logging.LogRecord) -> bool:
        return False

    found = Disorder()
    logger.addFilter(is_said)
    try:
        with closing(registry.open_source(address, opening)) as source:
            for _, times in _timed_batches(source, opening):
                found.add(times)
    finally:
        logger.removeFilter(is_said)
    return found


class SortedSource:
    """Reads a source to its end, into a temporary database whose sort spills to disk.

    Records of one time keep their order. It has no position, so a run cannot resume it.
    """

    def __init__(self, source: Source, opening: Opening) -> None:
        self.name, self._lane, self._ended = source.name, "", False
        self._kinds: dict[str, str] = {}
        self._database = sqlite3.connect("", check_same_thread=False)
        try:
            with self._explained():
                self._database.execute("CREATE TABLE records (time, place, record, original)")
                for batch, times in _timed_batches(source, opening):
                    self._spool(batch, times, bool(opening.settings.dead_letter))
                self._rows = self._database.execute(
                    "SELECT place, record, original FROM records ORDER BY time, rowid"
                )
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise RunError(
                f"{self._lane} could not be sorted by time ({error}): "
                "set TMPDIR to a folder with room for a few times its size, or sort it first"
            ) from None

    def _spool(self, batch: Batch, times: NDArray[np.float64], with_originals: bool) -> None:
        self._lane = batch.lane
        self._kinds |= batch.records.kinds if isinstance(batch.records, Events) else {}
        rows = (
            (
                t,
                int(batch.places[row]),
                pack(record.reason if isinstance(record, Unreadable) else record),
                batch.original(row)[1] if with_originals else None,
            )
            for row, (t, record) in enumerate(zip(times.tolist(), batch.records, strict=True))
        )
        self._database.executemany("INSERT INTO records VALUES (?, ?, ?, ?)", rows)

    def poll(self) -> list[Batch]:
        rows, size = [], 0
        with self._explained():
            for row in self._rows:
                rows.append(row)
                size += len(row[1])
                if len(rows) == _BATCH_RECORDS or size > _BATCH_BYTES:
                    break
        self._ended = not rows
        if not rows:
            return []
        places, records, originals = zip(*rows, strict=True)
        events = Events(Unreadable(r) if isinstance(r, str) else r for r in map(unpack, records))
        events.kinds = self._kinds

        def original(row: int) -> tuple[None, bytes]:
            return None, originals[row] or msgspec.json.encode(events[row], enc_hook=str)

        return [Batch(self._lane, places, events, original)]

    def status(self) -> Status:
        return Status(self._ended, [self._lane] if self._lane and not self._ended else [])

    def position(self) -> Any:
        return None

    def position_at(self, places: Mapping[str, int]) -> Any:
        return None

    def pause(self, lane: str, paused: bool) -> None:
        """A source of one lane is polled only once its last batch has been used."""

    def committed(self) -> None:
        pass

    def close(self) -> None:
        self._database.close()


def open_in_time_order(address: str, opening: Opening) -> Source:
    """As `registry.open_source`, for a run that stores nothing. A topic keeps its own order, and
    a pipe is read to its end first."""
    if not opening.settings.time or registry.scheme(address) != "file":
        return registry.open_source(address, opening)
    path = address.removeprefix("file://")
    if path != "-" and (os.path.isfile(path) or os.path.isdir(path)):
        if not (late := disorder_of(address, opening).late):
            return registry.open_source(address, opening)
        logger.info("%s has %s records out of time order: sorting it", path, f"{late:,}")
    with closing(registry.open_source(address, opening)) as source:
        return SortedSource(source, opening)

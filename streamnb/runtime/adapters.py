"""At the door, a connector with only the minimal methods is given those that the engine calls."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from ..engine.protocols import (
    Batch,
    BatchSink,
    DeadLetter,
    Opening,
    PredictionBatch,
    Record,
    RowSnapshots,
    Sink,
    Snapshots,
    Source,
    Status,
    SteeredSource,
    Unreadable,
)
from ..engine.timeline import Feed
from ..errors import RunError
from ..records._events import Events


class BufferedSource:
    """It cannot go back, so what it has given and the engine has not used is kept in `unused`.

    That is stored beside its position, after the transform, and comes first at the next start.
    """

    def __init__(self, source: Source, unused: Any, prepare: Callable[[Any], Events]) -> None:
        self._source, self._prepare, self.name = source, prepare, source.name
        self._restored = [_batch(lane, rows) for lane, rows in (unused or {}).items()]
        self._given: list[Batch] = []  # since the oldest that a checkpoint may need
        self._active: set[str] = set()  # lanes to ask again before time moves on
        self._paused: set[str] = set()
        self.unused: dict[str, list[list[Any]]] = {}
        self.committed, self.close = source.committed, source.close

    def poll(self) -> list[Batch]:
        batches, self._restored = self._restored, []
        if not (batches or self._paused):
            batches = [
                Batch(b.lane, b.places, self._prepare(b.records), b.original, b.times)
                for b in self._source.poll()
            ]
        self._given += batches
        self._active = {batch.lane for batch in batches}
        return batches

    def status(self) -> Status:
        status = self._source.status()
        behind = () if self._paused else {*status.behind, *self._active}
        return Status(status.ended and not self._restored, behind, status.lag)

    def pause(self, lane: str, paused: bool) -> None:
        self._paused = self._paused | {lane} if paused else self._paused - {lane}

    def position(self) -> Any:
        return self.position_at({})

    def position_at(self, places: Mapping[str, int]) -> Any:
        kept, self.unused = [], {}
        for batch in self._given:
            if batch.lane in self.unused or places.get(batch.lane) in batch.places:
                first = (
                    0 if batch.lane in self.unused else list(batch.places).index(places[batch.lane])
                )
                self.unused.setdefault(batch.lane, []).extend(_rows(batch, first))
                kept.append(batch)
        self._given = kept
        self.unused |= {batch.lane: _rows(batch, 0) for batch in self._restored}
        return self._source.position()


def _rows(batch: Batch, first: int) -> list[list[Any]]:
    """[place, record, time, key, value]. A record that cannot be read is its reason."""
    times = batch.times() if batch.times else [None] * len(batch.places)
    records = [batch.records[i] for i in range(first, len(batch.places))]
    return [
        [
            int(batch.places[i]),
            r.reason if isinstance(r, Unreadable) else r,
            times[i],
            *batch.original(i),
        ]
        for i, r in enumerate(records, first)
    ]


def _batch(lane: str, rows: list[list[Any]]) -> Batch:
    places, records, times, keys, values = zip(*rows, strict=True)
    events: Any = Events(Unreadable(r) if isinstance(r, str) else r for r in records)
    return Batch(lane, places, events, lambda i: (keys[i], values[i]), lambda: times)


class PlainSink(BatchSink):
    def __init__(self, sink: Sink) -> None:
        self._sink, self.name = sink, sink.name

    def write_batch(self, predictions: PredictionBatch) -> None:
        self._sink.write(predictions.objects())

    def write_records(self, records: list[Record], names: Sequence[str] = ()) -> None:
        for record in records:
            source, reason = record.get("source", ""), record.get("message", "")
            self.reject(DeadLetter(source, reason, None, msgspec.json.encode(record)))

    def alert(self, alert: Mapping[str, Any]) -> None:
        getattr(self._sink, "alert", super().alert)(alert)

    def reject(self, letter: DeadLetter) -> None:
        self._sink.reject(letter)

    def flush(self) -> Any:
        return self._sink.flush()

    def close(self) -> None:
        self._sink.close()


class WholeSnapshots:
    def __init__(self, place: Snapshots, address: str) -> None:
        self.latest, self.publish, self.close = place.latest, place.publish, place.close
        self._refusal = f"{address}: its connector cannot carry the rows of --entity or --per"

    def publish_rows(self, rows: Iterable[tuple[str, bytes | None]]) -> None:
        raise RunError(self._refusal)

    def rows(self, keys: Collection[str]) -> Iterator[tuple[str, bytes]]:
        raise RunError(self._refusal)


def sink(opened: Sink | BatchSink) -> BatchSink:
    return opened if isinstance(opened, BatchSink) else PlainSink(opened)


def snapshots(opened: Snapshots, address: str) -> RowSnapshots:
    return opened if isinstance(opened, RowSnapshots) else WholeSnapshots(opened, address)


def feed(
    source: Source, address: str, purpose: str, opening: Opening, prepare: Callable[[Any], Events]
) -> Feed:
    if isinstance(source, SteeredSource):
        return Feed(source, address, purpose, prepare)
    name = f"unused:{source.name}"
    buffered = BufferedSource(source, opening.positions.get(name), prepare)
    return Feed(buffered, address, purpose, lambda events: events, lambda: {name: buffered.unused})

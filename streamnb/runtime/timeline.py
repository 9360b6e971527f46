"""Keeps each lane filled as far as the merge needs, and says how far each source has been used."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..engine._rule import Lane, Merge, Predictions
from ..engine.protocols import Batch, Source, Status, SteeredSource, Unreadable
from ..records._events import Events
from .pipeline import Pipeline

_BUFFER_BYTES = 48 << 20  # for all the lanes of a source; one that has over its share is paused
_LANE_BYTES = 1 << 20  # but its share is at least this
_PATIENCE_SECONDS = 10.0  # with a lane that says it has records, and gives none


@dataclass
class Feed:
    """A source, and what has been read from it."""

    source: Source
    address: str
    manner: str  # "learn", "labels" or "score"
    lanes: dict[str, Lane] = field(default_factory=dict)
    status: Status = field(default_factory=Status)
    paused: set[str] = field(default_factory=set)
    silent_since: float = math.inf  # while others have waited for it

    def __post_init__(self) -> None:
        self.steered = self.source if isinstance(self.source, SteeredSource) else None

    @property
    def is_empty(self) -> bool:
        return not any(lane.size for lane in self.lanes.values())

    @property
    def is_awaited(self) -> bool:
        return any(lane.awaited and not lane.size for lane in self.lanes.values())


def _in_number_order(name: str) -> list[Any]:
    return [int(part) if part.isdigit() else part for part in re.split("([0-9]+)", name)]


class Timeline:
    def __init__(
        self,
        pipeline: Pipeline,
        feeds: list[Feed],
        outages: Collection[str],
        stored: Mapping[str, Any],
    ) -> None:
        self._pipeline, self._feeds, self._outages = pipeline, feeds, outages
        self._rule, self._merge = pipeline.rule, Merge(pipeline.rule)
        self._merge.label_next = stored.get("label_next", False)
        self._buffers = dict(stored.get("buffers", {}))
        for feed in feeds:
            for name, unused in self._buffers.pop(feed.source.name, {}).items():
                self._restore(self._lane(feed, name), unused)
        pipeline.clock.behind = bool(feeds)

    def _lane(self, feed: Feed, name: str) -> Lane:
        if name not in feed.lanes:
            feed.lanes[name] = Lane(name, feed.manner)
            self._merge.lanes = [
                each.lanes[lane]
                for each in self._feeds
                for lane in sorted(each.lanes, key=_in_number_order)
            ]
        return feed.lanes[name]

    def _add(self, feed: Feed, batch: Batch) -> None:
        pipeline, places = self._pipeline, batch.places
        events = pipeline.intake.events(batch.records)
        if pipeline.settings.time and len(events) and not pipeline.clock.timed:
            pipeline.notices.first_record(events[0])
        if events.kinds and pipeline.learning:
            pipeline.model.suggest(events.kinds)
        wanted = feed.manner == "labels" or not pipeline.settings.time
        stamps = np.array(batch.times(), float) if batch.times and wanted else None
        if isinstance(places, range):
            places = np.arange(places.start, places.stop, places.step)  # type: ignore[assignment]
        lane = self._lane(feed, batch.lane)
        lane.add(events, np.ascontiguousarray(places, np.int64), stamps, batch.original)

    def _fill(self, feed: Feed) -> bool:
        """Poll it if the merge needs that. True if it gave anything."""
        hungry = feed.is_empty or (feed.steered and feed.is_awaited)
        batches = feed.source.poll() if hungry else []
        for batch in batches:
            self._add(feed, batch)
        if hungry:
            feed.status = feed.source.status()
            for name in feed.status.behind:
                self._lane(feed, name)
        if batches:
            feed.silent_since = math.inf
        if feed.steered and (len(feed.lanes) > 1 or feed.paused):
            self._steer(feed, feed.steered)
        return bool(batches)

    def _steer(self, feed: Feed, source: SteeredSource) -> None:
        share = max(_LANE_BYTES, _BUFFER_BYTES // len(feed.lanes))
        for name, lane in feed.lanes.items():
            paused = name in feed.paused
            if paused != (lane.bytes > (share // 2 if paused else share)):
                feed.paused ^= {name}
                source.pause(name, not paused)

    def _mark(self, feed: Feed) -> bool:
        """Say which of its lanes hold the others back. True if it holds back only the clock."""
        silent = self._pipeline.wall.monotonic() - feed.silent_since > _PATIENCE_SECONDS
        cut_off = silent or feed.address in self._outages
        behind = set(feed.status.behind) if feed.manner != "score" and not cut_off else set()
        pollable = bool(feed.steered) or feed.is_empty
        for name, lane in feed.lanes.items():
            lane.awaited = name in behind and pollable
            # A source that does not say when it is behind is asked before time moves on.
            lane.watched = name in behind or (not feed.steered and lane.timed)
        return cut_off and not (feed.lanes and all(lane.size for lane in feed.lanes.values()))

    def turn(self, budget: int, polling: bool = True) -> tuple[bool, Predictions]:
        """Take some records in their order. Gives whether there was anything to do."""
        pipeline, made = self._pipeline, Predictions()
        busy = False
        for feed in self._feeds if polling else ():
            busy |= self._fill(feed)
        cut_off = sum(map(self._mark, self._feeds)) > 0
        with pipeline.lock:
            if pipeline.rule is not self._rule:
                self._rule = pipeline.rule
                self._merge.use(pipeline.rule)
            pipeline.clock.wall, pipeline.clock.cut_off = pipeline.wall.time(), cut_off
            took = self._merge.run(budget, made)
            pipeline.clock.behind = any(lane.size or lane.awaited for lane in self._merge.lanes)
            took = took or pipeline.rule.catch_up(budget, made)
            pipeline.changed |= took
        if not took and not self.is_empty:
            for feed in self._feeds:
                if feed.is_awaited:
                    feed.silent_since = min(feed.silent_since, pipeline.wall.monotonic())
        return busy or took, made

    @property
    def is_empty(self) -> bool:
        return all(feed.is_empty for feed in self._feeds)

    @property
    def ended(self) -> bool:
        return all(feed.status.ended for feed in self._feeds) and self.is_empty

    def lag(self) -> dict[str, int]:
        """Records that are unread or unused, for the lanes whose source knows."""
        return {
            name: lag + (feed.lanes[name].size if name in feed.lanes else 0)
            for feed in self._feeds
            for name, lag in list(feed.status.lag.items())
        }

    def positions(self) -> dict[str, Any]:
        found = {}
        for feed in self._feeds:
            places = {name: lane.place for name, lane in feed.lanes.items() if lane.size}
            found[feed.source.name] = (
                feed.steered.position_at(places)
                if feed.steered and places
                else feed.source.position()
            )
        return found

    def committed(self) -> None:
        for feed in self._feeds:
            feed.source.committed()

    def export(self) -> dict[str, Any]:
        """A source that cannot go back to a record has what is left of its batches stored."""
        buffers = {
            feed.source.name: {
                name: [
                    [place, record.reason if isinstance(record, Unreadable) else record, *rest]
                    for place, record, *rest in lane.unused()
                ]
                for name, lane in feed.lanes.items()
                if lane.size
            }
            for feed in self._feeds
            if not feed.steered and not feed.is_empty
        }
        return {"label_next": self._merge.label_next, "buffers": self._buffers | buffers}

    def _restore(self, lane: Lane, unused: list[list[Any]]) -> None:
        places, records, stamps, keys, values = zip(*unused, strict=True)
        events = Events(Unreadable(r) if isinstance(r, str) else r for r in records)
        lane.add(
            events, np.array(places, np.int64), np.array(stamps), lambda i: (keys[i], values[i])
        )

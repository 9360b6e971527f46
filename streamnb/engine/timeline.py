"""Keeps each lane filled as far as the merge needs, and says how far each source has been used."""

import math
import re
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from .._worker import Worker
from ..config.settings import Settings
from ..errors import RunError, shown
from ..records._events import Events
from ..records.time_units import doubt_about_unit
from ._clock import Clock
from ._lanes import Lane
from ._merge import Merge
from ._predictions import Predictions
from ._rule import Rule
from .protocols import Batch, Status, SteeredSource
from .wall import Wall

_BUFFER_BYTES = 48 << 20  # for all the lanes of a source; one that has over its share is paused
_LANE_BYTES = 1 << 20  # but its share is at least this
_PATIENCE_SECONDS = 10.0  # with a lane that says it has records, and gives none
_REMEMBERED_LANES = 10_000


class RuleHolder(Protocol):
    """Its rule and clock may be replaced while nobody holds the lock."""

    settings: Settings
    wall: Wall
    lock: threading.Lock
    rule: Rule
    clock: Clock
    changed: bool
    loading: bool  # the tables have not been read yet

    def preview(self, events: Events) -> None:
        """These have been read, and will have their turn."""


@dataclass
class Feed:
    """A source, and what has been read from it."""

    source: SteeredSource
    address: str
    purpose: str  # "learn", "labels" or "score", or a side input's, such as "table:customer"
    prepare: Callable[[Any], Events]  # a batch's records
    more_positions: Callable[[], dict[str, Any]] = dict  # to be stored with the source's
    check_first: Callable[[Events], None] = lambda events: None  # the batch that begins a lane
    lanes: dict[str, Lane] = field(default_factory=dict)
    status: Status = field(default_factory=Status)
    paused: set[str] = field(default_factory=set)
    silent_since: float = math.inf  # while others have waited for it

    @property
    def is_side(self) -> bool:
        return ":" in self.purpose

    @property
    def is_file(self) -> bool:
        return self.address != "-" and "://" not in self.address.removeprefix("file://")

    @property
    def is_empty(self) -> bool:
        return not any(lane.size for lane in self.lanes.values())

    @property
    def is_awaited(self) -> bool:
        return any(lane.starved for lane in self.lanes.values())


def _in_number_order(name: str) -> list[Any]:
    return [int(part) if part.isdigit() else part for part in re.split("([0-9]+)", name)]


def _slack(settings: Settings, feeds: list[Feed]) -> float:
    """How far out of order a file's records may be, or 0 if that does no harm."""
    if settings.label_delay:
        return max(60, settings.label_delay / 4)
    timely = settings.label_time, settings.label_due, settings.default_label, settings.entity
    has_others = any(feed.purpose == "labels" or feed.is_side for feed in feeds)
    return 86400 * (any(timely) or has_others or bool(settings.distinct))


class Timeline:
    def __init__(
        self,
        holder: RuleHolder,
        feeds: list[Feed],
        outages: Collection[str],
        stored: Mapping[str, Any],
        worker: Worker | None = None,
    ) -> None:
        """`worker` is a thread for the model."""
        self._worker = worker
        self._holder, self._feeds, self._outages = holder, feeds, outages
        self._open = feeds.copy()  # those that may still give records
        self._rule = holder.rule
        self._merge = Merge(holder.rule, stored, _slack(holder.settings, feeds))
        self._stored_lanes = dict(stored.get("lanes", {}))
        self._frontier = (
            holder.clock.latest
        )  # a new source may overlap what has been taken up to here
        self._lanes_changed = False
        self._loading = [feed for feed in feeds if feed.purpose.startswith("table:")]
        holder.clock.behind, holder.loading = bool(feeds), bool(self._loading)

    def _lane(self, feed: Feed, name: str) -> Lane:
        if name not in feed.lanes:
            stored, self._lanes_changed = self._stored_lanes.pop(name, None), True
            feed.lanes[name] = Lane(name, feed.purpose, feed.is_file, stored, self._frontier)
        return feed.lanes[name]

    def _add(self, feed: Feed, batch: Batch) -> None:
        events, places = feed.prepare(batch.records), batch.places
        self._holder.preview(events)
        wanted = feed.purpose == "labels" or feed.is_side or not self._holder.settings.time
        stamps = np.array(batch.times(), float) if batch.times and wanted else None
        if isinstance(places, range):
            places = np.arange(places.start, places.stop, places.step)  # type: ignore[assignment]
        lane = self._lane(feed, batch.lane)
        if len(places) and lane.begins_again(places[0]):
            del feed.lanes[batch.lane]
            lane = self._lane(feed, batch.lane)
        if lane.is_new:
            feed.check_first(events)
        lane.add(events, np.ascontiguousarray(places, np.int64), stamps, batch.original)

    def _fill(self, feed: Feed) -> bool:
        """Poll it if the merge needs that. True if it gave anything."""
        hungry = feed.is_empty or feed.is_awaited
        batches = feed.source.poll() if hungry else []
        for batch in batches:
            self._add(feed, batch)
        if hungry:
            feed.status = feed.source.status()
            for name in feed.status.behind:
                self._lane(feed, name)
        if batches:
            feed.silent_since = math.inf
            if not feed.is_side:
                self._check_unit(feed, batches[0])
        if len(feed.lanes) > 1 or feed.paused:
            self._steer(feed)
        return bool(batches)

    def _check_unit(self, feed: Feed, batch: Batch) -> None:
        """Steps or days that were read as seconds would let no label come due."""
        settings = self._holder.settings
        if (
            self._holder.clock.timed
            or not settings.time
            or settings.time_format
            or settings.transform
        ):
            return
        duration = max(
            settings.label_delay or 0, settings.label_wait * bool(settings.default_label)
        )
        values = (record.get(settings.time) for record in batch.records if isinstance(record, dict))
        if duration and (doubt := doubt_about_unit(values, duration, feed.status.ended)):
            raise RunError(f"{batch.lane}: {shown(settings.time)} {doubt}")

    def _steer(self, feed: Feed) -> None:
        share = max(_LANE_BYTES, _BUFFER_BYTES // len(feed.lanes))
        for name, lane in feed.lanes.items():
            paused = name in feed.paused
            if paused != (not lane.starved and lane.bytes > (share // 2 if paused else share)):
                feed.paused ^= {name}
                feed.source.pause(name, not paused)

    def _mark(self, feed: Feed) -> bool:
        """Say which of its lanes hold the others back. True if it holds back only the clock."""
        silent = self._holder.wall.monotonic() - feed.silent_since > _PATIENCE_SECONDS
        cut_off = silent or feed.address in self._outages
        behind = set(feed.status.behind) if feed.purpose != "score" and not cut_off else set()
        for name, lane in feed.lanes.items():
            lane.awaited = name in behind
        return cut_off and not (feed.lanes and all(lane.size for lane in feed.lanes.values()))

    def _arrange(self) -> None:
        """The merge gets the lanes of the open feeds, in the order in which they win ties."""
        still_open = [feed for feed in self._open if not (feed.status.ended and feed.is_empty)]
        if self._lanes_changed or len(still_open) < len(self._open):
            self._open, self._lanes_changed = still_open, False
            self._merge.lanes = [
                feed.lanes[name]
                for feed in self._open
                for name in sorted(feed.lanes, key=_in_number_order)
            ]

    def turn(self, budget: int, polling: bool = True) -> tuple[bool, Predictions]:
        """Take some records in their order. Gives whether there was anything to do."""
        holder, made = self._holder, Predictions()
        busy = polling and sum(map(self._fill, self._open)) > 0
        self._arrange()
        cut_off = sum(map(self._mark, self._open)) > 0
        with holder.lock:
            if holder.rule is not self._rule:
                self._rule = holder.rule
                self._merge.use(holder.rule)
            holder.clock.wall, holder.clock.cut_off = holder.wall.time(), cut_off
            took = self._merge.run(budget, made, self._worker)
            holder.clock.behind = any(lane.size or lane.awaited for lane in self._merge.lanes)
            took = took or holder.rule.catch_up(budget, made)
            holder.changed |= took
            if self._loading:
                self._loading = [feed for feed in self._loading if not self._is_loaded(feed, made)]
                holder.loading = bool(self._loading)
        if not took and not self.is_empty:
            for feed in self._open:
                if feed.is_awaited:
                    feed.silent_since = min(feed.silent_since, holder.wall.monotonic())
        return busy or took, made

    def _is_loaded(self, feed: Feed, made: Predictions) -> bool:
        """The rows that are left when a record is scored are waiting for their time."""
        caught_up = feed.is_empty and not feed.status.behind and feed.address not in self._outages
        return caught_up or len(made) > 0

    @property
    def is_empty(self) -> bool:
        return all(feed.is_empty for feed in self._open)

    @property
    def ended(self) -> bool:
        return all(feed.status.ended for feed in self._open) and self.is_empty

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
            source = feed.source
            found[source.name] = source.position_at(places) if places else source.position()
            found |= feed.more_positions()
        return found

    def committed(self) -> None:
        for feed in self._feeds:
            feed.source.committed()

    def export(self) -> dict[str, Any]:
        lanes = {name: lane.export() for feed in self._feeds for name, lane in feed.lanes.items()}
        latest = list((self._stored_lanes | lanes).items())[-_REMEMBERED_LANES:]
        return self._merge.export() | {"lanes": dict(latest)}

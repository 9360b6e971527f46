"""A topic as a source: every partition from stored offsets, or a share of them in a group."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from itertools import count
from typing import Any

import numpy as np

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Batch, Opening, Source, Status

from ..payloads.messages import MessageDecoder
from .address import Address, patiently
from .claims import SOURCE
from .client import BULK_RECORDS, POLL_RECORDS, Consumer, Fetched, OffsetGone, Topic, Unreachable
from .gaps import OffsetGaps, loss
from .watcher import Watcher

logger = logging.getLogger("streamnb")


def _seconds(fetched: Fetched, size: int) -> Any:
    milliseconds = np.fromiter(fetched.milliseconds(), np.int64, size)
    return np.where(milliseconds >= 0, milliseconds / 1000, np.nan)


class _TopicSource:
    _consumer: Consumer

    def __init__(self, text: str, opening: Opening) -> None:
        self._address, self._settings = Address(text, opening), opening.settings
        address, self._most = (
            self._address,
            POLL_RECORDS if opening.settings.listen else BULK_RECORDS,
        )
        # The name leaves out the servers, so that they may be spelled another way next time.
        names = (f"kafka:{address.topic}" + (f"#{n}" if n > 1 else "") for n in count(1))
        self.name = next(name for name in names if name not in opening.taken)
        self._decoder = MessageDecoder(opening, address.topic, address.properties())
        with ExitStack() as cleanup, address.explained():
            self._client = address.connect()
            cleanup.callback(self._client.close)
            cleanup.enter_context(address.claim(self._client, SOURCE))
            self._cluster = patiently(self._client.cluster_id)
            self._topic = self._describe()
            self._firsts, self._ends = self._offsets(end=False), self._offsets(end=True)
            self._start(opening.positions.get(self.name))
            cleanup.callback(lambda: self._consumer.close())
            member = isinstance(self, GroupSource)
            self._watcher = Watcher(
                self._client, address, self._topic, address.group, member, opening.outages
            )
            cleanup.callback(self._watcher.close)
            self._cleanup = cleanup.pop_all()

    def _start(self, stored: dict[str, Any] | None) -> None:
        raise NotImplementedError

    def _describe(self) -> Topic:
        topic = patiently(lambda: self._client.describe(self._address.topic))
        if topic is None:
            raise RunError(f"{self._address.text}: the topic does not exist: check its name")
        return topic

    def _offsets(self, end: bool) -> dict[int, int]:
        name, partitions = self._address.topic, self._topic.partitions
        return patiently(lambda: self._client.offsets(name, partitions, end))

    def _check_watcher(self) -> None:
        if self._watcher.fault:
            raise self._watcher.fault
        if self._watcher.topic is None:
            raise RunError(f"{self._address.text}: the topic has been deleted")

    def _lane(self, partition: int) -> str:
        return f"{self._address.topic}:{partition}"

    def _batch(self, fetched: Fetched, size: int) -> Batch:
        values = fetched.values[:size]
        return Batch(
            self._lane(fetched.partition),
            fetched.offsets[:size],
            self._decoder.decode_all(values, fetched.key, fetched.headers),
            lambda i: (fetched.key(i), values[i] or b""),
            lambda: _seconds(fetched, size),
        )

    def close(self) -> None:
        self._cleanup.close()


class AssignedSource(_TopicSource):
    def __init__(self, text: str, opening: Opening) -> None:
        self._held: set[int] = set()  # paused by the engine
        # Partitions whose offsets began anew. They rest until the engine has used what it holds
        # of them, since an old offset could not be told from a new one.
        self._rewound: set[int] = set()
        self._stored: dict[int, int] = {}  # the offsets of the last position
        super().__init__(text, opening)

    def _start(self, stored: dict[str, Any] | None) -> None:
        self._next = self._firsts | (self._verified(stored) if stored else {})
        self._consumer = self._client.consumer(self._address.topic, self._address.group)
        self._consumer.assign(self._next)
        self._finished: set[int] = set()
        self._paused: set[int] = set()
        self._asked: dict[int, int] = {}  # the high water at which the watcher was last hurried
        self._confirmed = self._next.copy()  # read from this very topic, for certain
        self._note_finished()

    def _verified(self, stored: dict[str, Any]) -> dict[int, int]:
        """The stored offsets that still hold. Losing any stops the run, unless that is accepted."""
        offsets, problem = dict(stored["offsets"]), None
        if stored["cluster"] != self._cluster:
            problem, offsets = "the stored offsets are from another cluster", {}
        elif None not in (stored["topic"], self._topic.id) and stored["topic"] != self._topic.id:
            problem, offsets = "the topic has been recreated since its offsets were stored", {}
        elif beyond := [p for p, at in offsets.items() if at > self._ends.get(p, -1)]:
            problem = (
                f"partition {beyond[0]} ends before its stored offset: it was cut or recreated"
            )
            offsets |= {p: self._ends[p] for p in beyond if p in self._ends}
        elif lost := sum(max(0, self._firsts[p] - at) for p, at in offsets.items()):
            problem = loss(lost)
        if problem and not self._settings.accept_reset:
            raise RunError(f"{self._address.text}: {problem}. To go on, add --accept-reset")
        if problem:
            logger.warning("%s: %s; going on with what is there", self._address.text, problem)
        return {p: max(at, self._firsts[p]) for p, at in offsets.items() if p in self._firsts}

    def _restart(self) -> None:
        """Check the present position as a restart would, which names whatever went wrong."""
        before, position = self._next, self._position(self._next)
        self._cluster, self._topic = patiently(self._client.cluster_id), self._describe()
        self._firsts, self._ends = self._offsets(end=False), self._offsets(end=True)
        spent = self._consumer
        self._start(position)
        spent.close()
        self._watcher.topic, self._watcher.ends = self._topic, self._ends
        same = (position["cluster"], position["topic"]) == (self._cluster, self._topic.id)
        self._rewound |= {p for p, at in before.items() if not same or self._next.get(p, 0) < at}
        self._steer()

    def poll(self) -> list[Batch]:
        if len(self._finished) == len(self._next):
            return []
        with self._address.explained():
            self._check_watcher()
            self._follow(self._watcher.topic or self._topic)
            try:
                polled, positions = self._consumer.poll(0, self._most), self._consumer.positions()
            except OffsetGone:
                self._restart()
                return []
        batches = []
        for fetched in polled:
            size = len(fetched.offsets)
            if self._settings.until_end and fetched.offsets[-1] >= self._ends[fetched.partition]:
                size = sum(offset < self._ends[fetched.partition] for offset in fetched.offsets)
            if size:
                batches.append(self._batch(fetched, size))
        for partition, at in positions.items():
            self._next[partition] = (
                min(at, self._ends[partition]) if self._settings.until_end else at
            )
        self._note_finished()
        return batches

    def _follow(self, seen: Topic) -> None:
        if seen.id != self._topic.id:
            self._restart()
        elif len(seen.partitions) > len(self._next) and not self._settings.until_end:
            new = [partition for partition in seen.partitions if partition not in self._next]
            with suppress(Unreachable):  # the next poll tries again
                firsts = self._client.offsets(self._address.topic, new, end=False)
                self._consumer.assign(firsts)
                self._next |= firsts
                self._topic = seen
                logger.info("%s now has %d partitions", self._address.text, len(self._next))

    def _note_finished(self) -> None:
        if not self._settings.until_end:
            return
        for partition, at in self._next.items():
            if at >= self._ends[partition] and partition not in self._finished:
                self._finished.add(partition)
                self._steer()

    def pause(self, lane: str, paused: bool) -> None:
        (self._held.add if paused else self._held.discard)(int(lane.rpartition(":")[2]))
        self._steer()

    def _steer(self) -> None:
        paused = (self._held | self._finished | self._rewound) & self._next.keys()
        for partition in paused ^ self._paused:
            self._consumer.pause(partition, partition in paused)
        self._paused = paused

    def status(self) -> Status:
        lag, behind, down, ends = {}, [], self._watcher.down, self._watcher.ends
        for partition, at in self._next.items():
            lane, end = self._lane(partition), ends.get(partition, self._ends.get(partition, 0))
            lag[lane] = max(0, end - at)
            if partition in self._finished:
                continue
            if down or at < end or self._settings.until_end:
                behind.append(lane)
            high = self._consumer.high_water(partition) or 0
            lag[lane] = max(lag[lane], high - at)
            # These may be of an open transaction. Only the watcher can tell.
            if end <= at < high != self._asked.get(partition) and not down:
                self._asked[partition] = high
                self._watcher.hurry()
        return Status(len(self._finished) == len(self._next), behind, lag)

    def _position(self, offsets: Mapping[int, int]) -> dict[str, Any]:
        pairs = [list(pair) for pair in sorted(offsets.items())]
        return {"cluster": self._cluster, "topic": self._topic.id, "offsets": pairs}

    def position(self) -> Any:
        return self.position_at({})

    def position_at(self, places: Mapping[str, int]) -> Any:
        # A recreated topic accepts old offsets, so check before what was read is committed.
        if self._next != self._confirmed and not self._watcher.down:
            with self._address.explained(), suppress(Unreachable):
                topic = self._client.describe(self._address.topic)
                if topic and topic.id != self._topic.id:
                    self._restart()
        self._confirmed = self._next.copy()
        unused = {p: places[self._lane(p)] for p in self._next if self._lane(p) in places}
        self._rewound &= unused.keys()
        self._steer()
        self._stored = self._next | {p: at for p, at in unused.items() if p not in self._rewound}
        return self._position(self._stored)

    def committed(self) -> None:
        if self._settings.state:
            self._watcher.report(self._stored)


class GroupSource(_TopicSource):
    """For scorers. The group keeps the offsets, which are committed once results are delivered."""

    def _start(self, stored: dict[str, Any] | None) -> None:
        self._consumer = self._client.consumer(
            self._address.topic, self._address.group, member=True
        )
        self._gaps = OffsetGaps()

    def poll(self) -> list[Batch]:
        with self._address.explained():
            self._check_watcher()
            polled = self._consumer.poll(0.02, self._most)
            self._gaps.note(polled, self._consumer.positions())
        return [self._batch(fetched, len(fetched.offsets)) for fetched in polled]

    def status(self) -> Status:
        committed = self._watcher.group_offsets
        done = self._firsts | (committed or {})
        ends = self._ends | self._watcher.ends
        lag = {self._lane(p): max(0, end - done.get(p, 0)) for p, end in ends.items()}
        # The end is the whole group's, so that a peer's partitions are taken over if it dies.
        ended = self._settings.until_end and all(done[p] >= end for p, end in self._ends.items())
        return Status(ended and committed is not None, (), lag)

    def position(self) -> Any:
        return None

    def committed(self) -> None:
        if self._watcher.down:
            return
        address, client = self._address, self._client
        with address.explained(), suppress(Unreachable):  # the next checkpoint tries again
            if lost := self._gaps.lost(
                lambda partitions: client.offsets(address.topic, partitions, end=False),
                lambda partitions: client.group_offsets(address.group, address.topic, partitions),
            ):
                logger.warning(
                    "%s: %s. The group %r goes on with what is there: raise the topic's retention, "
                    "or add scorers",
                    *(address.text, loss(lost), address.group),
                )
            self._consumer.commit()


def open_source(address: str, opening: Opening) -> Source:
    grouped = opening.role == "score" and opening.settings.group
    return GroupSource(address, opening) if grouped else AssignedSource(address, opening)

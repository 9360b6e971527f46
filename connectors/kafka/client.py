"""The narrow interface that both Kafka clients stand behind."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from streamnb.engine.errors import RunError

Headers = Sequence[tuple[str, bytes | None]]

REQUEST_SECONDS = 5.0
QUOTA_SECONDS = 120.0  # how long a broker that answers may hold everything back
POLL_RECORDS = 300  # more would keep the predictor waiting for the GIL
BULK_RECORDS = 2000  # where there is no predictor
# One fetch is out at a time, and a partition that it left out waits until it ends.
FETCH_WAIT_MS = 50
HEARTBEAT_MS = 1000
SESSION_MS = 10_000  # after which a group gives a dead scorer's partitions to the others
STANDBY_SESSION_MS = 6000  # after which a dead leader is replaced; the least that brokers allow
TRANSACTION_MS = 300_000  # an outage that lasts longer aborts the open transaction
TRANSACTION_BATCH_BYTES = 1 << 18


class KafkaFault(RunError):
    """What a client reported, when trying again will not help."""


class Unreachable(KafkaFault):
    """The cluster did not answer, or asked to try again."""


class OffsetGone(KafkaFault):
    """A partition no longer has the offset being read."""


class Topic(NamedTuple):
    id: str | None  # None before Kafka 2.8. In hexadecimal, so that both clients agree
    partitions: list[int]


@dataclass(slots=True)
class Fetched:
    """Consecutive records of one partition. What is seldom needed is read on demand."""

    partition: int
    offsets: list[int]
    values: list[bytes | None]
    key: Callable[[int], bytes | None]
    headers: Callable[[int], Headers]
    milliseconds: Callable[[], Iterable[int]]  # negative where a record has no timestamp


class Consumer(Protocol):
    """Reads committed records of one topic. After an exception, it is only closed."""

    def assign(self, offsets: Mapping[int, int]) -> None:
        """Read these partitions too, from these offsets. One that was paused is resumed."""

    def pause(self, partition: int, paused: bool) -> None:
        """A partition that is resumed goes on from its position. Call it only for a change."""

    def poll(self, seconds: float, most: int = POLL_RECORDS) -> list[Fetched]: ...

    def positions(self) -> dict[int, int]:
        """The next offset of each partition being read, past any transaction markers."""

    def high_water(self, partition: int) -> int | None:
        """The partition's end as of the last fetch, open transactions included."""

    def commit(self) -> None:
        """In a group, store `positions`. Failing is harmless: records are then scored again."""

    def close(self) -> None: ...


class Producer(Protocol):
    def send(
        self, values: Sequence[bytes | None], keys: Sequence[bytes | None], headers: Headers
    ) -> None: ...

    def pending(self, seconds: float) -> int:
        """Wait for deliveries, and give how many are left. Raises if any record was refused."""

    def close(self) -> None:
        """Drop whatever is undelivered. Raising here would hide why the run is ending."""


class Transactions(Protocol):
    """One producer for several topics. Closing that of any topic closes it.

    A method that gives False has not finished in time, and is called again.
    """

    batch_bytes: int

    def producer(self, topic: str, partitions: Sequence[int]) -> Producer: ...

    def fence(self, seconds: float) -> bool:
        """Comes first. No earlier producer of this name can commit anything afterwards."""

    def begin(self) -> None: ...

    def commit(self, seconds: float) -> bool:
        """Once every record has been delivered."""


class Member(Protocol):
    """Of a group. It reads nothing, and keeps what it is given for as long as it stays."""

    def holds(self, seconds: float) -> bool:
        """Take part for a while, and give whether it has a partition."""

    def close(self) -> None: ...


class Client(Protocol):
    """One cluster. Any thread may call it. Every method may raise KafkaFault."""

    def cluster_id(self) -> str: ...

    def describe(self, topic: str) -> Topic | None: ...

    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        """-1 partitions leaves the number to the broker. An existing topic is no error."""

    def config(self, topic: str) -> dict[str, str]:
        """The topic's settings, with the defaults that apply to it."""

    def configure(self, topic: str, name: str, value: str) -> None:
        """Change one of the topic's settings."""

    def offsets(
        self, topic: str, partitions: Sequence[int], end: bool, committed: bool = True
    ) -> dict[int, int]:
        """Where each partition begins, or where its committed records end, or all of them."""

    def group_offsets(
        self, group: str, topic: str, partitions: Sequence[int]
    ) -> dict[int, int]: ...

    def report(self, group: str, topic: str, offsets: Mapping[int, int]) -> None:
        """Store a group's offsets from outside it, from one thread at a time."""

    def consumer(self, topic: str, group: str, member: bool = False) -> Consumer:
        """Only a member needs any right to the group."""

    def producer(self, topic: str, partitions: Sequence[int], limit: int) -> Producer:
        """`limit` is the size of the largest batch that the topic takes."""

    def transactions(self, name: str, limit: int) -> Transactions: ...

    def member(self, topic: str, group: str) -> Member: ...

    def close(self) -> None: ...


def one_line(error: Any) -> str:
    return " ".join(str(error).split())[:400]

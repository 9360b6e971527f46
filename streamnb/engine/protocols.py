"""What the engine asks of a connector. docs/guides/connectors.md shows how to add one."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any, NamedTuple, Protocol, runtime_checkable

import msgspec

from ..config.settings import KEY as KEY
from ..config.settings import Settings as Settings
from ..monitor.watch import ALERT_FIELDS as ALERT_FIELDS
from ..records.decoding import Record as Record
from ..records.decoding import Unreadable as Unreadable
from ..state.packing import pack as pack
from ..state.packing import unpack as unpack
from ..state.storage import FORMAT_VERSION as FORMAT_VERSION
from ..state.storage import sync_folder as sync_folder
from .leadership import Election as Election
from .leadership import Fenced as Fenced
from .leadership import Outage as Outage

_WHOLE_VALUE_KINDS = ("multinomial", "bernoulli", "complement", "ignore")


@dataclass(slots=True)
class Batch:
    """Consecutive records of one lane: a file, or one partition of a topic."""

    lane: str  # with a place, it makes a record's `source`
    places: Sequence[int]  # line numbers or offsets
    records: Sequence[Record | Unreadable | None]  # None is skipped and counted: a tombstone
    original: Callable[[int], tuple[bytes | None, bytes]]  # the key and value at an index
    times: Callable[[], Sequence[float | None]] | None = None  # seconds since 1970


class Prediction(msgspec.Struct, gc=False, omit_defaults=True):
    id: str | None
    prediction: str | None
    probabilities: dict[str, float]
    model_version: int
    source: str
    explanation: dict[str, Any] | None = None
    score: float | None = None  # the probability of --positive
    threshold: float | None = None
    passed: dict[str, Any] | None = None  # any more fields, such as those that --pass copies
    time: str | None = None  # the record's, in ISO 8601
    has_score: bool = False  # there is a --positive, so a `score` of None is written too

    def as_dict(self) -> dict[str, Any]:
        """As it is written out, with the copied fields beside the others."""
        fields = msgspec.structs.asdict(self)
        passed, has_score = fields.pop("passed") or {}, fields.pop("has_score")
        for name in ("explanation", "score", "threshold", "time"):
            if fields[name] is None and not (name == "score" and has_score):
                del fields[name]
        return fields | passed


PREDICTION_FIELDS = ("id", "prediction", "probabilities", "model_version", "source")
PREDICTION_FIELDS += ("explanation", "score", "threshold")  # type: ignore[assignment]


def prediction_fields(settings: Settings) -> list[str]:
    """As the columns of a table. A pattern of --pass adds those that it matches."""
    names = [*PREDICTION_FIELDS[:6], *["score"] * bool(settings.positive)]
    names += ["threshold"] * (settings.threshold is not None or bool(settings.flag_rate))
    names += ["time"] * bool(settings.time) + ["decision"] * bool(settings.decide)
    names += ["challengers"] * bool(settings.challenger)
    return list(dict.fromkeys([*names, *(name for name in settings.pass_ if "*" not in name)]))


class DeadLetter(NamedTuple):
    source: str
    reason: str
    key: bytes | None
    value: bytes


@dataclass(slots=True)
class Status:
    ended: bool = False
    behind: Collection[str] = ()  # the lanes that have, or may have, more to read right now
    lag: Mapping[str, int] = field(default_factory=dict)  # in records, where that is known


@dataclass(frozen=True)
class Opening:
    """What a connector is told when it is opened."""

    settings: Settings
    role: str = "records"  # or "labels"; "score" in `streamnb predict`; a sink's flag, as "output"
    # The stored positions of every source and sink, by name. Empty on a first start.
    positions: Mapping[str, Any] = field(default_factory=dict)
    features: Mapping[str, Any] = field(default_factory=dict)  # the kinds known so far
    taken: Collection[str] = ()  # the names of the sources and sinks opened before this one
    classes: Collection[str] = ()  # the model's labels so far
    key: str | None = None  # the field by which a table's rows are found
    columns: Sequence[str] = ()  # of --examples, as far as they are known
    reading: Collection[str] = ()  # the addresses of all sources
    # A source keeps its address in here while it is unreachable, from any thread.
    outages: set[str] = field(default_factory=set)
    stopping: threading.Event = field(default_factory=threading.Event)

    @property
    def whole_fields(self) -> set[str]:
        """Those whose value is taken as it is, even if it is an object."""
        whole = [name for name, kind in self.features.items() if kind in _WHOLE_VALUE_KINDS]
        settings = self.settings
        whole += [
            n for n in settings.ignore if not any(p.startswith(f"{n}.") for p in settings.pass_)
        ]
        return {*whole, *settings.special_fields, *settings.spelled_fields}

    @property
    def time_fields(self) -> set[str | None]:
        """Those that are only read as times, so that a table may give them as seconds."""
        settings = self.settings
        times = {settings.time, settings.label_time, settings.label_due}
        return set() if settings.transform or settings.time_format else times - {*settings.pass_}


class Source(Protocol):
    """Opened at its stored position, then polled until it ends or the run stops, then closed.

    Opening and polling raise RunError for anything that should stop the run.
    """

    name: str  # under which its position is stored

    def poll(self) -> list[Batch]:
        """What is ready now. Do not wait for more."""

    def status(self) -> Status: ...

    def position(self) -> Any:
        """Plain data that points just past everything that `poll` has returned."""

    def committed(self) -> None:
        """The last `position` has been stored, and its predictions delivered."""

    def close(self) -> None: ...


@runtime_checkable
class SteeredSource(Source, Protocol):
    """All that the engine asks of a source, to read each lane only as far as the clock has come.

    One that is only a `Source` is adapted to it.
    """

    def pause(self, lane: str, paused: bool) -> None:
        """While a lane is paused, `poll` should give no more of it. A few stragglers do no harm."""

    def position_at(self, places: Mapping[str, int]) -> Any:
        """In place of `position`: from here, each of these lanes begins again at this place.

        Each place is that of a record that `poll` has returned and no checkpoint has passed.
        """


class Sink(Protocol):
    """Opened at its stored position, written to and flushed at each checkpoint, then closed.

    Alerts go to a method `alert` if it has one. Else they go to `reject`, as examples do, in JSON.
    """

    name: str

    def write(self, predictions: list[Prediction]) -> None: ...

    def reject(self, letter: DeadLetter) -> None: ...

    def flush(self) -> Any:
        """Deliver everything written, or raise RunError. Give plain data to resume from."""

    def close(self) -> None: ...


class PredictionBatch(Protocol):
    def __len__(self) -> int: ...

    def objects(self) -> list[Prediction]: ...

    def lines(self) -> bytes:
        """As JSON Lines, with no object made for any."""

    def keys(self) -> list[bytes | None]:
        """Each id in UTF-8."""


def listed(column: Any) -> list[Any]:
    if isinstance(column, list):
        return column
    if column.dtype.kind == "M":
        return [time and time.replace(tzinfo=UTC) for time in column.tolist()]
    return [None if number != number else number for number in column.tolist()]


class BatchSink:
    """All that the engine asks of a sink. One that is only a `Sink` is adapted to it."""

    name: str
    is_parallel = (
        False  # `write_batch` mostly lets go of the GIL, so another thread may take a turn
    )

    def write_batch(self, predictions: PredictionBatch) -> None:
        raise NotImplementedError

    def write_records(self, records: list[Record], names: Sequence[str] = ()) -> None:
        """Flat records, as for --examples. `names` are all the columns that are known so far."""
        raise NotImplementedError

    def write_columns(self, columns: Mapping[str, Any]) -> None:
        """The same by column: a list, or an array of floats with NaN for none, or one of times."""
        rows = zip(*map(listed, columns.values()), strict=True)
        self.write_records([dict(zip(columns, row, strict=True)) for row in rows], list(columns))

    def reject(self, letter: DeadLetter) -> None:
        raise NotImplementedError

    def alert(self, alert: Mapping[str, Any]) -> None:
        self.write_records([dict(alert)])

    def flush(self) -> Any:
        """Deliver everything written, or raise RunError. Give plain data to resume from."""

    def finish(self) -> None:
        """A run has ended, after its last checkpoint. Another may follow."""

    def close(self) -> None:
        pass


class Snapshots(Protocol):
    """A place where one learner publishes its state for others to follow."""

    def latest(self) -> dict[str, Any] | None:
        """The newest complete snapshot's parts, if it has not been returned before."""

    def publish(self, parts: dict[str, Any]) -> None:
        """Deliver a snapshot, or raise RunError. A failure leaves the previous one usable."""

    def close(self) -> None: ...


@runtime_checkable
class RowSnapshots(Snapshots, Protocol):
    """Also carries state that is too large to publish whole. Others are adapted to refuse it.

    A row never changes once it is published. A snapshot's parts name the rows that belong to it,
    so rows take effect only with the snapshot that follows them.
    """

    def publish_rows(self, rows: Iterable[tuple[str, bytes | None]]) -> None:
        """Deliver these rows by their keys, or raise RunError. None removes one."""

    def rows(self, keys: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """These rows of the snapshot that `latest` last gave, in the order of their publishing.

        One that has been removed since is left out. A key may come more than once.
        """

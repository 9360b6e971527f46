"""What the driver has found out so far. Every task gets it."""

import math
import pickle
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from ...config.settings import Settings
from ...engine.protocols import DeadLetter
from ...engine.wall import Wall
from ...features._operator import Features
from ...model.handle import Handle
from ...state.packing import unpack
from ...state.stores import Stores, temporary
from ..pipeline import Pipeline
from .carried import CarriedState

RECORD_COUNT, DELAYS, CLASS_COUNTS = 0, 1, 5  # where the overall figures begin
ROW_BITS = 36  # a place is a partition's number, and then a row's


@dataclass(frozen=True)
class Plan:
    settings: Settings
    model: bytes  # it tells each field's kind
    wall: float
    names: list[str]  # of the fields that parcels give by number
    plenty: int  # labels of a class, past which the model takes a sample of them
    is_stream: bool = False
    # From the survey.
    read: dict[str, int] = field(default_factory=dict)  # the counts of rows
    buckets: int = 1
    bounds: list[bytes] = field(default_factory=list)  # the turns between the slices of time
    first: float = -math.inf
    last: float = math.inf
    kept_from: float = math.inf  # records from this time on may be waiting in the state
    features: dict[str, Any] = field(default_factory=dict)  # what each operator starts from
    # From the join.
    classes: list[str] = field(default_factory=list)  # as history orders them
    class_turns: list[bytes] = field(default_factory=list)  # when it meets each
    counts: list[list[float]] = field(default_factory=list)  # the overall figures before each slice
    whole_slices: int = 0  # the first ones, which are scored and learned in full
    # From the operators: by name, a bit for each kind of cell as a feature, then as a named field.
    kinds: dict[str, int] = field(default_factory=dict)

    @cached_property
    def lanes(self) -> list[str]:
        sides = (f"{flag}:{name}" for flag, name, _ in self.settings.side_inputs)
        return ["records", "labels", *sides]

    @property
    def spelled(self) -> list[str]:
        return self.settings.spelled_fields

    @cached_property
    def visits(self) -> list[list[int]]:
        """For each entity, its fields' places among a record's named cells."""
        settings = self.settings
        entities = dict.fromkeys([*settings.entity_names, *(name for name, _ in settings.counted)])
        return [list(map(self.spelled.index, settings.fields_of(name))) for name in entities]

    def bucket_of(self, slice_number: int) -> int:
        return slice_number * self.buckets // (len(self.bounds) + 1)

    def letter(self, lane: int, place: int, error: Exception, record: Any) -> DeadLetter:
        partition, row = divmod(place, 1 << ROW_BITS)
        source = f"{self.lanes[lane]}[{partition}]:{row + 1}"
        return DeadLetter(source, str(error), None, msgspec.json.encode(record, enc_hook=str))

    def pipeline(
        self, snapshot: bytes | None = None, carried: CarriedState | None = None
    ) -> Pipeline:
        """One that stores nothing for good. With a snapshot, it is that model's scorer."""
        clock = {
            "now": self.first,
            "latest": self.first,
            "timed": self.is_stream or self.first > -math.inf,
        }
        model, schedule = pickle.loads(snapshot) if snapshot else (unpack(self.model), None)
        stored = {"time": clock, "features": self.features, "labels": {"schedule": schedule}}
        stored |= carried.parts.get("run", {}) if carried else {}
        stores = carried.stores if carried else Stores(temporary())
        pipeline = Pipeline(not snapshot, Wall(), {}, watching=False)
        pipeline.assemble(Handle.revive(model), self.settings, stored, stores)
        return pipeline

    def operators(self) -> Features:
        """They have the overall figures of the end, and no entity's."""
        features = self.pipeline().features
        if history := features.operators.get("history"):
            overall = self.counts[-1]
            labels, delays = overall[CLASS_COUNTS:-1], overall[DELAYS:CLASS_COUNTS]
            history.assume(overall[RECORD_COUNT], self.classes, labels, delays)
        return features

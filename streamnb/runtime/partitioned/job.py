"""What a table and a stream have in common: the settings, the inputs, and the first plan."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

import pyarrow as pa

from ...config.options import gather
from ...state.packing import pack
from . import refusals
from .dataset import Chunk, Reading
from .handover import Handover
from .plan import Plan

PLENTY = 20_000

D = TypeVar("D")


class Input(NamedTuple, Generic[D]):
    columns: dict[str, type]  # int, float, bool, str for text and times, or else object
    read: Callable[[Reading], D]


class Result(NamedTuple, Generic[D]):
    """The task gives each partition's rows."""

    dataset: D
    task: Callable[[Iterable[Chunk]], Iterator[pa.RecordBatch]]
    schema: pa.Schema


class Job(ABC, Generic[D]):
    """`keywords` are those of `Engine`. `open_input` takes one of their sources, or None for the
    records. Whatever cannot be honoured is refused before the cluster has any work."""

    def __init__(
        self,
        keywords: Mapping[str, Any],
        open_input: Callable[[str | None], Input[D]],
        most_buckets: int,
    ) -> None:
        self._given = gather(keywords)
        self._open_input, self._most_buckets = open_input, most_buckets

    def features(self) -> Result[D]:
        return self._carried_out(self._own(learning=False), learning=False)

    def run(self) -> Result[D]:
        return self._carried_out(self._own(learning=True), learning=True)

    @abstractmethod
    def _carried_out(self, own: dict[str, Any], learning: bool) -> Result[D]: ...

    def _own(self, learning: bool) -> dict[str, Any]:
        """The settings, less the sources, which the cluster reads."""
        refusals.check_given(self._given, learning)
        own = {name: value for name, value in self._given.items() if name != "labels"}
        for flag in own.keys() & {"table", "activity"}:
            own[flag] = tuple((name, "") for name, _ in own[flag])
        return own

    def _planned(self, handover: Handover) -> tuple[Plan, list[tuple[int, Input[D]]]]:
        """Gives each input with its lane."""
        settings = replace(handover.settings, model=None, kafka={})
        addresses = dict(self._given.get("table", ())), dict(self._given.get("activity", ()))
        inputs = [(0, self._open_input(None))]
        inputs += [(1, self._open_input(address)) for address in self._given.get("labels", ())]
        for lane, (flag, name, _) in enumerate(settings.side_inputs, 2):
            if address := addresses[flag == "activity"].get(name):
                inputs.append((lane, self._open_input(address)))
        names = list(dict.fromkeys(name for _, each in inputs for name in each.columns))
        plan = Plan(settings, pack(handover.model.export()), time.time(), names, PLENTY)
        for lane, each in inputs:
            refusals.check_input(settings, plan.lanes[lane], list(each.columns))
        return plan, inputs

"""The event rule over a table in any order, as a chain of passes that a cluster runs side by side.

1. Each input is read where it lies, and surveyed: the slices of time, and the layout of features.
2. By each table's key, records get its columns.
3. By id, labels are joined, which tells when history takes each.
4. By slice of time, each record gets the counts of all that came before it.
5. By the value of each entity, the operators give the features.
6. On the driver, one model learns a sample of the records, in their order.
7. By slice of time, each record is put together, and scored by a model from before that slice.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Generic, NamedTuple, TypeVar

import pyarrow as pa

from ...config.options import gather
from ...engine.protocols import DeadLetter
from ...errors import RunError
from ...state.packing import pack, unpack
from . import refusals, results, survey, tasks
from .dataset import LETTERS, REPORT, ROWS, SAMPLE, STORE, Chunk, Dataset, Reading
from .handover import Handover
from .plan import Plan

PLENTY = 20_000

D = TypeVar("D", bound=Dataset)


class Input(NamedTuple, Generic[D]):
    columns: list[str]
    read: Callable[[Reading], D]


class Result(NamedTuple, Generic[D]):
    """The task gives each partition's rows."""

    dataset: D
    task: Callable[[Iterable[Chunk]], Iterator[pa.RecordBatch]]
    schema: pa.Schema


class Backfill(Generic[D]):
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
        self._kept: list[D] = []

    def features(self) -> Result[D]:
        return self._carried_out(learning=False)

    def run(self) -> Result[D]:
        return self._carried_out(learning=True)

    def _carried_out(self, learning: bool) -> Result[D]:
        refusals.check_given(self._given, learning)
        own = {name: value for name, value in self._given.items() if name != "labels"}
        for flag in own.keys() & {"table", "activity"}:
            own[flag] = tuple((name, "") for name, _ in own[flag])
        handover = Handover(own)
        try:
            plan, inputs = self._planned(handover)
            with handover.working():
                plan, joined, counts = self._joined(plan, inputs, handover)
                enriched, kinds = self._enriched(plan, joined)
                rows = enriched.only(ROWS)
                if learning:
                    sample = enriched.union(joined).only(SAMPLE).shuffled(plan.buckets)
                    rows = rows.plus(handover.learn(plan, sample.iterate()))
                    schema = results.prediction_schema(plan)
                    task = partial(results.predictions, plan)
                else:
                    schema = results.example_schema(plan, kinds)
                    task = partial(results.examples, plan, schema)
                if plan.kept_from <= plan.last:
                    stored = enriched.union(joined) if plan.settings.table else enriched
                    handover.commit(plan, stored.only(STORE).iterate(), counts)
            self._kept.pop()  # the result is worked out from it, as often as it is asked for
            return Result(rows.shuffled(plan.buckets), task, schema)
        finally:
            while self._kept:
                self._kept.pop().release()
            handover.close()

    def _planned(self, handover: Handover) -> tuple[Plan, list[tuple[int, Input[D]]]]:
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
            refusals.check_input(settings, plan.lanes[lane], each.columns)
        return plan, inputs

    def _reported(self, dataset: D) -> tuple[D, list[Any], int]:
        """Work it out. Gives what its partitions found, and how many dead letters it holds."""
        self._kept.append(kept := dataset.kept())
        reports = [unpack(chunk.body) for chunk in kept.only(REPORT).collect()]
        return kept, [r["found"] for r in reports], sum(r["letters"] for r in reports)

    def _joined(
        self, plan: Plan, inputs: list[tuple[int, Input[D]]], handover: Handover
    ) -> tuple[Plan, D, Any]:
        def reject(dataset: D, count: int) -> None:
            if count:
                letters = dataset.only(LETTERS).iterate()
                handover.reject(DeadLetter(*unpack(chunk.body)) for chunk in letters)

        parts = [each.read(partial(tasks.read, plan, lane)) for lane, each in inputs]
        read, surveys, letters = self._reported(reduce(lambda a, b: a.union(b), parts))
        reject(read, letters)
        if not any(report["early"] for report in surveys):
            raise RunError("the table has no record that could be taken")
        plan = survey.after_reading(plan, surveys, self._most_buckets)
        rows = read.only(ROWS).map(partial(tasks.check, plan))
        for table in range(len(plan.settings.table)):
            rows = rows.shuffled(plan.buckets).map(partial(tasks.join_table, plan, table))
        rows = rows.shuffled(plan.buckets).map(partial(tasks.join_labels, plan))
        joined, joins, letters = self._reported(rows)
        reject(joined, letters)
        return survey.after_joining(plan, joins), joined, survey.totals(surveys, joins)

    def _enriched(self, plan: Plan, joined: D) -> tuple[D, dict[str, int]]:
        rows = joined.only(ROWS).shuffled(plan.buckets).map(partial(tasks.count, plan))
        task = partial(tasks.enrich, plan)
        enriched, reports, _ = self._reported(rows.shuffled(plan.buckets).map(task))
        kinds: dict[str, int] = {}
        for name, bits in (item for report in reports for item in report.items()):
            kinds[name] = kinds.get(name, 0) | bits
        return enriched, kinds

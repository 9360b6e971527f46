"""The event rule over a table in any order, as a chain of passes that a cluster runs side by side.

1. Each input is read where it lies, and surveyed: the slices of time, and the layout of features.
2. By each table's key, records get its columns.
3. By id, labels are joined, which tells when history takes each.
4. By slice of time, each record gets the counts of all that came before it.
5. By the value of each entity, the operators give the features.
6. On the driver, one model learns a sample of the records, in their order.
7. By slice of time, each record is put together, and scored by a model from before that slice.
"""

from collections import Counter
from contextlib import ExitStack, closing
from functools import partial, reduce
from typing import Any, TypeVar

from ...engine.protocols import DeadLetter
from ...errors import RunError
from ...state.packing import unpack
from . import results, survey, tasks
from .dataset import LETTERS, REPORT, ROWS, SAMPLE, STORE, Dataset
from .handover import Handover
from .job import Input, Job, Result
from .plan import Plan

D = TypeVar("D", bound=Dataset)


def _reported(dataset: D, handover: Handover | None, cleanup: ExitStack) -> tuple[D, list[Any]]:
    """Work it out, and keep it. Gives what its partitions found."""
    cleanup.callback((kept := dataset.kept()).release)
    reports = [unpack(chunk.body) for chunk in kept.only(REPORT).collect()]
    if handover and any(report["letters"] for report in reports):
        handover.reject(DeadLetter(*unpack(chunk.body)) for chunk in kept.only(LETTERS).iterate())
    return kept, [report["found"] for report in reports]


class Backfill(Job[D]):
    def _carried_out(self, own: dict[str, Any], learning: bool) -> Result[D]:
        with closing(Handover(own)) as handover, ExitStack() as cleanup, ExitStack() as last:
            plan, inputs = self._planned(handover)
            with handover.working():
                plan, joined, counts = self._joined(plan, inputs, handover, cleanup)
                rows = joined.only(ROWS).shuffled(plan.buckets).map(partial(tasks.count, plan))
                rows = rows.shuffled(plan.buckets).map(partial(tasks.enrich, plan))
                enriched, reports = _reported(rows, None, last)
                plan, rows = survey.after_enriching(plan, reports), enriched.only(ROWS)
                schema = (results.prediction_schema if learning else results.example_schema)(plan)
                if learning:
                    sample = enriched.union(joined).only(SAMPLE).shuffled(plan.buckets)
                    models = handover.learn(plan, schema, sample.iterate())
                if plan.kept_from <= plan.last:
                    stored = enriched.union(joined) if plan.settings.table else enriched
                    # They are counted as they settle.
                    counts["learned"] -= handover.pipeline.waiting.get("known", 0)
                    handover.commit(plan, stored.only(STORE).iterate(), counts)
            if learning:  # only now, as they may fill much of the driver's heap
                rows = rows.plus(models)
            last.pop_all()  # the result is worked out from it, as often as it is asked for
        task = partial(results.predictions if learning else results.examples, plan, schema)
        return Result(rows.shuffled(plan.buckets), task, schema)

    def _joined(
        self, plan: Plan, inputs: list[tuple[int, Input[D]]], handover: Handover, cleanup: ExitStack
    ) -> tuple[Plan, D, Counter[str]]:
        parts = [each.read(partial(tasks.read, plan, lane)) for lane, each in inputs]
        read, surveys = _reported(reduce(lambda a, b: a.union(b), parts), handover, cleanup)
        if not any(report["early"] for report in surveys):
            raise RunError("the table has no record that could be taken")
        plan = survey.after_reading(plan, surveys, self._most_buckets)
        rows = read.only(ROWS).map(partial(tasks.check, plan))
        for table in range(len(plan.settings.table)):
            rows = rows.shuffled(plan.buckets).map(partial(tasks.join_table, plan, table=table))
        rows = rows.shuffled(plan.buckets).map(partial(tasks.join_labels, plan))
        joined, joins = _reported(rows, handover, cleanup)
        counts = sum((Counter(report["counts"]) for report in joins), Counter(plan.read))
        return survey.after_joining(plan, joins), joined, counts

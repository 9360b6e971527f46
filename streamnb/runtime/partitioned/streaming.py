"""The passes of a backfill over each batch of a stream, with state that the cluster carries on.

The cluster runs a batch as one query, so the driver cannot step in between the passes. Instead each
report goes to every bucket, and they all work out the same plan. steps.py has what they do.
"""

import os
from contextlib import closing
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar

from ...model.handle import Handle
from ...state.packing import unpack
from ...state.storage import FORMAT_VERSION
from . import carried, priming, refusals, results, steps
from .dataset import Stream
from .handover import Handover
from .job import Job, Result

S = TypeVar("S", bound=Stream)

_PLACES = ("state", "publish", "dead_letter")
_CHANGEABLE = ("threshold", "decide", "stake", "skip_labels")


class Streaming(Job[S]):
    def _carried_out(self, own: dict[str, Any], learning: bool) -> Result[S]:
        refusals.check_stream(own)
        for name in _PLACES:  # an executor opens them, in a folder of its own
            if own.get(name) and own[name] != "-" and "://" not in own[name]:
                own[name] = os.path.abspath(own[name])
        if own.get("state"):
            carried.check_copy(own["state"], None)
        with closing(Handover({n: v for n, v in own.items() if n not in _PLACES})) as handover:
            plan, inputs = self._planned(handover)
            blank, declared = handover.model.export(), handover.model.declared()
        lanes = {lane: each.columns for lane, each in inputs}
        plan = priming.primed(plan, lanes, declared)
        plan = replace(plan, is_stream=True, buckets=self._most_buckets)
        layout = {n: v for n, v in plan.settings.remembered().items() if n not in _CHANGEABLE}
        layout |= {"columns": [plan.names, plan.features], "streamnb's format": FORMAT_VERSION}
        layout |= {"spark.sql.shuffle.partitions": plan.buckets, "call": learning}
        schema = (results.prediction_schema if learning else results.example_schema)(plan)
        kinds = Handle.revive(unpack(plan.model)).kinds()
        texts = {name: kind for name, kind in kinds.items() if lanes[0].get(name) is str}
        work = steps.Steps(plan, layout, own, blank, texts, schema, learning)

        parts = [each.read(partial(work.read, lane)) for lane, each in inputs]
        rows = reduce(lambda a, b: a.union(b), parts)
        for table in range(len(plan.settings.table)):
            rows = rows.keyed(plan.buckets, partial(work.join_table, table))
        rows = rows.keyed(plan.buckets, work.join_labels).mapped(plan.buckets, work.count)
        rows = rows.keyed(plan.buckets, work.enrich)
        rows = rows.keyed(plan.buckets, work.learn if learning else work.settle)
        return Result(rows, partial(results.decoded, schema), schema)

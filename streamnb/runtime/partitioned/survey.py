"""The driver's sums: from the partitions' reports to the plan for the next passes."""

import math
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from ...state.packing import pack
from ._labelling import PrimingPass
from .plan import CLASS_COUNTS, DELAYS, RECORD_COUNT, Plan

_SLICES = 256  # while that leaves each between these numbers of rows
_SLICE_ROWS = 2_000, 60_000
_BUCKET_ROWS = 200_000
_EARLY_RECORDS = 256
_CLASSES = 9  # that history tells apart, the last standing for all later ones


def _bounds(reports: list[dict[str, Any]]) -> list[bytes]:
    """Without its last byte, a turn sorts before all the parcels of its row."""
    turns = sorted((turn[:-1], report["weight"]) for report in reports for turn in report["turns"])
    if not turns:
        return []
    before = np.cumsum([weight for _, weight in turns])
    rows = np.clip(before[-1] / _SLICES, *_SLICE_ROWS)
    return sorted({turns[i][0] for i in before.searchsorted(np.arange(rows, before[-1], rows))})


def _read(reports: list[dict[str, Any]]) -> dict[str, int]:
    counted = [report for report in reports if report["lane"] < 2]
    return {
        "records": sum(r["rows"] for r in counted),
        "skipped": sum(r["skipped"] for r in counted),
    }


def of_batch(reports: list[dict[str, Any]], clock: float) -> dict[str, Any]:
    """A stream's next plan, as its fields. Labels are small, and may be read far ahead of their
    records, so they move the clock only in a batch that shows the records to have caught up."""
    lane = clock > -math.inf and not any(r["rows"] for r in reports if r["lane"] == 0)
    last, bounds = (
        max([clock, *(r["last"] for r in reports if r["lane"] == lane)]),
        _bounds(reports),
    )
    times = {"first": clock, "last": last}
    return times | {"bounds": bounds, "whole_slices": len(bounds) + 1, "read": _read(reports)}


def after_reading(plan: Plan, reports: list[dict[str, Any]], most_buckets: int) -> Plan:
    settings, timely = plan.settings, [report for report in reports if report["lane"] < 2]
    first, last = min(r["first"] for r in timely), max(r["last"] for r in timely)
    # An id is held for a second wait after its default, in case its real label comes yet.
    held = settings.label_wait * (1 + bool(settings.default_label)) * bool(settings.id)
    plan = replace(
        plan,
        buckets=min(most_buckets, 1 + math.ceil(sum(r["rows"] for r in reports) / _BUCKET_ROWS)),
        bounds=_bounds(reports),
        read=_read(reports),
        first=first,
        last=last,
        kept_from=last - held if settings.state or settings.publish else math.inf,
    )
    pipeline = plan.pipeline()
    priming = PrimingPass(plan, pipeline)
    early = sorted(row for report in reports for row in report["early"])[:_EARLY_RECORDS]
    pioneers = {
        (report["lane"], turn): body for report in reports for turn, body in report["pioneers"]
    }
    with closing(pipeline.stores):
        priming.teaching = True
        priming.feed([body for _, body in early], 0)
        priming.teaching = False
        priming.feed(list(pioneers.values()), 0)
    names = [*plan.names, *(name for report in reports for name in report["names"])]
    features = {
        name: state and state | ({"tally": None} if "tally" in state else {})
        for name, state in pipeline.features.export().items()
    }
    return replace(
        plan,
        model=pack(pipeline.model.export()),
        names=list(dict.fromkeys([*names, *priming.finish()])),
        features=features,
    )


def after_joining(plan: Plan, reports: list[dict[str, Any]]) -> Plan:
    met = {plan.settings.positive: b""} if plan.settings.positive else {}
    for turn, label in sorted((t, c) for r in reports for c, t in r["first_turns"].items()):
        met.setdefault(label, turn)
    classes = list(met)[:_CLASSES]
    counts = np.zeros((len(plan.bounds) + 2, CLASS_COUNTS + len(classes) + 1))
    for report in reports:
        counts[0, RECORD_COUNT] += report.get("earlier", 0)
        counts[1:, RECORD_COUNT] += report["records"]
        for number, label, count, firsts, delays in report["tallies"]:
            c = classes.index(label) if label in classes else len(classes) - 1
            counts[number + 1, CLASS_COUNTS + c] += count
            counts[number + 1, DELAYS + 2 * (c > 0) :][:2] += delays, firsts
    counts = counts.cumsum(0)
    pipeline = plan.pipeline()
    with closing(pipeline.stores):
        if history := pipeline.features.operators.get("history"):
            for known in range(1, len(classes) + 1):
                history.assume(0, classes, [0] * known)
    return replace(
        plan,
        names=list(dict.fromkeys([*plan.names, *PrimingPass(plan, pipeline).finish()])),
        classes=classes,
        class_turns=[met[label] for label in classes],
        counts=counts.tolist(),
        whole_slices=int(counts[:-1, RECORD_COUNT].searchsorted(plan.plenty)),
    )


def carried_on(reports: list[dict[str, Any]]) -> dict[str, Any]:
    """A bucket's reports of joining, summed as one of the time before the next batch's slices."""
    tallies: dict[str, Any] = {}
    for _, label, *sums in (tally for report in reports for tally in report["tallies"]):
        tallies[label] = np.add(tallies.get(label, 0), sums).tolist()
    past, batches = reports[0], reports[0].get("batches", 0) + 1
    earliest = bytes(2) + batches.to_bytes(8)  # a late record must not reorder the classes
    turns = {label: earliest + turn for label, turn in reports[-1]["first_turns"].items()}
    return {
        "batches": batches,
        "earlier": past.get("earlier", 0) + sum(reports[-1]["records"]),
        "records": 0,
        "tallies": [[-1, label, *sums] for label, sums in tallies.items()],
        "first_turns": turns | (past["first_turns"] if batches > 1 else {}),
    }


def after_enriching(plan: Plan, reports: list[dict[str, int]]) -> Plan:
    kinds: dict[str, int] = {}
    for name, bits in (item for report in reports for item in report.items()):
        kinds[name] = kinds.get(name, 0) | bits
    return replace(plan, kinds=kinds)

"""A stream's layout must be fixed before its first row, so made-up rows stand for its columns."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ...errors import SettingError, shown
from ...state.packing import unpack
from . import survey, tasks
from .dataset import LETTERS, REPORT, ROWS, Chunk
from .plan import Plan

Columns = Mapping[str, type]

_TIME = 1.6e9


def _value(name: str, kind: type, is_key: bool, declared: Any) -> Any:
    """All keys spell alike, so that the rows meet."""
    if kind in (int, float):
        return kind(1 if is_key else 1.5)
    if is_key or declared in ("gaussian", "histogram") or isinstance(declared, list | tuple):
        return "1"
    if kind in (bool, str) or declared:
        return False if kind is bool else "x"
    raise SettingError(
        f"the stream's column {shown(name)} is not numbers, strings, booleans or times, nor the "
        "words of a declared text feature: convert it or drop it"
    )


def _rows(plan: Plan, lane: int, columns: Columns, declared: Mapping[str, Any]) -> pa.Table:
    settings, (flag, _, name) = plan.settings, plan.lanes[lane].partition(":")
    keys, prefix = ([name], f"{name}.") if flag == "table" else (settings.entity_fields, "")
    row = {n: _value(n, kind, n in keys, declared.get(prefix + n)) for n, kind in columns.items()}
    if lane:
        return pa.Table.from_pylist([row | {settings.time: _TIME}])
    row = {key: value for key, value in row.items() if key not in settings.special_fields}
    row[settings.label] = settings.positive or "0"
    rows = [
        row | {settings.time: _TIME + n, settings.label_time: _TIME + n, settings.id: n}
        for n in (0, 1)
    ]
    return pa.Table.from_pylist([{key: row[key] for key in row if key} for row in rows])


def _outcome(chunks: Iterable[Chunk]) -> tuple[list[Chunk], list[Any]]:
    """Gives the rows, and what was found."""
    made = list(chunks)
    if letters := [unpack(chunk.body) for chunk in made if chunk.channel == LETTERS]:
        raise SettingError(f"the stream's columns do not fit the settings: {letters[0][1]}")
    reports = [unpack(chunk.body)["found"] for chunk in made if chunk.channel == REPORT]
    return [chunk for chunk in made if chunk.channel == ROWS], reports


def primed(plan: Plan, lanes: Mapping[int, Columns], declared: Mapping[str, Any]) -> Plan:
    """The rows go through a table's passes, in this process."""
    prompt = replace(plan.settings, label_delay=None, time_format=None, state=None, publish=None)
    trial = replace(plan, settings=prompt)
    rows, reports = _outcome(
        chunk
        for lane, columns in lanes.items()
        if lane != 1
        for chunk in tasks.read(trial, lane, 0, [_rows(plan, lane, columns, declared)])
    )
    trial = survey.after_reading(trial, reports, 1)
    rows, _ = _outcome(tasks.check(trial, rows))
    for table in range(len(prompt.table)):
        rows, _ = _outcome(tasks.join_table(trial, rows, table))
    rows, reports = _outcome(tasks.join_labels(trial, rows))
    trial = survey.after_joining(trial, reports)
    trial = survey.after_enriching(
        trial, _outcome(tasks.enrich(trial, tasks.count(trial, rows)))[1]
    )
    return replace(
        plan, model=trial.model, names=trial.names, features=trial.features, kinds=trial.kinds
    )

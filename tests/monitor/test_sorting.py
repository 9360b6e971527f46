"""A backtest reads a file in the order of its times."""

import json
from contextlib import closing
from pathlib import Path

from support.backtests import DAY, events
from support.commands import write_lines

from streamnb.config.settings import Settings
from streamnb.engine.protocols import Opening, Unreadable
from streamnb.runtime import sorting


def read(path, **settings):
    """The source, and the place and the record of all that it gives."""
    opening = Opening(Settings(time="time", **settings))
    with closing(sorting.open_in_time_order(path, opening)) as source:
        found = []
        while not source.status().ended:
            for batch in source.poll():
                found += zip(batch.places, batch.records, strict=True)
    return source, found


def test_it_is_stable_and_a_record_without_a_time_stays_with_the_one_before():
    times = [None, "2024-01-03", "soon", "2024-01-01", "2024-01-03", "2024-01-01T01:00+01:00"]
    lines = [json.dumps({"time": time, "label": 1}) for time in times]
    Path("in.jsonl").write_text("\n".join([*lines, "{", ""]))
    _, found = read("in.jsonl")
    assert [place for place, _ in found] == [1, 4, 6, 7, 2, 3, 5]
    assert isinstance(dict(found)[7], Unreadable)


def test_a_file_that_is_in_order_is_read_as_it_is():
    source, found = read(str(write_lines("in.jsonl", events(50))))
    assert not isinstance(source, sorting.SortedSource)
    assert len(found) == 50


def test_the_times_may_come_from_the_transform():
    write_lines("in.jsonl", [{"day": day, "label": 1} for day in (3, 1, 2)])
    _, found = read("in.jsonl", transform=lambda record: record | {"time": record["day"] * DAY})
    assert [record for _, record in found] == [{"day": day, "label": 1} for day in (1, 2, 3)]


def test_disorder_is_measured_across_batches():
    write_lines(
        "in.jsonl", [{"time": 2e9 - 10_000 + i % 10_000, "label": 1} for i in range(20_000)]
    )
    found = sorting.disorder_of("in.jsonl", Opening(Settings(time="time")))
    assert (found.records, found.late, found.seconds) == (20_000, 9_999, 9_999)

"""A backtest reads a file in the order of its times."""

import json
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from support.backtests import DAY, FLAGS, backtest, events, invoke
from support.commands import read_lines, run, write_lines

from streamnb.config.settings import Settings
from streamnb.engine.protocols import Opening, Unreadable
from streamnb.runtime import sorting

WRITERS = {
    "jsonl": lambda frame, path: write_lines(path, frame.to_dict("records")),
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv.gz": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "de.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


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


def figures(*arguments):
    found = backtest(*arguments)
    return {name: found[name] for name in ("records", "log_loss", "roc_auc", "features", "periods")}


@pytest.mark.parametrize("form", WRITERS)
def test_a_file_sorted_by_entity_or_label_gives_the_same_backtest(form):
    frame = pd.DataFrame(events(500))
    frame["time"] = pd.to_datetime(frame.time, unit="s").astype(
        "M8[s]" if form == "parquet" else str
    )
    WRITERS[form](frame, f"a.{form}")
    WRITERS[form](frame.sort_values(["label", "shop"]), f"b.{form}")
    flags = *FLAGS, "--entity=shop"
    assert figures(f"b.{form}", *flags) == figures(f"a.{form}", *flags)


def test_a_labels_file_is_sorted_by_its_label_times():
    records = events(500)
    labels = [{"id": r["id"], "at": r["time"] + DAY, "label": r.pop("label")} for r in records]
    write_lines("in.jsonl", records)
    write_lines("a.jsonl", labels)
    write_lines("b.jsonl", sorted(labels, key=lambda label: label["label"]))
    flags = "in.jsonl", "--id=id", "--time=time", "--label-time=at", "--positive=1"
    assert figures(*flags, "--labels=b.jsonl") == figures(*flags, "--labels=a.jsonl")


def test_a_bad_row_keeps_its_line_and_its_text():
    records = events(500)[::-1]
    records[6]["amount"] = "much"
    write_lines("in.jsonl", records)
    invoke("backtest", "in.jsonl", *FLAGS, "--dead-letter=dead.jsonl")
    (letter,) = read_lines("dead.jsonl")
    assert letter["source"] == "in.jsonl:7"
    assert "e493" in json.dumps(letter)


def test_a_pipe_is_sorted_too():
    write_lines("a.jsonl", events(500))
    text = "".join(f"{json.dumps(record)}\n" for record in events(500)[::-1])
    piped = json.loads(run("backtest", "-", *FLAGS, "--json", stdin=text).stdout)
    assert piped["log_loss"] == figures("a.jsonl", *FLAGS)["log_loss"]

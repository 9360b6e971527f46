"""Every way to write a time gives that time, or one message that asks."""

import math
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.commands import write_lines
from support.files import learn, letters_of, refused, written

from streamnb import Engine, EventError
from streamnb.records.time_units import doubt_about_unit
from streamnb.records.times import AmbiguousTime, Times

NOW = 1711893900  # 2024-03-31T14:05Z


def utc(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def read(value, form=None):
    """By the Python reader, and by the compiled one, which takes over after the first time."""
    with Engine(time="t", **({"time_format": form} if form else {})) as engine:
        engine.process_many([{"t": value, "x": 1}] * 2)
        assert engine._session.pipeline.clock.now == Times(form).seconds("t", value)
        return engine._session.pipeline.clock.now


def in_each_format(records):
    rows = [list(records[0]), *(record.values() for record in records)]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    pd.DataFrame(records).to_parquet("in.parquet")
    return write_lines("in.jsonl", records), written("in.csv", text), "in.parquet"


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "2024-03-31T14:05:00z": NOW,
        "2024-03-31t14:05:00.25z": NOW + 0.25,
        "2024-03-31T16:05:00+02:00[Europe/Paris]": NOW,
        "2024-03-31T16:05+02:00[!Europe/Paris][u-ca=hebrew]": NOW,
        "2024-03-31T14:05:00Z[Asia/Tokyo]": NOW,
        "2024-03-31T14:05:00Z[UTC][!u-ca=gregory][_a=b-c]": NOW,
        "2024-03-31T19:35:00+05:30[+05:30]": NOW,
        "2024-03-31T16:05:00[Europe/Paris]": NOW,
        "2024-03-31 10:05:00.000 America/New_York": NOW,
        "2024-03-31 16:05:00 +0200 UTC": NOW,
        "2024-03-31T09:05:00\u221205:00": NOW,
        "2024-03-31T14:05:00-00:00": NOW,
        "20240331T140500Z": NOW,
        "2024-091T14:05Z": NOW,
        "2024091T1605+02": NOW,
        "2024-W13-7T14:05": NOW,
        "+002024-03-31T14:05:00Z": NOW,
        "2024-03-31T14:04,5": NOW - 30,
        "2024-03-31T14.25": NOW + 600,
        "2024-03-31+02:00": utc(2024, 3, 30, 22),
        "2024-03-31Z": utc(2024, 3, 31),
        "2024-03-31": utc(2024, 3, 31),
        "2024-03": utc(2024, 3, 1),
        "2016-12-31T23:59:60Z": utc(2017, 1, 1),
        "2016-12-31T15:59:60.5-08:00": utc(2017, 1, 1) + 0.5,
        "20161231T235960Z": utc(2017, 1, 1),
        "2024-02-29T24:00:00": utc(2024, 3, 1),
        "2023-12-31T24:00:00.000+01:00": utc(2023, 12, 31, 23),
        "31/12/2023 24:00": utc(2024, 1, 1),
    }.items(),
)
def test_the_standards_spellings_are_read(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-31T24:00:01", "2024-03-31T25:00:00", "2024-03-31T14:60:00", "2023-366"),
        *("2024-03-31T14:05:61", "2024-03-31T14:05:00[Mars/Olympus]", "2023-02-29"),
        *("2024-03-31T14:05:00Z[!secret=1]", "2024-03-31T14:05:00[../x]", "2024-03-31T14:05+24"),
    ],
)
def test_what_they_forbid_is_refused(text):
    with pytest.raises(EventError, match="field 't'"):
        Times().seconds("t", text)


@pytest.mark.parametrize(
    ("value", "form", "expected"),
    [
        (14102100, "%y%m%d%H", utc(2014, 10, 21)),
        (20240331, "%Y%m%d", utc(2024, 3, 31)),
        (20240331.0, "%Y%m%d", utc(2024, 3, 31)),
        (931104, "%y%m%d", utc(1993, 11, 4)),
        (202403, "%Y%m", utc(2024, 3, 1)),
        (2024091, "%Y%j", utc(2024, 3, 31)),
        (31032024, "%d%m%Y", utc(2024, 3, 31)),
        (2024033114, "%Y%m%d%H", utc(2024, 3, 31, 14)),
        (202403311405, "%Y%m%d%H%M", NOW),
        (240331140500, "%y%m%d%H%M%S", NOW),
        (20240331140500, "%Y%m%d%H%M%S", NOW),
    ],
)
def test_a_number_that_spells_a_date_stops_the_run_with_its_format(value, form, expected):
    for source in in_each_format([{"t": value, "x": 1, "label": "a"}] * 3):
        assert f"--time-format {form}," in refused(source, time="t", state=None)
    assert read(value, form) == expected


def test_a_count_of_seconds_may_pass_such_a_number():
    records = [{"t": t, "x": 1, "label": "a"} for t in (86400, 14102100, 20240331)]
    assert learn(write_lines("in.jsonl", records), time="t")["learned"] == 3


def test_a_format_of_digits_restores_a_lost_zero_and_takes_no_other_number():
    assert read(50102, "%y%m%d") == utc(2005, 1, 2)
    with pytest.raises(EventError, match="expected %Y%m%d"):
        Times("%Y%m%d").seconds("t", 20241399)


@pytest.mark.parametrize(
    ("value", "unit", "expected"),
    [
        (19813, "days", utc(2024, 3, 31)),
        ("45382.5", "excel", utc(2024, 3, 31, 12)),
        (743, "hours", 743 * 3600),
        (2, "weeks", 14 * 86400),
        (90, "minutes", 5400),
        (14102100, "seconds", 14102100),
        (1500, "milliseconds", 1.5),
        (NOW * 10**9, "nanoseconds", NOW),
        (NOW * 1000, "days", NOW),
        ("2024-03-31T14:05:00", "days", NOW),
        (-315619200000, None, utc(1960, 1, 1)),
        (200_000_000_000, None, 2e8),
    ],
)
def test_a_unit(value, unit, expected):
    assert read(value, unit) == expected


def test_labels_come_due_among_steps_that_have_a_unit():
    records = [{"step": step, "x": 1, "label": "a"} for step in range(1, 101)]
    with Engine(time="step", time_format="hours", label_delay="1d") as engine:
        assert engine.process_many(records)[-1]["model_version"] == 100 - 25


@pytest.mark.parametrize(
    ("values", "duration", "complete", "asks"),
    [
        (range(1, 744), 3600, True, True),
        ([1] * 2000 + [2] * 1000, 3600, False, True),
        ([str(19800 + i // 9) for i in range(900)], 7 * 86400, False, True),
        (range(1, 744), 60, True, False),
        (range(4000), 86400, False, False),
        (range(1, 50), 86400, True, False),
        (range(NOW, NOW + 500), 86400, True, False),
        (["2024-03-31"] * 500, 86400, True, False),
    ],
)
def test_small_times_that_never_span_the_wait_are_in_doubt(values, duration, complete, asks):
    assert bool(doubt_about_unit(values, duration, complete)) == asks


LAST = 253402214400
NEVER = [
    *("9999-12-31", "9999-12-31T23:59:59.9999999Z", "9999-12-31T24:00:00-05:00", "12/31/9999"),
    *("2999-01-01", "infinity", "+292278994-08-17T07:12:55.807Z", "out of range: 99", 99991231),
    *(LAST, LAST * 1000, (LAST + 86399) * 10**6, 221845392000, 2**63 - 1),
]


@pytest.mark.parametrize("never", NEVER)
def test_a_label_that_never_became_known_is_not_learned(never):
    records = [{"id": i, "t": NOW + i, "known": never, "x": 1, "label": "a"} for i in range(3)]
    for source in in_each_format(records):
        counts = learn(source, id="id", time="t", label_time="known", state=None)
        assert (counts["scored"], counts["learned"], counts["rejected"]) == (3, 0, 0)


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([date(9999, 12, 31)]),
        pl.Series([datetime(9999, 12, 31, 23, tzinfo=UTC)]).dt.convert_time_zone("Asia/Tokyo"),
        pl.Series([2**31 - 1], dtype=pl.Int32).cast(pl.Date),
        pa.array([2**62], pa.timestamp("us")),
        [np.datetime64("12000-01-01")],
    ],
)
def test_nor_is_one_with_a_typed_time(column):
    columns = {"t": [NOW], "known": column, "x": [1], "label": ["a"]}
    makers = {pl.Series: pl.DataFrame, list: lambda c: [{k: v[0] for k, v in c.items()}]}
    with Engine(time="t", label_time="known") as engine:
        engine.process_many(makers.get(type(column), pa.table)(columns))
        counts = engine._session.pipeline.counts.export()
        assert (counts["scored"], engine._session.pipeline.clock.now) == (1, NOW)
        assert engine.process({"t": NOW + 1, "x": 1})["model_version"] == 0


@pytest.mark.parametrize(
    ("known", "due", "learned"),
    [(None, "2024-04-01", 1), (None, "9999-12-31", 0), (NOW + 1, "9999-12-31", 1)],
)
def test_a_due_time_is_no_feature_and_may_mean_never(known, due, learned):
    with Engine(time="t", label_time="known", label_due="due") as engine:
        engine.process({"t": NOW, "known": known, "due": due, "x": 1, "label": "a"})
        assert engine.process({"t": NOW + 10**6, "x": 1})["model_version"] == learned
        assert set(engine.model._kinds()) <= {"x"}


@pytest.mark.parametrize("never", ["9999-12-31", LAST, LAST * 1000, "infinity"])
def test_a_record_of_that_time_is_refused_by_its_field(never):
    for source in in_each_format([{"at": never, "x": 1, "label": "a"}]):
        assert letters_of(source, time="at", state=None)[-1]["reason"].startswith("field 'at'")


@pytest.mark.parametrize("form", [None, "%Y%m%d", "days"])
@pytest.mark.parametrize(
    "none", ["0001-01-01", 0, "0", "0000-00-00 00:00:00", -62135596800000, -(2**63), "-infinity"]
)
def test_a_label_time_that_means_none_is_long_ago(none, form):
    assert -math.inf < Times(form).outcome("known", none, NOW) <= 0


@pytest.mark.parametrize(("value", "form"), [(19820, "days"), (20240407, "%Y%m%d")])
def test_a_label_time_in_another_unit_than_its_records_is_asked_about(value, form):
    asking = pytest.raises(AmbiguousTime, match=f"'known'.*--time-format {form}")
    with Engine(time="t", label_time="known") as engine, asking:
        engine.process({"t": NOW * 1000, "known": value, "x": 1, "label": "a"})
    assert Times(form).outcome("known", value, NOW) == utc(2024, 4, 7)


def test_so_is_that_of_a_bare_label():
    with Engine(id="id", time="t", label_time="known") as engine:
        engine.process({"id": 1, "t": "2024-03-31", "x": 1})
        with pytest.raises(AmbiguousTime, match="%Y%m%d"):
            engine.process({"id": 1, "known": 20240407, "label": "a"})

"""Times that are out of place, and sources that overlap."""

import random

import pytest
from support.commands import inspect, read_lines, refusal, run, write_lines
from support.payments import SETTINGS, payments, unlabelled
from support.timed import said

from streamnb import Engine
from streamnb.engine.errors import RunError

HOUR, DAY = 3600, 86400
LATE = SETTINGS | {"label_delay": "1d", "entity": "who"}
RECORDS = payments(1500, seconds=HOUR)


def replayed(records, name="in.jsonl", **settings):
    with Engine(**LATE | settings) as engine:
        counts = engine.run(write_lines(name, records), output="out.jsonl")["counts"]
    return counts, said(read_lines("out.jsonl"))


@pytest.mark.parametrize("places", [[0], [700], [700, 701, 702], [1490]])
def test_a_row_dated_far_ahead_is_set_aside_and_harms_no_other(places):
    wild = [r | {"t": r["t"] + 365 * DAY * (r["id"] in places)} for r in RECORDS]
    counts, made = replayed(wild, dead_letter="dead.jsonl")
    assert counts["rejected"] == len(places)
    assert "days ahead of the records around it" in read_lines("dead.jsonl")[0]["reason"]
    assert made == replayed([r for r in RECORDS if r["id"] not in places])[1]


def test_a_row_a_little_ahead_is_taken_with_its_neighbours():
    counts, made = replayed([r | {"t": r["t"] + 5 * DAY * (r["id"] == 700)} for r in RECORDS])
    assert (counts["ahead"], counts["late"], counts["rejected"]) == (1, 0, 0)
    assert made[710][2] == replayed(RECORDS)[1][710][2]


def test_a_real_gap_is_believed():
    gapped = [r | {"t": r["t"] + 365 * DAY * (r["id"] >= 700)} for r in RECORDS]
    counts, made = replayed(gapped)
    assert (counts["rejected"], counts["ahead"], made[700][2]) == (0, 0, 700)


@pytest.mark.parametrize("field", ["who", "label"])
def test_a_run_stops_at_a_file_that_is_not_in_time_order(field):
    with pytest.raises(
        RunError, match=r"in.jsonl:\d+: the file is not in time order.*Sort it by time"
    ):
        replayed(sorted(RECORDS, key=lambda record: record[field]))


def test_a_little_disorder_is_borne():
    rng = random.Random(0)
    counts, _ = replayed(sorted(RECORDS, key=lambda record: record["t"] + rng.uniform(0, 5 * HOUR)))
    assert (counts["learned"], counts["rejected"]) == (1500, 0)


@pytest.mark.parametrize("size", [1500, 20_000])
@pytest.mark.parametrize("id_", ["id", None])
def test_an_export_that_overlaps_a_backfill_is_skipped_there(size, id_):
    records = [r | {"t": r["t"] // HOUR * HOUR} for r in payments(size, seconds=900)]
    settings = {"id": id_, "ignore": "id", "label_wait": "2d"}
    with Engine(state="whole.db", **LATE | settings) as engine:
        whole = engine.run(write_lines("whole.jsonl", records))["counts"]
    cut = size * 2 // 3 + 1  # between two records of one hour
    with Engine(state="s.db", **LATE | settings) as engine:
        engine.run(write_lines("backfill.jsonl", records[:cut]))
    with Engine(state="s.db") as engine:
        counts = engine.run(write_lines("export.jsonl", records[size // 5 :]))["counts"]
    assert (counts["overlap"], counts["scored"]) == (cut - size // 5, size - cut)
    assert inspect("s.db")["counts"]["learned"] == whole["learned"]
    assert inspect("s.db")["classes"] == inspect("whole.db")["classes"]


def test_other_records_of_the_same_time_are_no_overlap():
    for seed in range(2):
        records = [r | {"id": f"{seed}-{r['id']}"} for r in payments(20_000, seed, 900)]
        with Engine(state="s.db", **SETTINGS, label_wait="1d") as engine:
            assert engine.run(write_lines(f"{seed}.jsonl", records))["counts"]["learned"] == 20_000


def test_an_overlap_learns_no_fraud_as_good_and_still_takes_new_labels():
    settings = SETTINGS | {"default_label": "ok", "label_wait": "3d", "state": "s.db"}
    with Engine(**settings) as engine:
        engine.run(
            write_lines("backfill.jsonl", [*RECORDS[:990], *map(unlabelled, RECORDS[990:1000])])
        )
    again = [
        *map(unlabelled, RECORDS[:990]),
        *RECORDS[990:],
        {"t": RECORDS[-1]["t"] + 9 * DAY, "z": 0},
    ]
    with Engine(**settings) as engine:
        assert engine.run(write_lines("later.jsonl", again))["counts"]["overlap"] == 990
    assert inspect("s.db")["classes"] == {
        y: sum(r["label"] == y for r in RECORDS) for y in ("ok", "bad")
    }


def test_steps_that_would_be_read_as_seconds_stop_the_run():
    path = write_lines("in.jsonl", [r | {"t": 1 + r["id"] // 3} for r in RECORDS])
    assert "--time-format days, hours" in refusal("run", path, "--time=t", "--label-delay=7d")
    log = run(
        "run", path, "--time=t", "--label-delay=7d", "--time-format=hours", "--state=s.db"
    ).stderr
    assert "993 learned" in log


def test_a_positive_that_is_no_class_is_named(caplog):
    path = write_lines("in.jsonl", RECORDS[:200])
    log = run("run", path, "--positive=Bad", status=2).stderr
    assert "'Bad' is not among the classes ['bad', 'ok']" in log
    with Engine(positive="fraud") as engine:
        engine.run(path)
    assert "'fraud' is not among the classes ['bad', 'ok']" in caplog.text


def test_a_scorer_does_not_miss_labels():
    run("run", write_lines("in.jsonl", RECORDS[:20]), "--state=s.db", "--ignore=id")
    assert "no record has" not in run("predict", "s.db", "in.jsonl", "--output=-").stderr

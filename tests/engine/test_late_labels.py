import random

import pytest
from support.commands import inspect, parsed, run, write_lines
from support.records import assert_holds, features, made_up

import streamnb

HOUR = 3600
JOIN = ["--id", "id", "--state", "s.db"]
TIMED = [*JOIN, "--time", "t", "--label-wait", "1h"]


def feed(records, *flags, status=0):
    """Append to one file and run again, so that each call is a restart."""
    return run("run", write_lines("in.jsonl", records, "a"), *flags, status=status)


def test_either_order_across_restarts():
    records = [record | {"id": index} for index, record in enumerate(made_up(3000))]
    halves = [features(r) | {"id": r["id"]} for r in records]
    halves += [{"id": str(r["id"]), "label": r["label"]} for r in records]
    random.Random(0).shuffle(halves)
    for start in range(0, 6000, 2000):
        feed(halves[start : start + 2000], *JOIN)
    assert_holds("s.db", records)
    assert inspect("s.db")["waiting"] == {"features": 0, "labels": 0, "learned": 3000}


def test_the_four_rows_of_the_rule():
    records = [
        {"id": 1, "x": 1, "label": "a"},
        {"id": 2, "x": 2},
        {"id": 2, "x": "ignored", "label": "b"},
        {"id": 3, "label": "b", "x": None},
        {"id": 3, "x": 3},
        {"x": 4},
    ]
    predictions = parsed(feed(records, *JOIN, "--output", "-").stdout)
    assert [(p["id"], p["model_version"]) for p in predictions] == [
        *[("1", 0), ("2", 1), ("3", 2), (None, 3)]
    ]
    assert_holds("s.db", [{"x": x, "label": y} for x, y in [(1, "a"), (2, "b"), (3, "b")]])


def test_a_labels_source_gives_only_labels():
    write_lines("labels.jsonl", [{"id": 1, "label": "a", "by": "hand"}, {"id": 2}])
    result = feed([{"id": 1, "x": 5}], *JOIN, "--labels", "labels.jsonl", status=1)
    assert "labels.jsonl:2: a record from --labels needs the field 'label'" in result.stderr
    assert_holds("s.db", [{"x": 5, "label": "a"}])


def test_metrics_use_the_prediction_made_at_the_time():
    feed([{"c": "p", "label": "a"}, {"id": 1, "c": "q"}], *JOIN)
    feed([{"c": "q", "label": "b"}] * 2 + [{"id": 1, "label": "b"}], *JOIN)
    assert inspect("s.db")["metrics"]["overall"]["confusion"] == {"b": {"a": 2, "b": 1}}


def test_a_repeat_is_ignored_unless_it_relabels():
    records = [{"id": i, "x": i * i, "label": "a"} for i in range(4)]
    feed([*records, records[1], {"id": 2, "label": "b"}], *JOIN)
    assert_holds("s.db", records)
    assert inspect("s.db")["counts"]["repeated"] == 2
    more = [{"id": 7, "x": 1, "label": "a"}, {"id": 8, "label": "a"}, {"id": 8, "label": "c"}]
    feed(more, *JOIN, "--relabel")
    feed([{"id": 7, "label": "b"}, {"id": 7, "label": "b"}, {"id": 8, "x": 2}], *JOIN)
    assert_holds("s.db", [*records, {"x": 1, "label": "b"}, {"x": 2, "label": "c"}])
    facts = inspect("s.db")
    assert (facts["counts"]["relabelled"], facts["counts"]["repeated"]) == (1, 3)
    assert facts["metrics"]["overall"]["confusion"]["a"] == {"a": 3}


def test_waits_end_by_event_time_and_are_counted():
    early = [
        {"id": 1, "x": 1, "t": 0},
        {"id": 2, "label": "a", "t": 0},
        {"id": 3, "x": 3, "label": "a", "t": 0},
        {"id": 4, "x": 4, "t": 0},
        {"id": 5, "x": 5, "t": 0},
    ]
    feed(early, *TIMED)
    assert inspect("s.db")["waiting"] == {"features": 3, "labels": 1, "learned": 1}
    late = [{"id": 4, "label": "b", "t": HOUR}, {"id": 5, "label": "b", "t": HOUR + 1}]
    log = feed(late, *TIMED).stderr
    assert "2 expired without a label, 1 labels expired without features, 1 learned ids" in log
    assert_holds("s.db", [{"x": 3, "label": "a"}, {"x": 4, "label": "b"}])


@pytest.mark.parametrize("slow", ["features", "labels"])
def test_the_slowest_source_sets_the_time(slow):
    records = [r | {"id": i, "t": 60 * i} for i, r in enumerate(made_up(4000))]
    padding = {name: {"pad": "x" * 400 * (name == slow)} for name in ("features", "labels")}
    write_lines("in.jsonl", [features(r) | {"id": r["id"]} | padding["features"] for r in records])
    labels = [{"id": r["id"], "label": r["label"], "t": r["t"] + 600} for r in records]
    write_lines("labels.jsonl", [label | padding["labels"] for label in labels])
    run("run", "in.jsonl", "--labels", "labels.jsonl", *TIMED, "--ignore", "pad")
    assert_holds("s.db", made_up(4000))
    assert inspect("s.db")["waiting"]["learned"] == 61


def test_the_default_label_comes_when_the_wait_ends():
    flags = [*TIMED, "--default-label", "ok", "--relabel"]
    feed(
        [{"id": i, "x": i, "t": 0} for i in range(3)] + [{"id": 0, "label": "bad", "t": 9}], *flags
    )
    assert inspect("s.db")["classes"] == {"bad": 1}
    feed([{"id": 9, "x": 9, "t": HOUR + 1}], *flags)
    assert inspect("s.db")["classes"] == {"bad": 1, "ok": 2}
    feed([{"id": 1, "label": "bad", "t": HOUR + 2}], *flags)
    assert inspect("s.db")["classes"] == {"bad": 2, "ok": 1}


def test_without_a_state_every_wait_ends_with_the_input():
    result = feed([{"id": 1, "x": 1}, {"id": 2, "x": 2}], "--id", "id", "--default-label", "ok")
    assert "2 learned with the default label" in result.stderr


def test_a_time_far_ahead_is_refused_before_it_ends_every_wait():
    result = feed(
        [{"id": 1, "x": 1, "t": 0}, {"id": 2, "x": 1, "t": "9999-01-01"}], *TIMED, status=1
    )
    assert "over a year ahead" in result.stderr
    assert inspect("s.db")["waiting"]["features"] == 1


def test_a_blend_learns_from_its_predictions_at_the_time_across_a_restart():
    records = [record | {"id": index} for index, record in enumerate(made_up(400))]
    library, lines = streamnb.Blend(), []
    for index, record in enumerate(records):
        library.predict_one(features(record))
        lines.append(features(record) | {"id": index})
        if index >= 30:
            late = records[index - 30]
            library.learn_one(features(late), late["label"])
            lines.append({"id": late["id"], "label": late["label"]})
    feed(lines[:300], *JOIN, "--model", "blend")
    feed(lines[300:], *JOIN)
    assert streamnb.load("s.db")._weights() == library._weights()
    assert "gaussian, half-life 100" in run("inspect", "s.db").stdout


def test_dead_letters_keep_the_inputs_order():
    records = [{"id": 1, "x": 1, "label": "a"}, {"id": 2, "x": "word"}, {"id": []}, {"x": "more"}]
    letters = parsed(feed(records, *JOIN, "--dead-letter", "-").stdout)
    assert [letter["source"] for letter in letters] == [f"in.jsonl:{line}" for line in (2, 3, 4)]

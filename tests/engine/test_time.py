"""The law: a prediction depends only on what was known at its record's time."""

import random
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from river import evaluate, metrics
from support import timed
from support.commands import read_lines, write_lines
from support.data import FULL, sized, stream
from support.timed import START, WAYS, said

import streamnb
from streamnb.runtime import checkpoint, runner

SEEDS = range(12 if FULL else 2)


def settings_of(way, seed):
    history = {"entity": "who", "memory": "1m,10m,1h"} if seed % 2 else {}
    model = {"model": "blend"} if seed % 4 == 2 else {}
    return {"time": "t"} | WAYS[way] | history | model


def one_by_one(events, labels, settings):
    with streamnb.Engine(**settings) as engine:
        return said(map(engine.process, sorted(events + labels, key=lambda record: record["t"])))


def split(rng, records, parts):
    chosen = [rng.randrange(parts) for _ in records]
    return [[r for r, c in zip(records, chosen, strict=True) if c == part] for part in range(parts)]


def padded(rng, records):
    width = rng.choice([0, 40, 900])
    return [record | {"pad": "." * width} for record in records]


def from_files(rng, name, events, labels, settings):
    files = [
        [
            write_lines(f"{name}{kind}{n}.jsonl", padded(rng, part))
            for n, part in enumerate(split(rng, records, rng.randint(1, 3)))
            if part
        ]
        for kind, records in enumerate([events, labels])
    ]
    settings = settings | {"state": f"{name}.db", "output": f"{name}.jsonl", "ignore": "pad"}
    restarts = timed.with_restarts(rng, files[0], labels=files[1], **settings)
    return read_lines(f"{name}.jsonl"), restarts


@pytest.fixture
def small_steps(monkeypatch):
    def take(rng):
        monkeypatch.setattr(runner, "_TURN_RECORDS", rng.choice([3, 7, 30]))
        monkeypatch.setattr(checkpoint, "CHECKPOINT_SECONDS", rng.choice([0.05, 0.2]))

    return take


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("way", WAYS)
def test_batches_padding_splits_and_restarts_change_nothing(way, seed, small_steps):
    rng, settings = random.Random(f"{way}{seed}"), settings_of(way, seed)
    events, labels = timed.stream(seed, 900, way)
    expected = one_by_one(events, labels, settings)
    assert 400 < expected[899][2] < 899
    small_steps(rng)
    predictions, restarts = from_files(rng, "a", events, labels, settings)
    assert restarts
    assert len(predictions) == 900
    assert said(predictions) == expected


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("way", WAYS)
def test_nothing_later_changes_a_prediction(way, seed):
    rng, settings = random.Random(f"{way}{seed}"), settings_of(way, seed)
    events, labels = timed.stream(seed, 600, way)
    last = rng.randrange(200, 500)
    now = events[last]["t"]

    def altered(record):
        known = record.get("known", record["t"] + (137 if way == "delayed" else 0))
        flipped = {"label": "c"} if "label" in record and known >= now else {}
        return record | flipped | ({"x": 99} if "x" in record and record["t"] > now else {})

    others = [
        [altered(r) for r in part if r["t"] <= now or rng.random() < 0.7]
        for part in (events, labels)
    ]
    first = said(from_files(rng, "a", events, labels, settings)[0])
    second = said(from_files(rng, "b", *others, settings)[0])
    assert [first[index] for index in range(last + 1)] == [
        second[index] for index in range(last + 1)
    ]
    assert any(first[index] != second[index] for index in second)


@pytest.mark.parametrize("seed", range(4) if FULL else [1])
@pytest.mark.parametrize("way", ["default", "delayed", "joined"])
def test_the_law_holds_on_topics(kafka, way, seed, small_steps):
    rng, settings = random.Random(f"{way}{seed}"), settings_of(way, seed)
    events, labels = timed.stream(seed, 1500 if FULL else 600, way)
    urls = []
    for records in filter(None, (events, labels)):
        topic = kafka.topic(partitions := rng.randint(2, 4))
        for partition, part in enumerate(split(rng, records, partitions)):
            kafka.produce(topic, padded(rng, part), partition=partition)
        urls.append(kafka.url(topic))
    small_steps(rng)
    client = "kafka-python" if seed == 2 or (FULL and seed == 3) else "confluent"
    wiring = {"labels": urls[1:], "until_end": True, "kafka_client": client, "output": "out.jsonl"}
    wiring["properties"] = [f"max.partition.fetch.bytes={rng.choice([2000, 1 << 20])}"]
    assert timed.with_restarts(rng, urls[:1], state="s.db", ignore="pad", **settings | wiring)
    assert said(read_lines("out.jsonl")) == one_by_one(events, labels, settings)


@pytest.mark.parametrize("model", ["nb", "blend"])
def test_a_delay_gives_the_predictions_of_rivers_delayed_validation(model):
    rows = stream("elec2")[: sized(45_312) // (1 if model == "nb" else 3)]
    times = [datetime(1996, 5, 7) + timedelta(minutes=30 * index) for index in range(len(rows))]
    kind, theirs = streamnb.NaiveBayes if model == "nb" else streamnb.Blend, []

    class Recorded(kind):
        def predict_one(self, x, **keywords):
            theirs.append(self.predict_proba_one(x))
            return max(theirs[-1], key=theirs[-1].get, default=None)

    moments = iter(times)
    delay = timedelta(hours=24, minutes=10)
    evaluate.progressive_val_score(
        rows, Recorded(), metrics.Accuracy(), moment=lambda x: next(moments), delay=delay
    )
    records = [x | {"t": t.isoformat(), "label": y} for (x, y), t in zip(rows, times, strict=True)]
    with streamnb.Engine(time="t", label_delay="24h10m", model=model) as engine:
        engine.run(write_lines("in.jsonl", records), output="out.jsonl")
    ours = read_lines("out.jsonl")
    assert ours[-1]["model_version"] == len(rows) - 49
    for prediction, expected in zip(ours, theirs, strict=True):
        assert prediction["probabilities"] == pytest.approx(expected, abs=1e-9)


def test_default_labels_keep_up_in_a_catch_up():
    write_lines("in.jsonl", ({"id": i, "t": START + i, "x": i % 7} for i in range(60_000)))
    with streamnb.Engine(id="id", time="t", default_label="a", label_wait="10s") as engine:
        engine.run("in.jsonl", output="out.jsonl")
    last = Path("out.jsonl").read_text().splitlines()[-1]
    assert '"model_version":59989' in last


@pytest.mark.parametrize("bad", [{"x": "word"}, {"x": 1, "w": -1}, {"x": 1, "label": ["a"]}])
def test_a_rejected_record_moves_no_clock(bad):
    settings = {"state": "s.db", "id": "id", "time": "t", "weight": "w", "label_wait": "1h"}
    records = [{"id": 0, "t": START, "x": 1, "label": "a"}, {"id": 1, "t": START, "x": 2}]
    write_lines("in.jsonl", [*records, {"id": 2, "t": START + 9e6} | bad])
    with streamnb.Engine(**settings) as engine:
        assert engine.run("in.jsonl")["counts"]["rejected"] == 1
    write_lines("in.jsonl", [{"id": 1, "t": START + 60, "label": "b"}], "a")
    with streamnb.Engine(**settings) as engine:
        assert engine.run("in.jsonl")["counts"] == {"records": 1, "learned": 1}


def test_a_time_far_ahead_moves_no_clock():
    with streamnb.Engine(time="t", label_delay="1h") as engine:
        engine.process({"t": START, "x": 1, "label": "a"})
        engine.process({"t": datetime.now() + timedelta(days=90), "x": 1})
        assert engine.process({"t": START + 60, "x": 1})["model_version"] == 0
        assert engine.process({"x": 1})["model_version"] == 0
        assert engine.process({"t": START + 3601, "x": 1})["model_version"] == 1


def test_labels_that_all_come_too_late_get_a_warning(caplog):
    write_lines("in.jsonl", [{"id": i, "t": START + i, "x": i} for i in range(50)])
    write_lines("labels.jsonl", [{"id": i, "t": START + 7200 + i, "label": "a"} for i in range(50)])
    with streamnb.Engine(id="id", time="t", label_wait="1h") as engine:
        engine.run("in.jsonl", labels="labels.jsonl")
    assert "after the wait of 1h has ended" in caplog.text
    assert "--label-wait" in caplog.text


def test_ties_go_to_the_sources_then_to_labels_then_to_timers():
    write_lines("a.jsonl", [{"id": 0, "t": 0, "x": 0}, {"id": 1, "t": 0, "x": 0}])
    write_lines("a.jsonl", [{"id": "a", "t": 10, "x": 1}, {"id": "c", "t": 11, "x": 1}], "a")
    write_lines("b.jsonl", [{"id": "b", "t": 10, "x": 1}])
    write_lines("labels.jsonl", [{"id": 0, "t": 10, "label": "real"}])
    with streamnb.Engine(id="id", time="t", label_wait="10s", default_label="none") as engine:
        engine.run("b.jsonl", "a.jsonl", labels="labels.jsonl", output="out.jsonl")
    predictions = read_lines("out.jsonl")
    assert [(p["id"], p["model_version"]) for p in predictions[2:]] == [
        ("b", 0),
        ("a", 0),
        ("c", 2),
    ]
    assert list(predictions[-1]["probabilities"]) == ["real", "none"]


@pytest.mark.parametrize(("state", "learned"), [(None, 2), ("s.db", 0)])
def test_a_record_with_its_own_label_is_held_past_the_wait(state, learned):
    settings = {"id": "id", "time": "t", "label_wait": "1s", "default_label": "d", "state": state}
    write_lines(
        "in.jsonl", [{"id": i, "t": START + 3600 * i, "x": i, "label": "a"} for i in (0, 1)]
    )
    with streamnb.Engine(label_delay="1d", **settings) as engine:
        engine.run("in.jsonl")
        assert engine.model._events == learned
    if state:
        with streamnb.Engine(state=state) as engine:
            last = engine.process({"t": START + 2 * 86400, "x": 0})
        assert (last["probabilities"], last["model_version"]) == ({"a": 1}, 2)


def test_a_late_record_is_handled_at_the_clock_and_counted():
    times = [0, 100, 20, 125, 131]
    write_lines("in.jsonl", [{"t": START + t, "x": 1, "label": "a"} for t in times])
    with streamnb.Engine(time="t", label_delay="30s") as engine:
        assert engine.run("in.jsonl", output="out.jsonl")["counts"]["late"] == 1
    assert [p["model_version"] for p in read_lines("out.jsonl")] == [0, 1, 1, 1, 3]

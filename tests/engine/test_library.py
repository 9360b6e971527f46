"""`streamnb.Engine`, and that every way in is the same rule."""

import json
import threading
from pathlib import Path

import httpx
import pandas as pd
import polars as pl
import pytest
from broker import free_port
from support import timed
from support.commands import read_lines, refusal, run, until, write_lines
from support.records import made_up, statistics
from support.timed import START, WAYS, said

import streamnb
from streamnb.engine.errors import RunError


def by_process(engine, records, kafka):
    return list(map(engine.process, records))


def by_list(engine, records, kafka):
    return engine.process_many(records[:7]) + engine.process_many(records[7:])


def by_frame(engine, records, kafka):
    rows = engine.process_many(pl.DataFrame(records, infer_schema_length=None)).to_dicts()
    for row in rows:  # a typed column has every class in every row
        row["probabilities"] = {k: p for k, p in (row["probabilities"] or {}).items() if p}
    return [row for row in rows if row["id"]]


def by_file(engine, records, kafka):
    engine.run(write_lines("in.jsonl", records), output="out.jsonl")
    return read_lines("out.jsonl")


def by_topic(engine, records, kafka):
    source, out = kafka.topic(), kafka.topic()
    kafka.produce(source, records)
    engine.run(kafka.url(source), output=kafka.url(out), until_end=True)
    return kafka.read(out)


def by_request(engine, records, kafka):
    address, made = f"127.0.0.1:{free_port()}", []
    thread = threading.Thread(target=engine.run, kwargs={"listen": address})
    thread.start()
    try:
        with httpx.Client(base_url=f"http://{address}", timeout=60, trust_env=False) as http:
            until(lambda: is_ready(http))
            for start in range(0, len(records), 97):
                made += http.post("/learn", json=records[start : start + 97]).json()["predictions"]
    finally:
        engine.stop()
        thread.join()
    return made


def is_ready(http):
    try:
        return http.get("/readyz").status_code == 200
    except httpx.ConnectError:
        return False


@pytest.mark.parametrize("way", ["joined", "delayed"])
@pytest.mark.parametrize("route", [by_list, by_frame, by_file, by_topic, by_request])
def test_every_way_in_gives_the_same_predictions_and_model(route, way, kafka):
    events, labels = timed.stream(3, 400, way)
    records, found = sorted(events + labels, key=lambda record: record["t"]), []
    for name, through in [("a", by_process), ("b", route)]:
        with streamnb.Engine(state=f"{name}.db", time="t", entity="who", **WAYS[way]) as engine:
            made = through(engine, records, kafka)
            found.append((said(made), statistics(engine.model)))
    assert len(found[0][0]) == 400
    assert found[0] == found[1]


def test_a_bare_label_gives_none_and_keeps_its_place():
    records = [{"id": 1, "x": 1}, {"id": 1, "label": "a"}, {"id": 2, "x": 2}]
    with streamnb.Engine(id="id") as engine:
        frame = engine.process_many(pd.DataFrame(records, index=[5, 6, 7]))
        assert engine.process({"id": 2, "label": "b"}) is None
        assert engine.model.predict_one({"x": 2}) == "b"
    assert list(frame.index) == [5, 6, 7]
    assert frame["id"].isna().tolist() == [False, True, False]
    assert frame["probabilities"][7] == {"a": 1}


def test_predict_changes_nothing():
    events, _ = timed.stream(1, 200, "delayed")
    found = []
    for asking in (False, True):
        with streamnb.Engine(time="t", entity="who", **WAYS["delayed"]) as engine:
            for event in events if asking else ():
                engine.predict(event)
            made = []
            for event in events:
                if asking:
                    engine.predict(event | {"t": event["t"] + 9999})
                made.append(engine.process(event))
            found.append(made)
    assert found[0] == found[1]


def test_one_bad_record_keeps_a_list_out():
    with streamnb.Engine() as engine:
        engine.process({"x": 1, "label": "a"})
        with pytest.raises(streamnb.EventError, match=r"row 1: .*'word'"):
            engine.process_many([{"x": 2, "label": "b"}, {"x": "word", "label": "b"}])
        assert engine.predict({"x": 2})["model_version"] == 1


def test_with_a_dead_letter_sink_a_bad_record_goes_there():
    with streamnb.Engine(dead_letter="dead.jsonl") as engine:
        made = engine.process_many([{"x": 2, "label": "b"}, {"x": "word"}, {"x": 3}])
    assert [each and each["prediction"] for each in made] == [None, None, "b"]
    assert [json.loads(letter["value"]) for letter in read_lines("dead.jsonl")] == [{"x": "word"}]


def test_leaving_the_block_checkpoints_and_frees_the_state():
    with streamnb.Engine(state="s.db", id="id") as engine:
        engine.process({"id": 1, "x": 1})
    with pytest.raises(RunError, match="is closed"):
        engine.process({"x": 1})
    with streamnb.Engine(state="s.db") as engine:
        engine.process({"id": 1, "label": "a"})
    assert streamnb.load("s.db").predict_proba_one({}) == {"a": 1}


@pytest.mark.parametrize("kind", [streamnb.NaiveBayes, streamnb.Blend])
def test_a_given_model_is_the_live_one(kind):
    model = kind()
    with streamnb.Engine(model=model) as engine:
        engine.process_many(made_up(50))
        assert engine.model is model
        assert model.predict_proba_one({"x": 98}) == engine.predict({"x": 98})["probabilities"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"label_dealy": "1d"}, "label_delay"),
        ({"label_delay": "soon"}, "soon"),
        ({"default_label": "a"}, "--id"),
        ({"read_only": True}, "state"),
    ],
)
def test_a_wrong_setting_is_named(settings, words):
    with pytest.raises((ValueError, TypeError), match=words):
        streamnb.Engine(**settings)


TRANSFORM = """
def clean(record):
    return None if record.get("test") else {"x": record["cents"] / 100, "label": record.get("y")}
"""


def test_a_transform_maps_and_drops_and_is_never_stored():
    Path("mine.py").write_text(TRANSFORM)
    records = [{"cents": 100, "y": "a"}, {"test": True}, {"cents": 900, "y": "b"}, {"y": "b"}]
    flags = ["--state", "s.db", "--transform", "mine:clean", "--dead-letter", "dead.jsonl"]
    run("run", write_lines("in.jsonl", records), *flags)
    assert "the transform raised KeyError" in read_lines("dead.jsonl")[0]["reason"]
    assert b"mine" not in Path("s.db").read_bytes()
    assert "--transform" in refusal("predict", "s.db", "in.jsonl")
    with pytest.raises(ValueError, match="learned with a transform"):
        streamnb.Engine(state="s.db")
    with pytest.warns(UserWarning, match="read_only=True"):
        assert statistics(streamnb.load("s.db"))[1]["x", "b", "mean"] == 9
    with streamnb.Engine(state="s.db", read_only=True, transform=lambda r: {"x": r["d"]}) as engine:
        assert engine.predict({"d": 9})["prediction"] == "b"


@pytest.mark.parametrize("query", [{"x": "NA"}, {"x": "98.5"}, {"x": "", "colour": "?"}])
def test_a_loaded_model_reads_values_as_its_run_did(query):
    with streamnb.Engine(state="s.db") as engine:
        engine.process_many(made_up(50))
        expected = engine.predict(query)["probabilities"]
    assert streamnb.load("s.db").predict_proba_one(query) == expected


def test_a_read_only_engine_leaves_the_state_alone():
    with streamnb.Engine(state="s.db", time="t", entity="who") as engine:
        engine.process_many([{"t": START + i, "who": i % 2, "label": i % 2} for i in range(40)])
    before, record = Path("s.db").read_bytes(), {"t": START + 50, "who": 1, "label": "new"}
    with streamnb.Engine(state="s.db", read_only=True) as engine:
        first, second = engine.process(record), engine.process(record)
    assert first["prediction"] == "1"
    assert first["probabilities"] == second["probabilities"]
    assert Path("s.db").read_bytes() == before


@pytest.mark.parametrize("twin", ["New\u00a0York", "New  York", "\uff2eew York"])
def test_categories_that_only_look_alike_get_a_warning(twin, caplog):
    with streamnb.Engine() as engine:
        engine.process_many([{"city": city, "label": "a"} for city in ("New York", "York", twin)])
    assert f"'New York' and {twin!a} in 'city' look alike" in caplog.text

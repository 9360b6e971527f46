"""However far the model and history fall behind, a run gives what the general model does."""

import random
import threading
from pathlib import Path

import pytest
from support import timed
from support.commands import read_lines, write_lines
from support.data import full_only
from support.shops import JOB, START, STEP, purchases

import streamnb
from streamnb.features.context import OperatorContext
from streamnb.model.handle import Handle
from streamnb.runtime import runner
from streamnb.state import storage
from streamnb.state.packing import pack

SIZE = 7000
LATE = {"label_delay": "7h"}
SINKS = ("output", "dead_letter", "alerts")


def late(records):
    return LATE


def prompt(records):
    return {}


def soon(records):
    """A label is often due before the model has scored its record."""
    for record in records:
        record["known"] = record["t"] + (
            200 if record["shop"] == 3 and record["t"] % 7 < 2 else 20_000
        )
    return {"label_time": "known"}


def bad_news_first(records):
    labels = [
        {"id": r["id"], "t": r["t"] + 600 * (1 + r["shop"]), "label": "bad"}
        for r in records
        if r.pop("label") == "bad"
    ]
    source = write_lines("labels.jsonl", sorted(labels, key=lambda label: label["t"]))
    return {"labels": [source], "default_label": "good", "label_wait": "10h"}


def corrected(records):
    for i in range(2500, SIZE, 450):
        records[i + 1] |= {"id": records[i - 600]["id"], "label": "bad"}
        records[i + 2] |= {"id": records[i - 3]["id"]}
        records[i + 3] |= {"label": "void"}
    return LATE | {"relabel": True, "withdraw_label": "void"}


def prompt_and_corrected(records):
    return corrected(records) | {"label_delay": None}


def new_again(records):
    """The model's only example of `shop.new` is withdrawn, before a second shop comes."""
    for i, record in enumerate(records):
        record["shop"] = i // 5000
    records[4000] |= {"id": "p0", "label": "void"}
    return LATE | {"relabel": True, "withdraw_label": "void"}


def without_ids(records):
    return LATE | {"id": None, "ignore": ["id"]}


def weighted(records):
    for i, record in enumerate(records):
        record["w"] = i % 3 / 2
    return LATE | {"weight": "w", "flag_rate": 0.05}


def faulty(records):
    records[3000] |= {"amount": "much"}
    records[3400] |= {"amount": 1e60, "shop": 2.5}
    records[3800] |= {"payer": "x" * 100, "payer.gap": 3}
    for record in records[4500:5500]:
        record["amount"] = 1e5
    return LATE


def growing(records):
    for record in records[3000:]:
        record["fee"] = record["shop"] / 7
    records[6000]["label"] = "odd"
    return LATE


def with_roles(records):
    return LATE | {"entity": ["payer,shop", "shop+channel"], "memory": "1h,1d", "ignore": ["*.gap"]}


def with_examples(records):
    return LATE | {"examples": "examples.jsonl", "pass_": ["shop.share", "channel"]}


def with_a_table(records):
    """Its rows stop coming, which an alert tells."""
    rows = [{"shop": i % 40, "t": START + 5 * STEP * i, "size": i % 11} for i in range(500)]
    return LATE | {"table": [f"shop={write_lines('shops.jsonl', rows)}"]}


CASES = [late, prompt, soon, bad_news_first, corrected, faulty, growing, new_again, with_a_table]
MORE = [prompt_and_corrected, without_ids, weighted, with_roles, with_examples]


@pytest.fixture
def workers(monkeypatch):
    """Those that have been started."""
    started, start = [], threading.Thread.start

    def noted(thread):
        started.extend([thread] if thread.name == "worker" else [])
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", noted)
    return started


def stored_in(path):
    parts = storage.read(path)
    stages = {name: parts["run"][name] for name in ("features", "metrics", "decision", "watch")}
    return {name: pack(part) for name, part in (stages | {"model": parts["model"]}).items()}


def outcome(name, settings, **more):
    sinks = {sink: f"{name}.{sink}.jsonl" for sink in SINKS}
    sinks |= {"examples": f"{name}.examples.jsonl"} if "examples" in settings else {}
    with streamnb.Engine(state=f"{name}.db", **JOB | settings | sinks | more) as engine:
        engine.run("in.jsonl")
    return {sink: Path(path).read_bytes() for sink, path in sinks.items()} | stored_in(f"{name}.db")


def plainly(settings, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Handle, "fastest_learner", Handle.learner)
        return outcome("plain", settings, threads=1)


def differences(found, expected):
    return [name for name in expected if found[name] != expected[name]]


@pytest.mark.parametrize("case", [*CASES, *(pytest.param(case, marks=full_only) for case in MORE)])
def test_any_number_of_threads_gives_the_general_models_bytes(case, workers, monkeypatch):
    records = purchases(SIZE)
    settings = case(records)
    write_lines("in.jsonl", records)
    expected = plainly(settings, monkeypatch)
    assert expected["output"].count(b'"score":0.') > SIZE // 2
    assert differences(outcome("one", settings, threads=1), expected) == []
    assert not workers
    assert differences(outcome("two", settings, threads=2), expected) == []
    assert [worker.is_alive() for worker in workers] == [False]


@pytest.mark.parametrize("more", [{"explain": 2}, {"decide": ["block=0.5"]}])
def test_what_cannot_fall_behind_is_the_same_too(more, workers, monkeypatch):
    write_lines("in.jsonl", purchases(3000))
    expected = plainly(LATE | more, monkeypatch)
    assert differences(outcome("two", LATE | more, threads=2), expected) == []
    assert not workers


def test_history_that_outgrows_its_cache(workers, monkeypatch):
    write_lines("in.jsonl", purchases(SIZE))
    expected = plainly(LATE, monkeypatch)
    opened = OperatorContext.open_store
    monkeypatch.setattr(OperatorContext, "open_store", lambda context, _: opened(context, 1 << 16))
    assert differences(outcome("small", LATE, threads=2), expected) == []
    assert workers


def test_stops_and_crashes_change_nothing(workers, monkeypatch):
    monkeypatch.setattr(runner, "_TURN_RECORDS", 400)  # it may stop after any turn
    write_lines("in.jsonl", purchases(2 * SIZE))
    expected = plainly(LATE, monkeypatch)
    stored = {"state": "s.db", "output": "out.jsonl", "threads": 2}
    assert timed.with_restarts(random.Random(1), ["in.jsonl"], **stored, **JOB, **LATE) > 1
    assert Path("out.jsonl").read_bytes() == expected["output"]
    assert stored_in("s.db")["model"] == expected["model"]
    assert len(workers) > 1


def test_a_scorer_gives_the_same(workers, monkeypatch):
    records = purchases(SIZE)
    write_lines("in.jsonl", records[:4000])
    plainly(LATE, monkeypatch)

    def scored(name):
        with streamnb.Engine(state="plain.db", read_only=True, threads=2) as engine:
            engine.run(write_lines("later.jsonl", records[4000:]), output=name)
        return Path(name).read_bytes()

    found = scored("behind.jsonl")
    assert workers
    monkeypatch.setattr(Handle, "fastest_learner", Handle.learner)
    assert found == scored("in_step.jsonl")


def test_other_threads_may_ask_meanwhile(monkeypatch):
    records = purchases(2 * SIZE)
    write_lines("in.jsonl", records)
    expected, versions = plainly(LATE, monkeypatch), set()
    with streamnb.Engine(state="s.db", threads=2, **JOB, **LATE) as engine:
        engine.predict(records[0])
        run = threading.Thread(target=engine.run, args=["in.jsonl"], kwargs={"output": "out.jsonl"})
        run.start()
        while run.is_alive():
            versions.add(engine.predict(records[-1])["model_version"])
            engine.model.predict_proba_one({"amount": 3.0})
    assert len(versions) > 2
    assert Path("out.jsonl").read_bytes() == expected["output"]


def test_one_record_at_a_time_gives_what_a_run_does():
    records = purchases(3000)
    with streamnb.Engine(**JOB, **LATE) as engine:
        engine.run(write_lines("in.jsonl", records), output="out.jsonl")
    with streamnb.Engine(**JOB, **LATE) as engine:
        scores = [engine.process(record)["score"] for record in records]
    assert scores == [prediction["score"] for prediction in read_lines("out.jsonl")]

import random
import threading
from pathlib import Path

import pytest
from support import timed
from support.commands import inspect, read_lines, run, until, write_lines
from support.payments import SETTINGS, payments, unlabelled

import streamnb
from streamnb import Engine
from streamnb.runtime import checkpoint, runner

LATE = SETTINGS | {"label_delay": "1h", "entity": "who"}
RECORDS = payments(1500)


@pytest.fixture(autouse=True)
def files(in_a_scratch_folder):
    Path("pairs.toml").write_text('dependence = "aode"\ncalibrate = false\n')
    Path("same.toml").write_text("")
    Path("blind.toml").write_text('ignore = ["z", "who.*"]\n')


def scores(predictions, name=None):
    return [p["challengers"][name] if name else p["score"] for p in predictions]


def alone(records, **settings):
    with Engine(**settings) as engine:
        return scores(engine.process_many(records))


MORE = [{}, {"per": "x"}, {"ignore": "y"}, {"model": "auto"}, {"model": "blend", "trees": True}]


@pytest.mark.parametrize("more", MORE)
def test_each_scores_as_it_would_alone_and_the_champion_as_without_them(more):
    Path("all.toml").write_text("ignore = []\n")
    with Engine(challenger=["same.toml", "blind.toml", "all.toml"], **LATE | more) as engine:
        made = engine.process_many(RECORDS)
    assert scores(made) == scores(made, "same") == alone(RECORDS, **LATE | more)
    assert scores(made, "blind") == alone(RECORDS, **LATE | more | {"ignore": ["z", "who.*"]})
    assert scores(made, "all") == alone(RECORDS, **LATE | more | {"ignore": []})


@pytest.mark.parametrize("default", [{}, {"default_label": "ok"}])
def test_it_learns_from_the_records_that_were_waiting_when_it_came(default):
    settings = SETTINGS | {"state": "s.db", "label_wait": "2d"} | default
    bad = [{"id": r["id"], "t": r["t"] + 1, "label": "bad"} for r in RECORDS if r["label"] == "bad"]
    early = [*map(unlabelled, RECORDS), *(bad[:-9] if default else ())]
    with Engine(**settings) as engine:
        engine.process_many(sorted(early, key=lambda record: record["t"]))
        settled = engine._session.pipeline.waiting["learned"]
        assert settled < 9
        assert bool(engine.model._events) == bool(default)  # which it has guessed at
    with Engine(state="s.db", challenger="same.toml") as engine:
        engine.process_many(
            bad[-9:] if default else [{"id": r["id"], "label": r["label"]} for r in RECORDS]
        )
        engine.process({"t": RECORDS[-1]["t"] + 3 * 86400, "z": 0})
        assert engine.promote("same") == {"champion": "same", "challengers": ["previous"]}
    assert inspect("s.db")["classes"] == {"bad": len(bad) - settled, "ok": len(RECORDS) - len(bad)}


def test_the_comparison_says_which_differences_are_real():
    records = payments(6000)
    with Engine(
        state="s.db", challenger=["pairs.toml", "same.toml", "blind.toml"], **SETTINGS, ignore="who"
    ) as engine:
        made = engine.process_many(records)
    reports = inspect("s.db")["challengers"]
    verdicts = {name: report["verdict"] for name, report in reports.items()}
    assert verdicts == {"pairs": "better", "same": "undecided", "blind": "worse"}
    assert reports["pairs"]["compared"] == sum(p["score"] is not None for p in made)
    assert reports["same"]["log_loss"] == pytest.approx(
        inspect("s.db")["metrics"]["overall"]["log_loss"]
    )
    low, high = reports["pairs"]["interval"]
    assert low < reports["pairs"]["difference"] < high < 0
    assert "challenger pairs: log loss" in run("inspect", "s.db").stdout


@pytest.mark.parametrize("more", [{}, {"per": "x"}])
def test_promotion_swaps_them_and_reaches_a_scorer(more):
    settings = (
        LATE | more | {"state": "s.db", "publish": "m.db", "challenger": "blind.toml", "alpha": 2}
    )
    query = unlabelled(RECORDS[-1])
    with Engine(**settings) as engine:
        engine.process_many(RECORDS)
        before = engine.predict(query)
    assert "blind is the champion" in run("promote", "s.db", "blind").stdout
    with Engine(**settings) as engine:  # the very same command
        after = engine.predict(query)
        engine.process(query | {"id": "more"})
    assert after["score"] == before["challengers"]["blind"] != before["score"]
    assert after["challengers"] == {"previous": before["score"]}
    with Engine(state="m.db", read_only=True) as scorer, Engine(state="s.db") as engine:
        assert scorer.predict(query) == engine.predict(query)
        engine.promote("previous")
        assert engine.predict(query)["challengers"].keys() == {"previous"}
    assert "previous is retired" in run("retire", "s.db", "previous").stdout
    with Engine(**settings) as engine:
        assert "challengers" not in engine.predict(query)


def test_a_command_goes_on_working_after_another_kind_is_promoted():
    Path("blend.toml").write_text('model = "blend"\n')
    settings = SETTINGS | {
        "state": "s.db",
        "model": "nb",
        "half_life": 500,
        "challenger": "blend.toml",
    }
    for _ in range(2):
        with Engine(**settings) as engine:
            engine.process_many(RECORDS[:50])
            if not isinstance(engine.model, streamnb.Blend):
                engine.promote("blend")
    assert isinstance(streamnb.load("s.db"), streamnb.Blend)


def test_kills_change_nothing(monkeypatch):
    monkeypatch.setattr(runner, "_TURN_RECORDS", 30)
    monkeypatch.setattr(checkpoint, "CHECKPOINT_SECONDS", 0.05)
    outputs = []
    for name, go in [
        ("a", lambda _, sources, **given: finished(sources, given)),
        ("b", timed.with_restarts),
    ]:
        settings = LATE | {"state": f"{name}.db", "output": f"{name}.jsonl", "decide": "review=5%"}
        for part in range(3):
            path = write_lines(f"{name}{part}.jsonl", RECORDS[300 * part : 300 * part + 300])
            go(random.Random(part), [path], **settings, challenger=["pairs.toml"] * bool(part))
            if part == 1:
                run("promote", f"{name}.db", "pairs")
        outputs.append([p | {"source": None} for p in read_lines(f"{name}.jsonl")])
    assert len(outputs[0]) == 900
    assert outputs[0] == outputs[1]
    assert inspect("a.db")["challengers"] == inspect("b.db")["challengers"]


def finished(sources, settings):
    with Engine(**settings) as engine:
        engine.run(*sources)


def test_it_may_begin_from_a_saved_model():
    model = streamnb.NaiveBayes()
    for record in RECORDS[:200]:
        model.learn_one({"z": record["z"]}, record["label"])
    model.save("model.db")
    Path("old.toml").write_text('start = "model.db"\n')
    with Engine(challenger="old.toml", **SETTINGS) as engine:
        made = engine.predict({"z": 2})
    assert made["score"] is None
    assert made["challengers"] == {"old": model.predict_proba_one({"z": 2})["bad"]}


def test_a_live_engine_promotes_and_retires():
    with Engine(state="s.db", challenger=["pairs.toml", "same.toml"], **SETTINGS) as engine:
        path, wiring = write_lines("in.jsonl", RECORDS[:100]), {"listen": "127.0.0.1:0"}
        thread = threading.Thread(target=engine.run, args=[path], kwargs=wiring)
        thread.start()
        try:
            until(lambda: engine.model._events == 100)
            with pytest.raises(ValueError, match="no challenger 'typo': expected one of"):
                engine.promote("typo")
            engine.promote("pairs")
            engine.retire("same")
            assert inspect("s.db")["challengers"].keys() == {"previous"}
            assert engine.model.dependence == "aode"
        finally:
            engine.stop()
            thread.join()


def test_an_erased_key_leaves_every_model():
    records = [
        r | {"x": "zebra", "y": "zebra-word"} if r["id"] % 9 == 0 else r for r in RECORDS[:200]
    ]
    with Engine(state="s.db", per="x", challenger="same.toml", **SETTINGS) as engine:
        engine.process_many(records)
        engine.erase("x", "zebra")
    assert b"zebra" not in Path("s.db").read_bytes()


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('time = "other"', "bad.toml: --time is the same for all of a run's models"),
        ('start = "none.db"', "bad.toml: .*none.db"),
        ("alpah = 1", "did you mean alpha"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_stored(text, fault):
    Path("bad.toml").write_text(text)
    with pytest.raises(ValueError, match=fault):
        Engine(state="s.db", challenger="bad.toml", **SETTINGS)
    assert not Path("s.db").exists()


@pytest.mark.parametrize("change", [{"model": "auto"}, {"model": "blend"}, {"half_life": 9}])
def test_a_refused_change_points_to_a_challenger(change):
    with Engine(state="s.db", **SETTINGS) as engine:
        engine.process_many(RECORDS[:9])
    with pytest.raises(ValueError, match=r"--challenger NAME\.toml"):
        Engine(state="s.db", **change)


def test_a_changed_file_is_not_taken_for_the_challenger_that_it_made():
    with Engine(state="s.db", challenger="same.toml", **SETTINGS) as engine:
        engine.process_many(RECORDS[:9])
    Path("same.toml").write_text("alpha = 5")
    with pytest.raises(ValueError, match="the name 'same' is taken"):
        Engine(state="s.db", challenger="same.toml")

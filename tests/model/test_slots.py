"""What every model must do in a slot, and other libraries' models there."""

import json

import pytest
from river import linear_model, naive_bayes, preprocessing, tree
from support.commands import run, write_lines
from support.payments import payments

import streamnb
from streamnb import Engine

MODELS = {
    "counts": streamnb.NaiveBayes,
    "calibrated": lambda: streamnb.NaiveBayes(calibrate=True),
    "blend": streamnb.Blend,
    "river": naive_bayes.GaussianNB,
    "tree": tree.HoeffdingTreeClassifier,
    "binary pipeline": lambda: preprocessing.StandardScaler() | linear_model.LogisticRegression(),
}
RECORDS = [{name: r[name] for name in ("id", "t", "z", "label")} for r in payments(600, rate=0.5)]
SETTINGS = {"id": "id", "time": "t", "positive": "bad"}

each_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def scored(make, records=RECORDS, **settings):
    with Engine(model=make(), **SETTINGS | settings) as engine:
        return engine.process_many(records)


@each_model
def test_it_abstains_until_it_has_learned_and_then_gives_probabilities(make):
    first, *made = scored(make)
    assert (first["prediction"], first["score"], first["probabilities"]) == (None, None, {})
    assert [p["model_version"] for p in made] == list(range(1, 600))
    assert all(sum(p["probabilities"].values()) == pytest.approx(1) for p in made)
    high, low = (
        [p["score"] for p, r in zip(made[300:], RECORDS[301:], strict=True) if r["z"] * sign > 1]
        for sign in (1, -1)
    )
    assert sum(high) / len(high) > sum(low) / len(low) + 0.15


@each_model
def test_it_gets_its_verdict_back_with_the_label(make):
    halves = [half for r in RECORDS for half in (r | {"label": None}, r | {"z": None})]
    joined = [p["probabilities"] for p in scored(make, halves) if p]
    assert joined == [pytest.approx(p["probabilities"]) for p in scored(make)]


@each_model
def test_asking_changes_nothing(make):
    with Engine(model=make(), **SETTINGS) as engine:
        made = [engine.predict({"z": 9}) and engine.process(record) for record in RECORDS[:100]]
    assert made == scored(make)[:100]


def test_a_river_model_gives_what_it_would_by_itself():
    model, alone = naive_bayes.GaussianNB(), naive_bayes.GaussianNB()
    with Engine(model=model, **SETTINGS) as engine:
        assert engine.model is model
        for index, record in enumerate(RECORDS[:100]):
            given, x = engine.process(record)["probabilities"], {"z": record["z"]}
            assert index < 20 or given == pytest.approx(alone.predict_proba_one(x))
            alone.learn_one(x, record["label"])


def test_a_backtest_takes_a_river_model():
    flags = "--id=id", "--time=t", "--label-delay=1h", "--positive=bad", "--json"
    found = json.loads(
        run(
            "backtest",
            write_lines("in.jsonl", RECORDS),
            *flags,
            "--model=river.naive_bayes:GaussianNB",
        ).stdout
    )
    assert "GaussianNB" in json.dumps(found)


@pytest.mark.parametrize("storing", [{"state": "s.db"}, {"publish": "m.db"}, {"per": "who"}])
def test_a_river_model_cannot_be_stored(storing):
    with pytest.raises(ValueError, match="only streamnb's own can be stored"):
        Engine(model=naive_bayes.GaussianNB(), **storing)

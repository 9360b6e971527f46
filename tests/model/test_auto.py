"""What `--model auto` resolves to, and how well it ranks raw events with history."""

import random

import pytest
from support import logs
from support.data import full_only, trained
from support.entities import (
    CARDS,
    FLIGHTS,
    area,
    handbook_week,
    precision,
    raw,
    returning_users,
    scored,
)

from streamnb import Blend, Engine, NaiveBayes
from streamnb.model.parameters import RESIDUAL

RECORDS = [{"id": i, "t": 1.7e9 + i, "who": i % 3, "x": i / 7, "label": i % 2} for i in range(20)]


@pytest.mark.parametrize(
    ("settings", "kind", "expected"),
    [
        ({}, Blend, {"trees": False}),
        ({"trees": True}, Blend, {"trees": True}),
        ({"entity": "who"}, NaiveBayes, {"head": "corrections"}),
        ({"entity": "who", "relabel": True}, NaiveBayes, {"head": "corrections"}),
        ({"per": "who"}, Blend, {"trees": False}),
        ({"relabel": True}, Blend, {"trees": False}),
        ({"half_life": 100}, NaiveBayes, {"half_life": 100}),
        ({"dependence": "tan"}, NaiveBayes, {"dependence": "tan", "calibrate": True}),
    ],
    ids=str,
)
def test_it_supports_the_other_flags_and_is_stored_as_what_it_resolved_to(settings, kind, expected):
    with Engine(model="auto", state="s.db", id="id", time="t", **settings) as engine:
        engine.process_many(RECORDS)
    with Engine(state="s.db") as engine:
        assert type(engine.model) is kind
        assert {name: getattr(engine.model, name) for name in expected} == expected


def test_it_accepts_the_stored_model_that_it_used_to_give():
    with Engine(state="s.db", model=NaiveBayes(dependence=RESIDUAL)) as engine:
        engine.process_many(RECORDS)
    with Engine(state="s.db", model="auto") as engine:
        assert (engine.model.dependence, engine.model.head) == (RESIDUAL, None)


def test_among_many_features_the_telling_ones_get_arcs():
    chance, events = random.Random(0), []
    for _ in range(3000):
        x = {f"noise{i}": chance.random() for i in range(80)}
        x |= {"y": chance.random(), "z": chance.random()}
        events.append((x, x["y"] > 0.4 and x["z"] > 0.4))
    arcs = trained(NaiveBayes(dependence=RESIDUAL), events)._describe()["arcs"]
    assert arcs.get("y") == "z" or arcs.get("z") == "y"


@pytest.mark.parametrize("model", ["auto", pytest.param("nb", marks=full_only)])
@pytest.mark.parametrize("users", [2000, *(pytest.param(n, marks=full_only) for n in (300, 8000))])
def test_an_entity_is_as_good_as_a_category_for_users_who_return_after_months(users, model):
    events, settings = returning_users(0, users), {"model": model, "label_delay": "1d"}
    remembered = area(scored(events, entity="user", **settings), "2022")
    declared = area(scored(events, features={"user": "categorical"}, **settings), "2022")
    assert remembered >= declared - 0.005


@full_only
@pytest.mark.parametrize("relabel", [False, True])
def test_the_handbooks_week_of_simulated_cards(relabel):
    week = handbook_week(scored(raw("cards"), model="auto", relabel=relabel, **CARDS))
    assert (len(week), week["label"].sum()) == (58_264, 385)
    assert precision(week) >= 0.74


@full_only
def test_flights():
    assert area(scored(raw("flights"), model="auto", **FLIGHTS), "2013-04-01") >= 0.775


def log_scores(name, with_due=False, **model):
    log, settings = raw(name), {"label_time": "label_time", "entity": logs.ENTITIES[name]}
    if with_due:
        log, settings = log.assign(due=logs.due(name, log)), settings | {"label_due": "due"}
    return scored(log, **settings, **model)["score"]


@full_only
@pytest.mark.parametrize(
    ("name", "with_due", "least"),
    [
        ("hotel", False, 0.65),
        ("hotel", True, 0.9),
        *((name, False, 0.9) for name in logs.ENTITIES if name != "hotel"),
    ],
)
def test_it_is_close_to_lightgbm_and_calibrated_on_each_log(name, with_due, least):
    scores = log_scores(name, with_due, model="auto")
    assert logs.gain(name, scores) >= least
    assert 0.8 <= logs.over_rate(raw(name)["label"], scores) <= 1.25

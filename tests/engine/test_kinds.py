"""A feature's kind is decided by the first record that is scored, whenever its label comes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamnb import Engine, EventError, NaiveBayes

every_model = pytest.mark.parametrize(
    "settings",
    [{}, {"model": "blend"}, {"per": "k"}, {"per": "k", "isolate": True}],
    ids=["nb", "blend", "per", "isolate"],
)


@every_model
@pytest.mark.parametrize("restart", [False, True])
def test_the_first_label_to_arrive_does_not_decide(settings, restart):
    codes = ["none", "A7", "12", "B3", "15"]
    engine = Engine(state="s.db", id="id", **settings)
    engine.process_many([{"id": n, "k": "a", "code": code} for n, code in enumerate(codes)])
    if restart:
        engine.close()
        engine = Engine(state="s.db")
    with engine:
        for n in (2, 4, 3, 1, 0):
            engine.process({"id": n, "k": "a", "label": "ab"[n % 2]})
        made = [engine.predict({"k": "a", "code": code}) for code in ("A7", "12")]
    assert [(each["model_version"], each["prediction"]) for each in made] == [(5, "b"), (5, "a")]


@every_model
def test_a_word_among_numbers_is_refused_when_it_is_scored(settings):
    with Engine(state="s.db", id="id", **settings) as engine:
        engine.process({"id": 1, "k": "a", "size": 1.5})
    with Engine(state="s.db") as engine, pytest.raises(EventError, match="not a number"):
        engine.process({"id": 2, "k": "a", "size": "big"})


def test_each_isolated_key_decides_for_itself():
    with Engine(id="id", per="k", isolate=True) as engine:
        engine.process_many([{"id": 1, "k": "a", "x": 1.5}, {"id": 2, "k": "b", "x": "big"}])
        with pytest.raises(EventError, match="not a number"):
            engine.process({"id": 3, "k": "a", "x": "big"})


@pytest.mark.parametrize("delay", [None, "1h"])
@pytest.mark.parametrize("place", [0, 1, 3])
def test_a_hash_that_looks_like_a_number_is_a_category(delay, place):
    hashes = ["9f86d081", "a3c1b2d4", "c0ffee00"]
    hashes.insert(place, "4e551203")
    rows = [f"{n},{1_700_000_000 + n},{code},{n % 2}\n" for n, code in enumerate(hashes)]
    Path("in.csv").write_text("id,t,hash,label\n" + "".join(rows))
    with Engine(id="id", time="t", label_delay=delay) as engine:
        assert engine.run("in.csv")["counts"]["rejected"] == 0
    assert {row["value"] for row in engine.model.describe() if row["feature"]} == set(hashes)


def test_names_after_an_array_get_a_warning_and_so_does_the_reverse():
    frame = pd.DataFrame({"x": [1.0, 2, 8, 9], "y": [1.0, 2, 8, 9]})

    def model_of(X):
        model = NaiveBayes()
        model.learn_many(X, list("aabb"))
        return model

    for first, second in ((np.array(frame), frame), (frame, np.array(frame))):
        with pytest.warns(UserWarning, match="columns are named 0, 1, 2"):
            model_of(first).learn_many(second, list("aabb"))
    for ask in (lambda engine: engine.process_many(frame), lambda engine: engine.predict({"x": 1})):
        with Engine(model=model_of(np.array(frame))) as engine, pytest.warns(match="named 0, 1"):
            ask(engine)

"""What a value means: times, booleans, categories, words, doubtful words and unknown names."""

import copy
import pickle
import warnings
from datetime import UTC, date, datetime, timedelta
from enum import IntEnum, StrEnum
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.data import stream, trained
from support.records import statistics

import streamnb
from streamnb import Blend, EventError, NaiveBayes
from streamnb.model.summary import summary

RELEASED = Path(__file__).with_name("released")
both_models = pytest.mark.parametrize("make", [NaiveBayes, Blend])


def as_text(model, *missing):
    model._read_as_text(["", *missing])
    return model


def copies(model, tmp_path):
    model.save(tmp_path / "m.db")
    loaded = streamnb.load(tmp_path / "m.db")
    return [loaded, pickle.loads(pickle.dumps(model)), model.clone(include_attributes=True)]


@both_models
def test_a_model_that_was_never_initialised_raises(make):
    class Skipping(make):
        def __init__(self):
            pass

    frame = np.ones((1, 1))
    public = [
        *[pickle.dumps, copy.deepcopy, summary, lambda m: m.classes, lambda m: m.overflows],
        *[lambda m: m.learn_many(frame, [0]), lambda m: m.predict_many(frame)],
        *[lambda m: make().merge(m), lambda m: Blend([m]).learn_one({}, 0)],
    ]
    # One of these fits each compiled method, so that it gets as far as the missing statistics.
    calls = [], [{}], [[]], [{}, 0], [[], 0], [make()], [0, 1], [1, 1, 1, 1], [{}, [], 0, 0]
    calls += [{}, 0, 1, 0, None], [{}, 0, 1, 0, True, True], ["a", "b"]
    compiled = {name for name in vars(make.__base__) if "__" not in name} - {"_reset"}
    for model in (Skipping(), make.__new__(make)):
        for name in compiled:
            errors = [refusal(lambda: getattr(model, name)(*given)) for given in calls]  # noqa: B023
            assert any("call super().__init__()" in error for error in errors), name
        for call in public:
            assert refusal(partial(call, model))


def refusal(call):
    with pytest.raises((RuntimeError, AttributeError, TypeError, ValueError)) as caught:
        call()
    return str(caught.value)


@pytest.mark.parametrize(
    "duration",
    [timedelta, pd.Timedelta, lambda seconds: np.timedelta64(seconds * 10**9, "ns")],
    ids=["python", "pandas", "numpy"],
)
def test_a_duration_is_seconds(duration):
    events = [({"x": s}, s > 50) for s in (1, 3, 90, 120)]
    model = trained(NaiveBayes(), [({"x": duration(seconds=x["x"])}, y) for x, y in events])
    assert statistics(model) == statistics(trained(NaiveBayes(), events))


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table, "m8[ns]", "m8[s]"])
def test_a_column_of_durations_is_seconds(form):
    values = [timedelta(seconds=2), None, timedelta(seconds=4)]
    model = NaiveBayes()
    frame = np.array([values], form).T if isinstance(form, str) else form({"x": values})
    model.learn_many(frame, [0, 0, 0])
    (feature,) = model._describe()["features"].values()
    assert (feature["means"], feature["weights"]) == ([3], [2])


TIMES = [
    *[datetime(2024, 3, 1), datetime(2024, 3, 1, tzinfo=UTC), date(2024, 3, 1)],
    *[np.datetime64("2024-03-01"), pd.Timestamp("2024-03-01"), "2024-03-01T01:00:00+01:00"],
]


@both_models
@pytest.mark.parametrize("time", TIMES, ids=str)
def test_an_undeclared_time_gets_one_warning(make, time, caplog):
    trained(make(), [({"seen": time}, 0), ({"seen": datetime(2025, 1, 1)}, 1)])
    (message,) = caplog.messages
    assert "feature 'seen' holds times" in message
    assert all(f"{{'seen': '{kind}'}}" in message for kind in ("gaussian", "ignore"))


@pytest.mark.parametrize("time", TIMES, ids=str)
def test_a_time_declared_as_a_number_is_seconds(time, caplog):
    model = trained(NaiveBayes(features={"seen": "gaussian"}), [({"seen": time}, 0)])
    assert model._describe()["features"]["seen"]["means"] == [1709251200]
    assert not caplog.messages
    with pytest.raises(EventError, match="to read times as seconds"):
        trained(NaiveBayes(), [({"x": 1}, 0), ({"x": time}, 0)])


@pytest.mark.parametrize("first", [(True, False), (1, 0), ("1.0", "FALSE")])
def test_true_is_one(first):
    def model_of(yes, no):
        return trained(NaiveBayes(numeric="categorical"), [({"x": yes}, "a"), ({"x": no}, "b")])

    model = model_of(*first)
    for value in (True, 1, 1.0, np.True_, "true", "1"):
        assert model.predict_proba_one({"x": value})["a"] == pytest.approx(2 / 3)
    assert model.merge(model_of(True, 0)).predict_proba_one({"x": 0})["b"] == pytest.approx(3 / 4)


@both_models
@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"x": pd.Categorical([10, 20, None, 30])}),
        pl.DataFrame({"x": pl.Series(["10", "20", None, "30"], dtype=pl.Categorical)}),
        pa.table({"x": pa.array([10, 20, None, 30]).dictionary_encode()}),
    ],
    ids=["pandas", "polars", "arrow"],
)
def test_a_categorical_of_numbers_is_a_category(make, frame):
    model = as_text(make())
    model.learn_many(frame, list("abba"))
    assert model._describe()["features"]["x"]["keys"] == ["10", "20", "30"]
    assert model.predict_one({"x": 20}) == "b"


@pytest.mark.parametrize("word", ["caf\u200bé", "CAFÉ", "cafe\u0301", "ca\u00adfe\u2060\u0301"])
def test_a_word_is_the_same_however_it_is_written(word):
    for shape in (str, lambda w: [w], lambda w: {w: 1}, lambda w: [(w, "Bar")]):
        for learned, asked in (("café", word), (word, "café")):
            events = [({"t": shape(learned)}, "a"), ({"t": shape("tea")}, "b")]
            model = trained(NaiveBayes(features={"t": "multinomial"}), events)
            assert model.predict_proba_one({"t": shape(asked)})["a"] == pytest.approx(2 / 3)
    bag = trained(NaiveBayes(numeric="multinomial"), [({"café": 1}, "a"), ({"tea": 1}, "b")])
    assert bag.predict_proba_one({word: 1})["a"] == pytest.approx(2 / 3)
    assert bag.predict_proba_many(pd.DataFrame({word: [1]}))["a"][0] == pytest.approx(2 / 3)


@pytest.mark.parametrize("members", [IntEnum("E", "A B"), StrEnum("E", "A B")], ids=["int", "str"])
def test_enums_save(members, tmp_path):
    a, b = members
    model = NaiveBayes(features={b: "multinomial"}, priors={a: 0.5, b: 0.5})
    trained(model, [({a: a, b: [a]}, a), ({a: b, b: [b]}, b)])
    model.save(tmp_path / "m.db")
    posterior = streamnb.load(tmp_path / "m.db").predict_proba_one({a: a, b: [a]})
    assert posterior == pytest.approx({a: 0.8, b: 0.2})


def test_the_summary_gives_the_kind_in_use():
    described = summary(trained(NaiveBayes(dependence="tan"), [({"x": 1.0}, 0)]))
    assert described["parameters"]["numeric"] == described["features"]["x"]["kind"] == "histogram"


def learned_in_every_way(blank, values, tmp_path):
    """In each order: by rows, as frames, across a save and load, and merged."""
    for order in permutations(enumerate(values)):
        events = [({"x": value}, index % 2) for index, value in order]
        frame = pd.DataFrame([x for x, _ in events], dtype=object)
        labels = [y for _, y in events]
        yield trained(blank(), events)
        for cut in (0, 1, 2):
            model = trained(blank(), events[:cut])
            yield model.merge(trained(blank(), events[cut:]))
            yield trained(pickle.loads(pickle.dumps(model)), events[cut:])
            model.learn_many(frame[cut:], labels[cut:])
            yield model
    trained(blank(), [({"x": values[0]}, 0)]).save(tmp_path / "m.db")
    rest = [({"x": value}, index % 2) for index, value in enumerate(values)][1:]
    yield trained(streamnb.load(tmp_path / "m.db"), rest)


def test_doubtful_words_among_words_are_categories(tmp_path, caplog):
    values = ["none", "none", "bank", "-"]
    events = [({"x": value}, index % 2) for index, value in enumerate(values)]
    expected = statistics(trained(NaiveBayes(features={"x": "categorical"}), events))
    for model in learned_in_every_way(lambda: as_text(NaiveBayes()), values, tmp_path):
        assert statistics(model) == expected
    assert not caplog.messages


@pytest.mark.parametrize("numeric", ["gaussian", "multinomial"])
@pytest.mark.parametrize("text", [False, True])
def test_doubtful_words_among_numbers_are_no_value(numeric, text, tmp_path):
    def blank():
        return as_text(NaiveBayes(numeric=numeric)) if text else NaiveBayes(numeric=numeric)

    values = ["#DIV/0!", "-", *(["1", "2"] if text else [1, 2])]
    expected = statistics(trained(blank(), [({}, 0), ({}, 1), ({"x": 1}, 0), ({"x": 2}, 1)]))
    for model in learned_in_every_way(blank, values, tmp_path):
        assert statistics(model) == expected


@both_models
@pytest.mark.parametrize("values", ["-,none,1,-,2", "1,-,none,2"])
def test_doubtful_words_among_numbers_get_one_warning(make, values, caplog):
    trained(as_text(make()), [({"x": value}, 0) for value in values.split(",")])
    (message,) = caplog.messages
    assert "feature 'x' holds numbers, so '-' in it is read as no value" in message
    assert "--missing" in message


def test_a_refused_event_decides_nothing():
    model = trained(NaiveBayes(), [({"x": "none"}, 0)])
    before = pickle.dumps(model)
    with pytest.raises(EventError):
        model.learn_one({"x": 1.5}, None)
    assert model.predict_one({"x": 1.5}) == 0
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("dependence", ["aode", {"other": "x"}])
def test_a_long_undecided_start_does_not_skew_a_dependence(dependence):
    events = [({"x": "none", "other": "pq"[i % 8 // 4]}, i % 4 == 0) for i in range(800)]
    events += [({"x": "bank", "other": "p"}, False)]
    model = trained(NaiveBayes(dependence=dependence), events)
    assert model.predict_proba_one(events[0][0])[True] == pytest.approx(0.25, abs=0.02)


@both_models
def test_free_text_gets_one_warning(make, caplog):
    trained(as_text(make()), stream("sms")[:1200])
    (message,) = caplog.messages
    assert "free text" in message
    assert message.endswith("--feature text=multinomial")


def test_ordinary_categories_get_no_warning(caplog):
    ids = [
        ({"id": f"https://a.example/b/c/{i}", "job": f"a b c d {i % 40}"}, 0) for i in range(1100)
    ]
    for events in (stream("adult")[:5000], stream("bank")[:5000], ids):
        trained(NaiveBayes(), events)
    trained(NaiveBayes(features={"text": "categorical"}), stream("sms")[:100])
    assert not caplog.messages


@both_models
def test_missing_texts_hold_for_frames_and_copies(make, tmp_path):
    columns = {"x": ["?", "nan", "1", "?", "3"], "c": ["?", "p", "q", "?", "p"]}
    frame, labels = pd.DataFrame(columns), list("abbaa")
    rows = frame.to_dict("records")
    single = trained(as_text(make(), "?"), zip(rows, labels, strict=True))
    for model in copies(as_text(make(), "?"), tmp_path):
        model.learn_many(frame, labels)
        assert model._describe()["features"]["c"]["keys"] == ["p", "q"]
        assert model.predict_proba_many(frame).to_dict("records") == [
            pytest.approx(single.predict_proba_one(x)) for x in rows
        ]


@both_models
def test_positions_are_not_taken_for_names(make):
    frame = pd.DataFrame({"x": [1.0, 2, 8, 9], "y": [1.0, 2, 8, 9]})
    for learned, asked in ((frame, frame.to_numpy()), (frame.to_numpy(), frame)):
        model = make()
        model.learn_many(learned, list("aabb"))
        for call in (model.predict_proba_many, model.predict_many):
            with pytest.raises(ValueError, match=r"no names|without names"):
                call(asked)


@pytest.mark.parametrize("make", [NaiveBayes, Blend, lambda: NaiveBayes(numeric="multinomial")])
def test_a_query_with_no_known_feature_gets_a_warning(make):
    model = trained(make(), [({"x": 1}, 0), ({"x": 2}, 1)])
    with pytest.warns(UserWarning, match="knows none of the query's features"):
        assert model.predict_proba_one({"y": 1}) == pytest.approx({0: 0.5, 1: 0.5}, abs=0.3)
    with pytest.warns(UserWarning, match="knows none of the query's features"):
        model.predict_many(pd.DataFrame({"y": [1]}))
    with warnings.catch_warnings(action="error"):
        for x in ({}, {"x": None}, {"x": 1, "y": 1}):
            model.predict_one(x)
        make().predict_one({"y": 1})


def test_a_released_model_keeps_its_reading(tmp_path):
    """The probabilities are those that the release gave."""
    model = streamnb.load(RELEASED / "reading.db")
    for twin in (model, *copies(model, tmp_path), model.merge(model.clone())):
        for x, expected in [
            ({"t": "fr\u200bee"}, 64 / 89),
            ({"tokens": ["Free"]}, 2 / 3),
            ({"tokens": ["LUNCH"]}, 1 / 3),
            ({"flag": True}, 2 / 3),
            ({"flag": 1}, 1 / 3),
            ({"wait": timedelta(seconds=5)}, 2 / 3),
        ]:
            assert twin.predict_proba_one(x)["a"] == pytest.approx(expected)


def test_merging_with_a_released_model_gives_the_present_reading():
    old = streamnb.load(RELEASED / "reading.db")
    new = trained(old.clone(), [({"tokens": ["LUNCH"], "flag": 1}, "b")])
    for merged in (old.merge(new), new.merge(old)):
        counts, _ = statistics(merged)
        assert (counts["tokens", "a", "free"], counts["tokens", "b", "lunch"]) == (1, 2)
        assert merged.predict_one({"tokens": ["FREE"]}) == "a"
        assert len(merged._describe()["features"]["flag"]["keys"]) == 1

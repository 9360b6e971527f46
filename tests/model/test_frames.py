import pickle
from datetime import datetime, timedelta

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.data import trained

from streamnb import EventError, NaiveBayes

COLUMNS = {
    "x": [1.0, 2.5, None, 7.0, 8.0, 6.0],
    "n": [1, None, 2, 5, 4, 4],
    "c": ["p", "p", "q", None, "q", "q"],
    "b": [True, True, None, False, False, True],
    "big": [2**60, 2**60, None, 2**60 + 1, 2**60 + 1, 2**60 + 1],
    "t": ["a b", "a", None, "c", "b c", ""],
    "empty": [None] * 6,
}
LABELS = ["u", "u", "u", "d", "d", "d"]
ROWS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
KINDS = {"big": "categorical", "t": "multinomial"}
LIBRARIES = {
    "pandas": lambda columns: pd.DataFrame({k: pd.array(v) for k, v in columns.items()}),
    "polars": pl.DataFrame,
    "arrow": pa.table,
}


@pytest.mark.parametrize("numeric", ["gaussian", "histogram", "multinomial"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_frames_give_what_rows_give(library, numeric):
    times = [datetime(2024, 1, day) for day in range(1, 7)]
    frame = LIBRARIES[library](COLUMNS)
    extras = LIBRARIES[library]({"y": LABELS, "w": [1, 2, 1, 1, 3, 1], "t": times})
    model = NaiveBayes(features=KINDS, numeric=numeric, half_life=timedelta(days=3))
    single = trained(model.clone(), zip(ROWS, LABELS, [1, 2, 1, 1, 3, 1], times, strict=True))
    model.learn_many(frame, extras["y"], extras["w"], extras["t"])
    table = model.predict_proba_many(frame)
    assert type(table) is type(frame)
    assert nw.from_native(table).rows(named=True) == [
        pytest.approx(single.predict_proba_one(x)) for x in ROWS
    ]
    predictions = nw.from_native(model.predict_many(frame), series_only=True).to_list()
    assert predictions == [single.predict_one(x) for x in ROWS]


@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_arrays_longer_than_a_block(layout, dtype):
    random = np.random.default_rng(0)
    labels = random.integers(0, 5, 1500)
    matrix = np.array(random.normal(size=(1500, 3)) + labels[:, None], dtype, order=layout)
    matrix[random.random(matrix.shape) < 0.1] = np.nan
    rows = [dict(enumerate(row)) for row in matrix]
    model, single = NaiveBayes(), trained(NaiveBayes(), zip(rows, labels, strict=True))
    model.learn_many(matrix, labels)
    assert model.classes == (0, 1, 2, 3, 4)
    assert model.joint_log_likelihood(rows[0]) == single.joint_log_likelihood(rows[0])
    expected = [[single.predict_proba_one(x)[y] for y in range(5)] for x in rows]
    assert model.predict_proba_many(matrix) == pytest.approx(np.array(expected), abs=1e-12)
    assert model.predict_many(matrix).tolist() == [single.predict_one(x) for x in rows]


def test_a_rows_answer_does_not_depend_on_its_neighbours():
    random = np.random.default_rng(2)
    frame = pd.DataFrame(random.normal(size=(600, 10))).assign(constant=1.0)
    model = NaiveBayes()
    model.learn_many(frame, random.integers(0, 3, 600))
    whole = model.predict_proba_many(frame)
    frame.iloc[0, :6] = np.nan
    gapped = model.predict_proba_many(frame)
    assert gapped[1:].equals(whole[1:])
    assert dict(gapped.iloc[0]) == pytest.approx(model.predict_proba_one(dict(frame.iloc[0])))


def test_pandas_keeps_its_index_and_the_labels_their_type():
    frame = pd.DataFrame({"x": [1.0, 2, 8, 9]}, index=list("wxyz"))
    model = NaiveBayes()
    assert model.predict_many(frame).tolist() == [None] * 4
    assert model.predict_proba_many(frame).shape == (4, 0)
    model.learn_one({"x": 1.5}, 1)
    model.learn_many(frame, pd.Series([1, 1, 0, 0]))
    assert model.predict_many(frame).to_dict() == {"w": 1, "x": 1, "y": 0, "z": 0}
    assert list(model.predict_proba_many(frame).columns) == [0, 1]
    assert model.predict_many(frame[:0]).tolist() == []


@pytest.mark.parametrize(
    ("columns", "y", "w", "message"),
    [
        ({"x": [1, 2, np.inf]}, "abc", None, "row 2: feature 'x' is inf"),
        ({"x": [1, "two", 3]}, "abc", None, "row 1: feature 'x' is 'two'"),
        ({"x": [1, 2, 3]}, ["a", None, "c"], None, "row 1: the label is missing"),
        ({"x": [1, 2, 3]}, "abc", [1, 1, -1], "row 2: the weight is -1"),
    ],
)
def test_a_bad_row_refuses_the_whole_batch(columns, y, w, message):
    model = trained(NaiveBayes(), [({"x": 0}, "a")])
    before = pickle.dumps(model)
    with pytest.raises(EventError, match=message):
        model.learn_many(pd.DataFrame({"new": list("pqr")} | columns), list(y), w)
    assert pickle.dumps(model) == before


def test_wrong_shapes_are_named():
    with pytest.raises(ValueError, match="y has 1 values, but X has 2 rows"):
        NaiveBayes().learn_many(np.zeros((2, 1)), [1])
    with pytest.raises(TypeError, match="X is a list"):
        NaiveBayes().learn_many([{"x": 1}], [1])


@pytest.mark.parametrize("columns", [1, 20, 70])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1], np.s_[::2], np.s_[:, ::-1], np.s_[:, :1]])
def test_views_of_narrow_and_wide_arrays(columns, view):
    random = np.random.default_rng(1)
    matrix = random.normal(size=(700, columns))[view]
    labels, weights = random.integers(0, 300, len(matrix)), random.integers(0, 3, len(matrix))
    rows = [dict(enumerate(row)) for row in matrix]
    model, single = NaiveBayes(), trained(NaiveBayes(), zip(rows, labels, weights, strict=True))
    model.learn_many(matrix, labels, weights)
    assert model._events == single._events
    assert model.joint_log_likelihood(rows[0]) == single.joint_log_likelihood(rows[0])
    last = single.predict_proba_one(rows[-1])
    assert model.predict_proba_many(matrix)[-1] == pytest.approx([last[y] for y in model.classes])
    matrix[300, -1] = -np.inf
    for call in (model.predict_many, lambda bad: model.learn_many(bad, labels)):
        with pytest.raises(EventError, match=f"row 300: feature {len(rows[0]) - 1} is -inf"):
            call(matrix)

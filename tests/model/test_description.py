"""`model.describe()`, against the same tables made with pandas."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import naive_bayes
from support.data import trained

from streamnb import Blend, NaiveBayes

DRAW = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "shop": DRAW.choice([f"s{i}" for i in range(40)], 600),
        "amount": np.where(DRAW.random(600) < 0.1, np.nan, DRAW.normal(50, 9, 600)),
        "age": DRAW.integers(0, 90, 600),
    }
)


def table(model, feature):
    rows = pd.DataFrame(model.describe())
    return rows[rows.feature == feature]


@pytest.mark.parametrize("count", [2, 12], ids=["dense", "sparse"])
def test_the_rows_are_the_counts_and_moments(count):
    y, w = pd.Series(np.arange(600) * 7 % count), pd.Series(1.0 + np.arange(600) % 5)
    model = NaiveBayes(features={"age": [18, 65]})
    model.learn_many(FRAME, y, w)
    totals = w.groupby(y).sum()
    assert table(model, "").set_index("class").share.to_dict() == (totals / w.sum()).to_dict()
    lows = pd.cut(FRAME.age, [-np.inf, 18, 65, np.inf], right=False).map(lambda bin: bin.left)
    for name, column, values in [("shop", "value", FRAME.shop), ("age", "low", lows.astype(float))]:
        rows = table(model, name).set_index([column, "class"])
        expected = w.groupby([values, y]).sum()
        assert rows.weight.to_dict() == expected.to_dict()
        assert rows.share.to_dict() == pytest.approx(expected.div(totals, level=1).to_dict())
    moments = table(model, "amount").set_index("class")
    for label, amounts in FRAME.amount.dropna().groupby(y):
        repeated = np.repeat(amounts, w[amounts.index].astype(int)).to_numpy()
        assert moments.loc[label, ["weight", "mean", "deviation"]].tolist() == pytest.approx(
            [len(repeated), repeated.mean(), repeated.std()]
        )


@pytest.mark.parametrize(("kind", "share"), [("multinomial", 3 / 5), ("bernoulli", 2 / 3)])
def test_a_words_share(kind, share):
    texts = [("free free prize", "spam"), ("free", "spam"), ("pills", "spam"), ("lunch", "ham")]
    model = trained(NaiveBayes(features={"t": kind}), [({"t": text}, y) for text, y in texts])
    assert table(model, "t").query("value == 'free'").share.tolist() == [pytest.approx(share)]


@pytest.mark.parametrize(
    "make", [Blend, lambda: NaiveBayes(dependence="tan"), lambda: NaiveBayes(numeric="histogram")]
)
def test_learned_bins_cover_every_number_and_any_frame_takes_the_rows(make):
    model = make()
    assert model.describe() == []
    model.learn_many(FRAME, FRAME.age > 40)
    ages = table(model, "age")
    assert (ages.low.min(), ages.high.max()) == (-math.inf, math.inf)
    assert ages.groupby("class").share.sum().tolist() == pytest.approx([1, 1])
    assert ages.weight.sum() == pytest.approx(600)
    assert pl.DataFrame(model.describe()).columns == list(ages.columns)


def test_a_blend_with_a_river_model_says_what_to_describe():
    blend = Blend([naive_bayes.GaussianNB(), NaiveBayes()])
    with pytest.raises(ValueError, match="one of its `models`"):
        blend.describe()
    assert "GaussianNB" in blend._repr_html_()

import random

import numpy as np
import pandas as pd
import pytest
from river.feature_extraction import BagOfWords
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer
from support.data import accuracy, stream, trained
from support.reference import Reference
from support.streams import assert_same_scores

from streamnb import EventError, NaiveBayes
from streamnb.model.likelihoods import _text

PEERS = {
    "multinomial": naive_bayes.MultinomialNB,
    "bernoulli": naive_bayes.BernoulliNB,
    "complement": naive_bayes.ComplementNB,
}


@pytest.mark.parametrize("kind", PEERS)
def test_agrees_with_scikit_learn(kind):
    texts, labels = zip(*[(x.get("text", ""), y) for x, y in stream("sms")[:2000]], strict=True)
    vectorizer = CountVectorizer()
    counts, split = vectorizer.fit_transform(texts), vectorizer.build_analyzer()
    weights = np.random.default_rng(0).uniform(0.2, 2, len(texts))
    expected = PEERS[kind](alpha=0.7).fit(counts, labels, weights).predict_log_proba(counts[:300])
    settings = {"alpha": 0.7, "priors": "uniform" if kind == "complement" else None}
    tokens = NaiveBayes(features={"t": kind}, **settings)
    trained(tokens, zip([{"t": split(text)} for text in texts], labels, weights, strict=True))
    bag = NaiveBayes(numeric=kind, **settings)
    bag.learn_many(counts, labels, weights)
    posteriors = [tokens.predict_proba_one({"t": split(text)}) for text in texts[:300]]
    for got in ([[p["ham"], p["spam"]] for p in posteriors], bag.predict_proba_many(counts[:300])):
        assert np.log(got) == pytest.approx(expected, abs=1e-9)


def test_accuracy_on_sms():
    assert accuracy(NaiveBayes(features={"text": "multinomial"}), stream("sms")) >= 98


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Win £5, NOW!", ["win", "£", "5", "now"]),
        ("Straße STRASSE Cafe\u0301 café", ["strasse", "café"]),
        ("Привет, мир", ["привет", "мир"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("免费abc。好", ["免", "费", "免费", "abc", "好"]),
        ("ที่ดี", ["ที่", "ดี", "ที่ดี"]),
        ("ok👍", ["ok", "👍"]),
    ],
)
def test_words_in_any_script(text, words):
    model = trained(NaiveBayes(features={"t": "multinomial"}), [({"t": text}, 0)])
    assert model._describe()["features"]["t"]["keys"] == words


@pytest.mark.parametrize("kind", PEERS)
def test_a_string_a_list_and_a_dict_are_one_message(kind):
    model = trained(NaiveBayes(features={"t": kind}), [({"t": "a a b"}, 0), ({"t": "b c"}, 1)])
    forms = ["a c a unknown", ["a", "c", "a"], {"a": 2, "c": 1, "b": 0}]
    first, *rest = [model.joint_log_likelihood({"t": form}) for form in forms]
    assert rest == [pytest.approx(first)] * 2


@pytest.mark.parametrize("half_life", [None, 4])
def test_absent_words_stay_right_as_words_turn_common_and_rare(half_life):
    chance = random.Random(3)
    events = [
        ({"t": [f"w{i // 60}", f"r{chance.randrange(40)}", "always"]}, i % 2, chance.random() + 0.1)
        for i in range(400)
    ]
    model = trained(NaiveBayes(features={"t": "bernoulli"}, half_life=half_life), events)
    queries = [{"t": ["w0", "r1"]}, {"t": ["w6", "always"]}, {"t": []}]
    reference = trained(Reference({"t": "bernoulli"}, half_life=half_life), events)
    assert_same_scores(model, reference, queries, 1e-11)
    if not half_life:
        for event in events[30:]:
            model.unlearn_one(*event)
        assert_same_scores(model, trained(Reference({"t": "bernoulli"}), events[:30]), queries)


def test_a_bag_of_words_is_one_feature():
    texts, labels = ["buy now now", "see you soon", "buy soon"], ["spam", "ham", "spam"]
    single = BagOfWords() | NaiveBayes(numeric="multinomial")
    batched = single.clone()
    trained(single, zip(texts, labels, strict=True))
    batched.learn_many(pd.Series(texts), pd.Series(labels))
    spam, ham = 2 / 3 * (3 / 10) * (2 / 10), 1 / 3 * (1 / 8) * (2 / 8)
    expected = pytest.approx({"spam": spam / (spam + ham), "ham": ham / (spam + ham)})
    assert single.predict_proba_one("buy soon xyz") == expected
    assert batched.predict_proba_one("buy soon xyz") == expected
    assert dict(batched.predict_proba_many(pd.Series(["buy soon xyz", "you"])).iloc[0]) == expected


def test_a_word_in_a_count_is_refused():
    model = trained(NaiveBayes(numeric="multinomial"), [({"buy": 1, "sender": "x"}, 0)])
    with pytest.raises(EventError, match="'buy' is 'lots', not a number"):
        model.learn_one({"buy": "lots"}, 0)


@pytest.mark.parametrize("kind", PEERS)
def test_the_vocabulary_is_bounded(kind, monkeypatch):
    monkeypatch.setattr(_text, "MAX_WORDS", 3)
    model = trained(NaiveBayes(features={"t": kind}), [({"t": "a b c"}, 0), ({"t": "d e f"}, 1)])
    assert model.overflows == {"t": 3}
    assert len(model._describe()["features"]["t"]["keys"]) == 4
    assert model.merge(model).predict_one({"t": "g"}) == 1


def test_the_report_names_each_word():
    events = [({"t": "win cash", "n": 9}, "spam"), ({"t": "see you", "n": 1}, "ham")]
    model = trained(NaiveBayes(features={"t": "multinomial"}), events)
    assert model.debug_one({"t": "win win you", "n": 6}).splitlines() == [
        "Prediction: 'spam', versus 'ham'",
        "  points  reason",
        "  +0.000  (prior)",
        "  +1.386  t:win",
        "  +1.000  n = 6",
        "  -0.693  t:you",
        "  +1.693  total: the odds are 5.4 to 1",
    ]


def test_the_report_shows_numpy_scalars_as_plain_values():
    model = trained(NaiveBayes(), [({"x": 1.0}, np.str_("a")), ({"x": 2.0}, np.int64(7))])
    report = model.debug_one({"x": np.float64(1.25)})
    assert report.startswith("Prediction: 'a', versus 7\n")
    assert "x = 1.25\n" in report


@pytest.mark.parametrize("shape", [str, lambda word: [word], lambda word: {word: 1}])
@pytest.mark.parametrize(
    ("learned", "asked"),
    [
        ("istanbul", "İSTANBUL"),
        ("İzmir", "izmir"),
        ("\u0131l\u0131k", "ILIK"),
        ("I\u0307yi", "iyi"),
    ],
)
def test_turkish_capitals_are_the_same_word(shape, learned, asked):
    model = NaiveBayes(features={"text": "multinomial"})
    model.learn_one({"text": shape("ankara")}, "other")
    model.learn_one({"text": shape(learned)}, "same")
    assert model.predict_proba_one({"text": shape(asked)})["same"] == pytest.approx(2 / 3)


def test_a_model_stored_with_the_dotless_i_apart_still_knows_its_words():
    model = NaiveBayes(features={"text": "multinomial"})
    model._restore(model._export() | {"reading": 2})
    model.learn_one({"text": "ilik"}, "marrow")
    model.learn_one({"text": "\u0131l\u0131k"}, "warm")
    model = model.clone(include_attributes=True)
    assert model.predict_proba_one({"text": "\u0131l\u0131k"})["warm"] == pytest.approx(2 / 3)

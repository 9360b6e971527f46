"""Memory follows the counts that exist, up to the model's limit."""

import gzip
import os
import pickle
import random
import subprocess
import sys
from pathlib import Path

import pytest
from support.data import full_only, trained
from support.reference import Reference
from support.streams import assert_same_scores

from streamnb import Blend, EventError, NaiveBayes
from streamnb.model.core import _context, _counts
from streamnb.model.likelihoods import _schema
from streamnb.model.summary import summary

KINDS = ["categorical", "multinomial", "bernoulli", "complement"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it caps the address space")


def rare(kind, size, classes, values):
    chance = random.Random(size)
    shape = str if kind == "categorical" else lambda value: [value, "always"]
    return [({"x": shape(f"v{chance.randrange(values)}")}, i % classes) for i in range(size)]


@pytest.mark.parametrize("half_life", [None, 60])
@pytest.mark.parametrize("kind", KINDS)
def test_sparse_rows_agree_with_the_reference(kind, half_life):
    events = rare(kind, 900, 12, 2000) + rare(kind, 1300, 150, 900)
    blank = NaiveBayes(features={"x": kind}, half_life=half_life)
    model = trained(blank.clone(), events)
    assert "sparse" in model._export()["features"][0]["counts"]
    reference = trained(Reference({"x": kind}, half_life=half_life), events)
    queries = [events[0][0], events[-1][0]]
    resumed = pickle.loads(pickle.dumps(trained(blank.clone(), events[:1500])))
    assert pickle.dumps(trained(resumed, events[1500:])._export()["memory"]) == pickle.dumps(
        model._export()["memory"]
    )
    merged = trained(blank.clone(), events[:1000]).merge(trained(blank.clone(), events[1000:]))
    assert_same_scores(model, reference, queries, 1e-8)
    for twin in (resumed, merged):
        assert_same_scores(twin, model, queries, 1e-8)
    if half_life is None:
        for x, y in events:
            if y in (0, 70):
                model.unlearn_one(x, y)
        kept = trained(blank, [(x, y) for x, y in events if y not in (0, 70)])
        assert_same_scores(model, kept, queries, 1e-8)


@pytest.mark.parametrize("kind", ["categorical", "multinomial"])
def test_many_classes_do_not_multiply_many_values(kind):
    model = NaiveBayes(features={"x": kind})
    trained(model, [({"x": f"v{i}"}, i % 1000) for i in range(20_000)])
    assert len(pickle.dumps(model)) < 1_500_000
    described = summary(model)["features"]["x"]
    assert (described["distinct"], described["totals"]) == (20_000, [20] * 1000)
    assert described["information"] == pytest.approx(9.965784)
    assert list(map(sum, described["counts"])) == [1] * 20
    assert model.predict_one({"x": "v19123"}) == 123


def test_a_released_model_with_many_classes_opens_whole():
    stored = Path(__file__).with_name("released") / "many_classes.pickle.gz"
    model = pickle.loads(gzip.decompress(stored.read_bytes()))
    assert "sparse" in model._export()["features"][0]["counts"]
    for i in (0, 1599):
        assert model.predict_proba_one({"id": f"v{i}"})[i % 50] == pytest.approx(2 / 51)


def test_past_the_memory_limit_new_values_overflow(monkeypatch, caplog):
    monkeypatch.setattr(_context, "MAX_MODEL_BYTES", 1 << 20)
    events = [({"a": f"a{i}", "t": [f"w{i}"]}, i % 40) for i in range(3000)]
    model = trained(NaiveBayes(features={"t": "multinomial"}), events)
    assert caplog.text.count("the model has reached its limit of 1 MiB") == 1
    assert 0 < model.overflows["a"] < 3000
    resumed = model.clone()
    for start in range(0, 3000, 500):
        resumed = pickle.loads(pickle.dumps(trained(resumed, events[start : start + 500])))
    assert resumed.overflows == model.overflows
    assert resumed.joint_log_likelihood({"a": "new"}) == model.joint_log_likelihood({"a": "new"})
    model.learn_one({"late": 1.0}, 0)
    assert "late" not in model._kinds()


def test_classes_cannot_multiply_features_past_the_limit(monkeypatch):
    monkeypatch.setattr(_context, "MAX_MODEL_BYTES", 1 << 20)
    monkeypatch.setattr(_counts, "MAX_MODEL_BYTES", 1 << 20)
    model = trained(NaiveBayes(), [(dict.fromkeys(range(100), 1.0), 0)])
    with pytest.raises(EventError, match="would pass the model's limit of 1 MiB"):
        trained(model, [({}, y) for y in range(1000)])


def capped(megabytes, program):
    cap = f"import resource; resource.setrlimit(resource.RLIMIT_AS, ({megabytes} * 10**6,) * 2)\n"
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", cap + program]
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)


@on_linux
def test_packing_without_memory_is_an_error_and_no_crash():
    result = capped(400, "from streamnb.state.packing import pack; pack([b'x' * 10**6] * 1000)")
    assert (result.returncode, result.stderr.splitlines()[-1]) == (1, "MemoryError")


@full_only
@on_linux
@pytest.mark.parametrize(
    ("model", "events"),
    [
        ("NaiveBayes", "({'id': f'v{i}'}, i % 1000) for i in range(100_000)"),
        ("Blend", "(dict.fromkeys(sample(range(90_000), 10), i), i % 2) for i in range(30_000)"),
    ],
    ids=["many classes", "sparse keys"],
)
def test_within_a_gigabyte(model, events, tmp_path):
    result = capped(
        1000,
        f"from random import sample, seed; import streamnb; seed(0); model = streamnb.{model}()\n"
        f"for x, y in ({events}): model.learn_one(x, y)\n"
        f"model.save({str(tmp_path / 'm.db')!r})",
    )
    assert result.returncode == 0, result.stderr


def test_a_blend_keeps_sparse_keys_once(monkeypatch, caplog):
    monkeypatch.setattr(_schema, "WIDE_FEATURES", 30)
    monkeypatch.setattr(_schema, "BINNED_FEATURES", 10)
    blend = trained(Blend(), [({f"k{i}": 1.0}, i % 2) for i in range(100)])
    assert [model._feature_count for model in blend.models] == [100] + [30] * (
        len(blend.models) - 1
    )
    assert list(blend._kinds().values()).count("histogram") <= 10
    assert caplog.text.count("as one text field or one dict of counts") == 1

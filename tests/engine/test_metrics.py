import numpy as np
import pytest
from sklearn import metrics as peer

from streamnb.monitor.metrics import WINDOW, Metrics
from streamnb.state.packing import pack, unpack


@pytest.mark.parametrize("weighted", [False, True])
def test_agrees_with_scikit_learn_across_a_restart(weighted):
    random = np.random.default_rng(0)
    truth = random.choice(3, 5000, p=[0.7, 0.2, 0.1])
    odds = np.exp(3 * (random.normal(size=(5000, 3)) + np.eye(3)[truth]))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    weights = random.uniform(0.5, 3, 5000) if weighted else np.ones(5000)
    guesses, given = probabilities.argmax(axis=1), probabilities[range(5000), truth]
    columns = [truth.astype(str), guesses.astype(str), given, probabilities[:, 2], weights]
    outcomes = list(zip(*(column.tolist() for column in columns), strict=True))
    metrics = Metrics("2")
    metrics.add(outcomes[:4500])
    metrics = Metrics("2", unpack(pack(metrics.export())))
    metrics.add(outcomes[4500:])
    for report, part in [
        (metrics.overall(), slice(None)),
        (metrics.recent(), slice(-WINDOW, None)),
    ]:
        y, guess, score = truth[part], guesses[part], probabilities[part, 2]
        by = {"sample_weight": weights[part]}
        confusion = peer.confusion_matrix(y, guess, **by)
        loss = np.average(-np.log(np.maximum(given[part], 1e-6)), weights=weights[part])
        precision, recall, _, _ = peer.precision_recall_fscore_support(y, guess, **by)
        assert report["accuracy"] == pytest.approx(peer.accuracy_score(y, guess, **by))
        assert report["baseline"] == pytest.approx(peer.accuracy_score(y, 0 * y, **by))
        assert report["kappa"] == pytest.approx(peer.cohen_kappa_score(y, guess, **by))
        assert report["log_loss"] == pytest.approx(loss)
        assert list(report["precision"].values()) == pytest.approx(precision)
        assert list(report["recall"].values()) == pytest.approx(recall)
        assert list(report["confusion"]["1"].values()) == pytest.approx(confusion[1])
        assert report["roc_auc"] == pytest.approx(peer.roc_auc_score(y == 2, score, **by), abs=1e-3)
        area = peer.average_precision_score(y == 2, score, **by)
        assert report["pr_auc"] == pytest.approx(area, abs=2e-3)


def test_certain_scores_and_an_empty_start():
    metrics = Metrics("b")
    assert metrics.overall() is metrics.recent() is None
    metrics.add([("a", "a", 1.0, 0.0, 1.0)])
    assert metrics.overall()["roc_auc"] is metrics.overall()["kappa"] is None
    metrics.add([("b", "b", 1.0, 1.0, 1.0)])
    assert metrics.overall()["roc_auc"] == metrics.overall()["pr_auc"] == 1


def test_the_history_does_not_depend_on_the_batches():
    outcomes = [
        ("a", "a" if index % 50 < index / 40 else "b", 0.5, 0.0, 1.0) for index in range(3000)
    ]
    whole, single = Metrics(None), Metrics(None)
    whole.add(outcomes)
    for outcome in outcomes:
        single.add([outcome])
    assert whole.history == single.history
    assert whole.history[0] == [10, 0.0, 1.0]
    assert whole.history[-1][1] > 0.99

"""How good a model's forecasts are."""

import numpy as np


def forecasts(model, events, delay=0):
    """(label, probabilities) for each event, whose label is learned `delay` events later."""
    made = []
    for index, (x, y) in enumerate(events):
        if probabilities := model.predict_proba_one(x):
            made.append((y, probabilities))
        if index >= delay:
            model.learn_one(*events[index - delay])
    return made


def quality(made):
    """Accuracy in percent, log loss, and expected calibration error over ten bins."""
    rows = [(max(p, key=p.get) == y, max(p.values()), p.get(y, 0)) for y, p in made]
    right, confidence, given = np.array(rows).T
    gaps = np.bincount(np.minimum(10 * confidence, 9).astype(int), right - confidence)
    return 100 * right.mean(), -np.log(given.clip(1e-6)).mean(), abs(gaps).sum() / len(rows)

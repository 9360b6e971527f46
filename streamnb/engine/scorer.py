"""Scores and learns single events, and keeps the books on them."""

from collections import Counter
from itertools import islice
from typing import Any

from ..model.classifier import Classifier
from ..monitor.metrics import Outcome
from .fields import Event
from .protocols import Prediction
from .settings import Settings


class Scorer:
    def __init__(self, model: Classifier, settings: Settings, counts: Counter[str]) -> None:
        self.model, self.settings, self.counts = model, settings, counts
        self.outcomes: list[Outcome] = []  # not yet in the metrics
        model._read_as_text(["", *settings.missing])

    def score(
        self, event: Event, source: str, *, learning: bool, reasons: int | None = None
    ) -> tuple[Prediction, Any]:
        """Gives the prediction and the model's memo. With `learning`, a label is then learned.

        Without it nothing is written, so any thread may call this.
        """
        x, y, id_, w, t = event
        y, w = y if learning else None, 1.0 if w is None else w
        reasons = self.settings.explain if reasons is None else reasons
        label, probabilities, version, why, memo = self.model._step(
            x, y, w, t, learning, reasons > 0
        )
        if self.settings.threshold is not None and probabilities:
            label = self._decide(probabilities)
        if why:
            why["features"] = dict(islice(why["features"].items(), reasons))
        if y is not None:
            self.note(y, w, label, probabilities)
        return Prediction(id_, label, probabilities, version, source, why), memo

    def _decide(self, probabilities: dict[str, float]) -> str:
        positive = self.settings.positive
        assert positive is not None
        assert self.settings.threshold is not None
        if probabilities.get(positive, -1) >= self.settings.threshold:
            return positive
        others = (label for label in probabilities if label != positive)
        return max(others, key=probabilities.__getitem__, default=positive)

    def note(
        self, y: str, w: float, prediction: str | None, probabilities: dict[str, float]
    ) -> None:
        """Count a learned event, with the prediction that it got at the time."""
        self.counts["learned" if w else "weightless"] += 1
        if prediction is not None and w:
            self.outcomes.append(self.outcome(y, w, prediction, probabilities))

    def outcome(
        self, y: str, w: float, prediction: str, probabilities: dict[str, float]
    ) -> Outcome:
        positive = probabilities.get(self.settings.positive or "", 0.0)
        return y, prediction, probabilities.get(y, 0.0), positive, w

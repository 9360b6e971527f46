"""Tells the user what the model has made of the input, and what looks like a mistake."""

import logging
from collections import Counter
from unicodedata import normalize

from ..errors import shown
from ..model.classifier import Classifier
from ..records.spelling import is_dressed_number
from .settings import Settings

logger = logging.getLogger("streamnb")

_LISTED = 100  # inferred kinds; a wider model would flood the log
_SUSPICIOUS_RECORDS = 1000


class Notices:
    def __init__(self, model: Classifier, settings: Settings) -> None:
        self._model, self._settings = model, settings
        self._kinds = model._kinds()
        self._folded = {str(name).casefold(): name for name in self._kinds}
        self._features = model._feature_count
        self._inferred: list[str] = []  # the categorical ones still to be checked
        self._said: set[str] = set()
        self._next_review = 0

    def _warn(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            logger.warning(message)

    def after_batch(self) -> None:
        if self._model._feature_count == self._features or len(self._kinds) > 100 * _LISTED:
            return
        self._features = self._model._feature_count
        declared = self._model._declared()
        found: dict[str, list[str]] = {}
        for name, kind in self._model._kinds().items():
            if name in self._kinds or name is None:
                continue
            self._kinds[name] = kind
            twin = self._folded.setdefault(name.casefold(), name)
            if twin != name:
                self._warn(f"features {shown(twin)} and {shown(name)} differ only in letter case")
            if name not in declared and len(self._kinds) <= _LISTED:
                found.setdefault(kind, []).append(name if name.isprintable() else shown(name))
            if name not in declared and kind == "categorical":
                self._inferred.append(name)
        for kind, names in found.items():
            logger.info("inferred as %s: %s", kind, ", ".join(names))
        if len(self._kinds) > _LISTED and "many" not in self._said:
            self._said.add("many")
            logger.info("over %d features: `streamnb inspect` lists the kinds of all", _LISTED)

    def review(self, counts: Counter[str], final: bool = False) -> None:
        """The slower checks. `counts` are this run's."""
        settings = self._settings
        for name, text in self._model._blanks().items():
            self._warn(
                f"{shown(text)} in {shown(name)} is read as no value: --missing sets which are"
            )
        if counts["scored"] >= (1 if final else _SUSPICIOUS_RECORDS):
            if not counts["learned"] and not counts["weightless"] and not settings.id:
                self._warn(
                    f"nothing is learned, as no record has the field {shown(settings.label)}: "
                    "name the label with --label"
                )
        if final or counts["learned"] >= self._next_review:
            self._next_review = max(100, 2 * counts["learned"])
            self._review_categories()
            self._review_labels()

    def _review_labels(self) -> None:
        first: dict[str, str] = {}
        for label in self._model._labels():
            twin = first.setdefault(normalize("NFKC", label).casefold().strip(" \t."), label)
            if twin != label:
                self._warn(f"the labels {twin!a} and {label!a} look alike, but are two classes")
                break

    def _review_categories(self) -> None:
        for name, feature in self._model._describe(set(self._inferred))["features"].items():
            values = [value for value in feature["keys"][:1000] if value]
            numbers = sum(map(is_dressed_number, values))
            if numbers and numbers >= len(values) / 2:
                self._inferred.remove(name)
                self._warn(
                    f"feature {shown(name)} is categorical because its first value was "
                    f"{shown(values[0])}, but its values are mostly numbers. To learn them so, "
                    f"start again with --missing for that text or --feature {name}=gaussian"
                )

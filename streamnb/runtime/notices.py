"""Tells the user what the model has made of the input, and what looks like a mistake."""

import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from unicodedata import normalize

from ..config.parsing import spelled
from ..config.settings import Settings
from ..errors import SettingError, shown
from ..model.handle import Handle
from ..records._events import Reading
from ..records.fields import number
from ..records.spelling import is_dressed_number
from ..records.times import doubt_about

logger = logging.getLogger("streamnb")

_LISTED = 100  # inferred kinds; a wider model would flood the log
_SUSPICIOUS_RECORDS = 1000


def _folded(label: str) -> str:
    return normalize("NFKC", label).casefold().strip(" \t.")


class Notices:
    def __init__(self, model: Handle, settings: Settings, reading: Reading, said: set[str]) -> None:
        self._model, self._settings, self._reading, self._said = model, settings, reading, said
        self._kinds = model.learned()
        self._folded = {str(name).casefold(): name for name in self._kinds}
        self._features = model.feature_count
        self._inferred: list[str] = []  # the categorical ones still to be checked
        self._next_review = 0

    def _warn(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            logger.warning(message)

    def _is_history(self, name: str) -> bool:
        settings = self._settings
        owners: tuple[str, ...] = (settings.time or "time",) if settings.entity else ()
        owners += tuple(settings.entity_names)
        owners += tuple(entity for entity, _ in settings.counted)
        owners += tuple(key for key, _ in settings.table)
        return name.startswith(tuple(f"{owner}." for owner in owners))

    def first_record(self, record: object) -> None:
        name = self._settings.time
        if name and isinstance(record, dict) and not self._settings.time_format:
            if doubt := doubt_about(record.get(name)):
                self._warn(f"{shown(name)} is read as time since 1970: {doubt}")

    def after_batch(self) -> None:
        if self._model.feature_count == self._features or len(self._kinds) > 100 * _LISTED:
            return
        self._features = self._model.feature_count
        declared = self._model.declared()
        found: dict[str, list[str]] = {}
        for name, kind in self._model.learned().items():
            if name in self._kinds or name is None:
                continue
            self._kinds[name] = kind
            twin = self._folded.setdefault(name.casefold(), name)
            if twin != name:
                self._warn(f"features {shown(twin)} and {shown(name)} differ only in letter case")
            if name.endswith(".count") and self._reading.has_counted(name[:-6]):
                self._warn(
                    f"{shown(name[:-6])} holds lists, so only their length is learned: "
                    "--transform can sum up more"
                )
            if self._is_history(name):
                continue
            if name not in declared and len(self._kinds) <= _LISTED:
                found.setdefault(kind, []).append(name if name.isprintable() else shown(name))
            if name not in declared and kind == "categorical":
                self._inferred.append(name)
        for kind, names in found.items():
            logger.info("inferred as %s: %s", kind, ", ".join(names))
        if len(self._kinds) > _LISTED and "many" not in self._said:
            self._said.add("many")
            logger.info("over %d features: `streamnb inspect` lists the kinds of all", _LISTED)

    def review(
        self, counts: Counter[str], waiting: Mapping[str, int], learning: bool, final: bool
    ) -> None:
        """The slower checks. `counts` are this run's."""
        settings = self._settings
        for name, text in list(self._reading.blanks.items()):
            self._warn(
                f"{shown(text)} in {shown(name)} is read as no value: --missing sets which are"
            )
        if learning and counts["scored"] >= (1 if final else _SUSPICIOUS_RECORDS):
            if (
                not counts["learned"]
                and not counts["weightless"]
                and not (settings.id or waiting.get("held") or waiting.get("known"))
            ):
                self._warn(
                    f"nothing is learned, as no record has the field {shown(settings.label)}: "
                    "name the label with --label"
                )
        self._review_time(counts, waiting, 1 if final else _SUSPICIOUS_RECORDS // 10)
        if final or counts["learned"] >= self._next_review:
            self._next_review = max(100, 2 * counts["learned"])
            self._review_categories()
            self._review_labels()
        self._review_positive(counts["learned"], final)

    def review_fields(self, learning: bool, final: bool) -> None:
        """A misspelt field would otherwise make its flag do nothing."""
        settings, reading = self._settings, self._reading
        if reading.rows < (1 if final else _SUSPICIOUS_RECORDS):
            return
        named: dict[str, Sequence[object]] = {"table": [key for key, _ in settings.table]}
        named |= {"distinct": [n for e, field in settings.counted for n in (*e.split("+"), field)]}
        named |= {"entity": [n for entity in settings.entity_names for n in entity.split("+")]}
        named |= {"per": [settings.per], "pass": settings.pass_}
        if learning:
            declared = [name for name, kind in self._model.declared().items() if kind != "ignore"]
            named |= {"id": [settings.id], "time": [settings.time], "weight": [settings.weight]}
            named["feature"] = [name for name in declared if not self._is_history(name)]
        for flag, names in named.items():
            own = [
                n for n in names if isinstance(n, str) and "*" not in n and not self._is_history(n)
            ]
            if lacking := [n for n in own if not reading.has_met(n)]:
                self._warn(f"--{flag} names {shown(lacking[0])}, but no record has had that field")

    def _review_time(self, counts: Counter[str], waiting: Mapping[str, int], least: int) -> None:
        settings = self._settings
        unmatched = counts["expired_labels"] + waiting["labels"] + counts["after_default"]
        missed = min(unmatched, counts["expired_features"] + counts["defaulted"])
        if missed >= max(least, (counts["learned"] - counts["defaulted"]) / 10):
            self._warn(
                "labels are finding no features to join: they come after the wait of "
                f"{spelled(settings.label_wait)} has ended, or under other ids. Raise --label-wait"
            )
        if counts["late"] >= max(least, counts["records"] / 10):
            self._warn(
                "many records are older than the clock, so labels may be used before their time: "
                "sort each file or partition by time"
            )
        if counts["ahead"]:
            self._warn(
                "a time over a day in the future, or far ahead of the records around it, is not "
                "believed: check the source's clock"
            )
        if counts["overlap"]:
            self._warn(
                "a new source overlaps an earlier one: the records that both have are skipped"
            )
        if counts["undated_labels"]:
            self._warn(
                "a label with no time, or one before its record's, is used only once "
                f"--label-wait has passed ({spelled(settings.label_wait)}): see --label-delay"
            )

    def _review_labels(self) -> None:
        first: dict[str | float, str] = {}
        for label in self._model.classes:
            if label in self._settings.missing:
                self._warn(
                    f"the label {shown(label)} is a class: name it with --missing if it means none"
                )
            folded = _folded(label)
            twin = first.setdefault(folded if math.isnan(number(folded)) else number(folded), label)
            if twin != label:
                self._warn(f"the labels {twin!a} and {label!a} look alike, but are two classes")
                break

    def _review_positive(self, learned: int, final: bool) -> None:
        """Every score is 0 for as long as it is no class. A rare one may just not have come yet."""
        positive, classes = self._settings.positive, self._model.classes
        if not positive or positive in classes or not classes:
            return
        alike = [label for label in classes if _folded(label) == _folded(positive)]
        message = f"--positive {shown(positive)} is not among the classes {shown(sorted(classes))}"
        if alike:
            raise SettingError(f"{message}, so every score would be 0: give {shown(alike[0])}")
        if len(classes) > 1 or (final and learned):
            self._warn(f"{message}, so every score is 0 until it has been learned")

    def _review_spellings(self, name: str, values: list[str]) -> None:
        first: dict[str, str] = {}
        for value in values:
            twin = first.setdefault(" ".join(normalize("NFKC", value).split()), value)
            if twin != value:
                self._warn(
                    f"{twin!a} and {value!a} in {shown(name)} look alike, but are two values"
                )
                break

    def _review_categories(self) -> None:
        for name, feature in self._model.describe(set(self._inferred))["features"].items():
            # One that had only doubtful words may have turned out to hold numbers.
            values = [value for value in feature.get("keys", ())[:1000] if value]
            self._review_spellings(name, values)
            numbers = sum(map(is_dressed_number, values))
            if numbers and numbers >= len(values) / 2:
                self._inferred.remove(name)
                self._warn(
                    f"feature {shown(name)} is categorical because its first value was "
                    f"{shown(values[0])}, but its values are mostly numbers. To learn them so, "
                    f"start again with --missing for that text or --feature {name}=gaussian"
                )

"""Watches a run's input, and keeps its alerts."""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from typing import Any

from ..records.fields import selection
from . import erasure, messages, side_inputs
from ._checks import Check, StuckCheck
from ._detector import DriftDetector, FieldChecks
from ._distribution import DistributionCheck
from ._tally import Trend
from .alerts import ALERT_FIELDS as ALERT_FIELDS
from .alerts import Alert, AlertLog, key_of
from .bins import numbers_in, quantile
from .messages import stamp as stamp

KINDS: tuple[str, ...] = ("missing", "new_field", "rejections", "shift", "predictions", "labels")
KINDS += ("quality", "stale", "unmatched")


class Watch:
    """A scorer is given the learner's part, and takes from it only what is usual for each field.

    The alerts in `unsent` are stored too, so that each reaches its sink exactly once.
    """

    def __init__(self, settings: Any, learning: bool, stored: Mapping[str, Any] | None) -> None:
        self._positive = settings.positive
        ours = stored if stored and learning else {}
        self._log = AlertLog(ours)
        self._detector = DriftDetector(settings, learning, self._note, self._tell)
        self._side_checks = side_inputs.checks_for(settings) if learning else {}
        self._tallies: dict[tuple[str, str], Any] = {}
        self.trend = Trend(settings.positive, ours.get("trend"))
        self.observers = [self._detector, self.trend]
        self.unsent: deque[Alert] = self._log.unsent
        self.fired: Counter[str] = Counter()  # by kind, in this process
        if stored:
            self._restore(stored, settings, learning)

    @property
    def is_plain_gaussian(self) -> Callable[[str], bool]:
        """Whether the model learns a field as a Gaussian that never forgets."""
        return self._detector.is_plain_gaussian

    @is_plain_gaussian.setter
    def is_plain_gaussian(self, function: Callable[[str], bool]) -> None:
        self._detector.is_plain_gaussian = function

    def follow(self, tallies: dict[tuple[str, str], Any]) -> None:
        """Those of the tables and activities, by flag and name."""
        self._tallies = tallies
        self._detector.check_more = self._check_side_inputs if self._side_checks else None

    def _check_side_inputs(self, now: float) -> bool:
        noted = False
        for source, checks in self._side_checks.items():
            for check in checks:
                message = check.judge(self._tallies[source], now)
                if message and not check.firing:
                    self._log.note_fired(check, check.kind, check.field, message)
                elif check.firing and not message:
                    self._log.note_ended(check, False)
                noted, check.firing = noted or check.firing != bool(message), bool(message)
        return noted

    def _checks(self) -> dict[str, Any]:
        w = self._detector
        checks: list[Any] = [w.ids, w.times, w.carried, w.refusals, *w.keys]
        checks += [check for check in w.repeats if check.field]
        checks += [w.scores, w.mix, w.silence, w.loss]
        checks += [check for each in self._side_checks.values() for check in each]
        for track in list(w.tracks.values()):
            checks += [track.presence, track.values, track.outliers]
        return {key_of(check): check for check in checks}

    def _restore(self, stored: Mapping[str, Any], settings: Any, learning: bool) -> None:
        detector = self._detector
        wanted = selection(settings.select, settings.ignore, ())
        for name in stored["fields"]:
            if wanted(name) and name not in settings.special_fields:
                detector.track(name)
        restored = set()
        for key, check in self._checks().items():
            inherited = check.kind in ("missing", "shift", "stuck", "rejections")
            outdated = check is detector.scores and stored["positive"] != settings.positive
            if key in stored["checks"] and (learning or inherited) and not outdated:
                check.restore(stored["checks"][key])
                restored.add(key)
                if not learning:
                    check.start_afresh()
        if learning:
            detector.tallies = stored["tallies"]
            detector.reasons.update(stored["reasons"])
        detector.find_suspects()
        self._log.keep_only(restored, stamp(detector.tallies["now"]), detector.records)

    def _note(self, check: Check, change: str) -> None:
        if change == "fired":
            self._log.note_fired(check, *messages.fired(check, self._detector))
        else:
            self._log.note_ended(check, change == "accepted")

    def _tell(self, lane: str, place: int, time: float) -> None:
        source = lane if place < 0 else f"{lane}:{place}"
        checks, records = self._checks().values(), self._detector.records
        self.fired.update(self._log.end_window(checks, stamp(time), source, records))

    def alerts(self) -> dict[str, list[Alert]]:
        return stored_alerts(self._log.export())

    def overview(self) -> dict[str, Any]:
        """For /model. Another thread may call it."""
        return {
            "alerts": self.alerts(),
            "fields": self.fields(),
            "timeline": self.trend.points(),
            "flagged_share": self.trend.flagged_share if self._positive else None,
            "label_delay": self.trend.label_delay,
        }

    def fields(self) -> dict[str, Any]:
        """Each field's recent distribution beside its usual one."""
        tracks = list(self._detector.tracks.items())
        keys: dict[str, Any] = {
            str(check.field): {"present": _presence(check), "bins": [], "quantiles": []}
            for check in self._detector.keys
        }
        return keys | {name: _described(track) for name, track in tracks}

    def texts(self) -> set[str]:
        """All that it may hold, whole and word by word."""
        return set(erasure.texts_in(self.export()))

    def erase(self, gone: set[str], held: set[str]) -> None:
        """No model has the texts in `gone` any more, and one still has those in `held`."""
        detector = self._detector
        detector.reasons.clear()
        detector.drop(gone.intersection(detector.tracks))
        checks = self._checks()
        for check in checks.values():
            if isinstance(check, DistributionCheck):
                erasure.mask_sample(check, gone, held)
            elif isinstance(check, StuckCheck):
                check.value = None
        self._log.erase(gone, checks.keys())

    def export(self) -> dict[str, Any]:
        detector = self._detector
        return {
            "positive": self._positive,
            "tallies": detector.tallies,
            "reasons": {field: entry[:] for field, entry in detector.reasons.items()},
            "fields": list(detector.tracks),
            "checks": {key: check.export() for key, check in self._checks().items()},
            "trend": self.trend.export(),
        } | self._log.export()


def stored_alerts(stored: Mapping[str, Any] | None) -> dict[str, list[Alert]]:
    """What `Watch.alerts` gave when this part was stored."""
    stored = stored or {"firing": {}, "latest": []}
    return {"firing": list(stored["firing"].values()), "latest": stored["latest"]}


def _presence(check: Check) -> dict[str, float] | None:
    ((_, recent, usual),) = check.shares()
    return {"recent": round(recent, 4), "usual": round(usual, 4)} if check.ready else None


def _described(track: FieldChecks) -> dict[str, Any]:
    values = track.values
    shares = values.shares()
    names = messages.bin_names(values) if values.ready else {}
    bins = [
        {"name": name, "recent": round(shares[i][1], 4), "usual": round(shares[i][2], 4)}
        for i, name in names.items()
        if max(shares[i][1:]) >= 0.0005
    ]
    numbers = numbers_in(values.sample or values.latest)
    return {
        "present": _presence(track.presence),
        "bins": bins,
        "quantiles": [quantile(numbers, (i + 0.5) / 32) for i in range(32) if numbers],
    }

"""Watches a run's input, and keeps its alerts."""

import math
from collections import Counter, deque
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from ..records.fields import selection
from . import erasure, messages
from ._checks import Check
from ._detector import DriftDetector, FieldChecks
from ._distribution import DistributionCheck
from ._tally import Trend
from .bins import numbers_in, quantile

ALERT_FIELDS = ("time", "source", "kind", "field", "state", "message")
KINDS = ("missing", "new_field", "rejections", "shift", "predictions", "labels", "quality")
_REMEMBERED = 100
_EPOCH = datetime.fromtimestamp(0, UTC)

Alert = dict[str, Any]


def stamp(seconds: float) -> str | None:
    """As --to and --skip-labels take a time."""
    try:
        return (_EPOCH + timedelta(seconds=math.floor(seconds))).isoformat().replace("+00:00", "Z")
    except (OverflowError, ValueError):
        return None


def _key(check: Check) -> str:
    return f"{check.kind}:{check.field}"


class Watch:
    """A scorer is given the learner's part, and takes from it only what is usual for each field.

    The alerts in `unsent` are stored too, so that each reaches its sink exactly once.
    """

    def __init__(self, settings: Any, learning: bool, stored: Mapping[str, Any] | None) -> None:
        self._positive = settings.positive
        self._detector = DriftDetector(settings, learning, self._tell)
        ours = stored if stored and learning else {}
        self.trend = Trend(settings.positive, ours.get("trend"))
        self.observers = [self._detector, self.trend]
        self._firing: dict[str, Alert] = dict(ours.get("firing", {}))
        self._latest: deque[Alert] = deque(ours.get("latest", ()), _REMEMBERED)
        self.unsent: deque[Alert] = deque(ours.get("unsent", ()))
        self.fired: Counter[str] = Counter()  # by kind, in this process
        if stored:
            self._restore(stored, settings, learning)

    def _checks(self) -> dict[str, Check]:
        w = self._detector
        checks = [w.ids, w.times, w.carried, w.refusals, *w.keys]
        checks += [w.scores, w.mix, w.silence, w.loss]
        checks += [check for t in list(w.tracks.values()) for check in (t.presence, t.values)]
        return {_key(check): check for check in checks}

    def _restore(self, stored: Mapping[str, Any], settings: Any, learning: bool) -> None:
        detector = self._detector
        wanted = selection(settings.select, settings.ignore, ())
        for name in stored["fields"]:
            if wanted(name) and name not in settings.special_fields:
                detector.track(name)
        restored = set()
        for key, check in self._checks().items():
            inherited = check.kind in ("missing", "shift", "rejections")
            outdated = check is detector.scores and stored["positive"] != settings.positive
            if key in stored["checks"] and (learning or inherited) and not outdated:
                check.restore(stored["checks"][key])
                restored.add(key)
                if not learning:
                    check.start_afresh()
        if learning:
            detector.tallies = stored["tallies"]
            detector.reasons.update(stored["reasons"])
        for key in [key for key in self._firing if key not in restored]:
            alert = self._firing.pop(key)
            time = stamp(detector.tallies["now"]) or alert["time"]
            message = f"{alert['field'] or alert['kind']}: no longer watched"
            self._add(alert | {"time": time, "state": "resolved", "message": message})

    def _tell(self, check: Check, change: str, lane: str, place: int, time: float) -> None:
        if change == "fired":
            kind, field, message = messages.fired(check, self._detector)
        else:
            earlier = self._firing.pop(_key(check))
            kind, field = earlier["kind"], earlier["field"]
            message = messages.ended(kind, field, change == "accepted")
        source = lane if place < 0 else f"{lane}:{place}"
        state = "firing" if change == "fired" else "resolved"
        values = stamp(time), source, kind, field, state, message
        alert = self._add(dict(zip(ALERT_FIELDS, values, strict=True)))
        if change == "fired":
            self._firing[_key(check)] = alert
            self.fired[kind] += 1

    def _add(self, alert: Alert) -> Alert:
        self.unsent.append({name: alert[name] for name in ALERT_FIELDS})
        self._latest.append(alert | {"records": self._detector.records})
        return self._latest[-1]

    def alerts(self) -> dict[str, list[Alert]]:
        return {"firing": list(self._firing.values()), "latest": list(self._latest)}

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
        worded = partial(erasure.reworded, gone)
        self._firing = {key: worded(alert) for key, alert in self._firing.items() if key in checks}
        self._latest = deque(map(worded, self._latest), _REMEMBERED)
        self.unsent = deque(map(worded, self.unsent))

    def export(self) -> dict[str, Any]:
        detector = self._detector
        return {
            "positive": self._positive,
            "tallies": detector.tallies,
            "reasons": {field: entry[:] for field, entry in detector.reasons.items()},
            "fields": list(detector.tracks),
            "checks": {key: check.export() for key, check in self._checks().items()},
            "trend": self.trend.export(),
            "firing": dict(self._firing),
            "latest": list(self._latest),
            "unsent": list(self.unsent),
        }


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

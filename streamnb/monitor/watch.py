"""Watches a run's input, and keeps its alerts."""

import math
from collections import Counter, deque
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from ..records.fields import selection
from . import messages
from ._watching import Check, Track, Trend, Watcher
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
        self._watcher = Watcher(settings, learning, self._tell)
        ours = stored if stored and learning else {}
        self.trend = Trend(settings.positive, ours.get("trend"))
        self.observers = [self._watcher, self.trend]
        self._firing: dict[str, Alert] = dict(ours.get("firing", {}))
        self._latest: deque[Alert] = deque(ours.get("latest", ()), _REMEMBERED)
        self.unsent: deque[Alert] = deque(ours.get("unsent", ()))
        self.fired: Counter[str] = Counter()  # by kind, in this process
        if stored:
            self._restore(stored, settings, learning)

    def _checks(self) -> dict[str, Check]:
        w = self._watcher
        checks = [w.ids, w.times, w.carried, w.refusals, *w.keys]
        checks += [w.scores, w.mix, w.silence, w.loss]
        checks += [check for t in list(w.tracks.values()) for check in (t.presence, t.spread)]
        return {_key(check): check for check in checks}

    def _restore(self, stored: Mapping[str, Any], settings: Any, learning: bool) -> None:
        watcher = self._watcher
        wanted = selection(settings.select, settings.ignore, ())
        for name in stored["fields"]:
            if wanted(name) and name not in settings.special_fields:
                watcher.track(name)
        restored = set()
        for key, check in self._checks().items():
            inherited = check.kind in ("missing", "shift", "rejections")
            outdated = check is watcher.scores and stored["positive"] != settings.positive
            if key in stored["checks"] and (learning or inherited) and not outdated:
                check.restore(stored["checks"][key])
                restored.add(key)
                if not learning:
                    check.start_afresh()
        if learning:
            watcher.tallies = stored["tallies"]
            watcher.reasons.update(stored["reasons"])
        for key in [key for key in self._firing if key not in restored]:
            alert = self._firing.pop(key)
            time = stamp(watcher.tallies["now"]) or alert["time"]
            message = f"{alert['field'] or alert['kind']}: no longer watched"
            self._add(alert | {"time": time, "state": "resolved", "message": message})

    def _tell(self, check: Check, change: str, lane: str, place: int, time: float) -> None:
        if change == "fired":
            kind, field, message = messages.fired(check, self._watcher)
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
        self._latest.append(alert | {"records": self._watcher.records})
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
        tracks = list(self._watcher.tracks.items())
        keys: dict[str, Any] = {
            str(check.field): {"present": _presence(check), "bins": [], "quantiles": []}
            for check in self._watcher.keys
        }
        return keys | {name: _described(track) for name, track in tracks}

    def export(self) -> dict[str, Any]:
        watcher = self._watcher
        return {
            "positive": self._positive,
            "tallies": watcher.tallies,
            "reasons": {field: entry[:] for field, entry in watcher.reasons.items()},
            "fields": list(watcher.tracks),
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


def _described(track: Track) -> dict[str, Any]:
    spread = track.spread
    shares = spread.shares()
    names = messages.bin_names(spread) if spread.ready else {}
    bins = [
        {"name": name, "recent": round(shares[i][1], 4), "usual": round(shares[i][2], 4)}
        for i, name in names.items()
        if max(shares[i][1:]) >= 0.0005
    ]
    numbers = numbers_in(spread.sample or spread.latest)
    return {
        "present": _presence(track.presence),
        "bins": bins,
        "quantiles": [quantile(numbers, (i + 0.5) / 32) for i in range(32) if numbers],
    }

"""Turns the checks that fire and resolve into alerts, one for each cause."""

from collections import deque
from collections.abc import Collection, Mapping, Set
from typing import Any

from . import erasure, messages
from ._checks import WINDOW, Check

ALERT_FIELDS = ("time", "source", "kind", "field", "state", "message")
_GROUPED = ("missing", "needed", "shift", "stuck")  # kinds of check
_REMEMBERED = 100

Alert = dict[str, Any]


def key_of(check: Check) -> str:
    return f"{check.kind}:{check.field}"


class AlertLog:
    """Fields that go wrong in one way at one moment share a cause. The clearest gets the alert,
    which names the others, and it resolves when all of them have."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._firing: dict[str, Alert] = dict(stored.get("firing", {}))
        # The key in `_firing` for each check that fires.
        self._causes: dict[str, str] = dict(stored.get("causes", {k: k for k in self._firing}))
        self._latest: deque[Alert] = deque(stored.get("latest", ()), _REMEMBERED)
        self.unsent: deque[Alert] = deque(stored.get("unsent", ()))
        # In this window.
        self._fired: list[tuple[Check, Alert]] = []
        self._accepted: set[str] = set()

    def note_fired(self, check: Any, kind: str, field: str | None, message: str) -> None:
        alert = {"kind": kind, "field": field, "state": "firing", "message": message}
        self._fired.append((check, alert))

    def note_ended(self, check: Any, accepted: bool) -> None:
        cause = self._causes.pop(key_of(check))
        if accepted:
            self._accepted.add(cause)

    def end_window(
        self, checks: Collection[Check], time: str | None, source: str, records: int
    ) -> list[str]:
        """Gives the kind of each alert that this raises."""
        place, kinds = {"time": time, "source": source}, []
        odd = [c for c in checks if c.suspicion[0] and key_of(c) not in self._causes]
        self._fired.sort(key=lambda pair: (pair[1]["kind"], -pair[0].suspicion[1]))
        for check, alert in self._fired:
            cause = self._cause_of(check, alert["kind"], records)
            if cause is None:
                cause = f"shift:{check.field}" if check.kind == "outliers" else key_of(check)
                alert["message"] += messages.along_with(_companions(check, odd))
                self._firing[cause] = self._add(place | alert, records)
                kinds.append(alert["kind"])
            self._causes[key_of(check)] = cause
        for cause in self._ended():
            alert = self._firing.pop(cause)
            message = messages.ended(alert["kind"], alert["field"], cause in self._accepted)
            self._add(alert | place | {"state": "resolved", "message": message}, records)
        self._fired, self._accepted = [], set()
        return kinds

    def _cause_of(self, check: Check, kind: str, records: int) -> str | None:
        """An alert of its kind that was raised while it was odd already, and so names it."""
        if check.kind not in _GROUPED:
            return None
        began = records - WINDOW * (check.suspicion[0] - 1)
        for key, cause in self._causes.items():
            alert = self._firing[cause]
            if key.startswith(_GROUPED) and f"outliers:{alert['field']}" not in self._causes:
                if alert["kind"] == kind and alert["records"] >= began:
                    return cause
        return None

    def _ended(self) -> list[str]:
        return [cause for cause in self._firing if cause not in self._causes.values()]

    def _add(self, alert: Alert, records: int) -> Alert:
        self.unsent.append({name: alert[name] for name in ALERT_FIELDS})
        self._latest.append(alert | {"records": records})
        return self._latest[-1]

    def keep_only(self, keys: Collection[str], time: str | None, records: int) -> None:
        """Resolve the alerts of all other checks."""
        self._causes = {key: cause for key, cause in self._causes.items() if key in keys}
        for alert in map(self._firing.pop, self._ended()):
            message = f"{alert['field'] or alert['kind']}: no longer watched"
            ending = {"time": time or alert["time"], "state": "resolved", "message": message}
            self._add(alert | ending, records)

    def erase(self, gone: Set[str], keys: Collection[str]) -> None:
        """`keys` are those of the checks that are left. An alert may outlive its own check."""
        members = {key: cause for key, cause in self._causes.items() if key in keys}
        heirs = {cause: cause if cause in keys else key for key, cause in members.items()}
        self._causes = {key: heirs[cause] for key, cause in members.items()}
        self._firing = {heirs[c]: erasure.reworded(gone, self._firing[c]) for c in heirs}
        for alerts in self._latest, self.unsent:
            for _ in range(len(alerts)):
                alerts.append(erasure.reworded(gone, alerts.popleft()))

    def export(self) -> dict[str, Any]:
        return {
            "firing": dict(self._firing),
            "causes": dict(self._causes),
            "latest": list(self._latest),
            "unsent": list(self.unsent),
        }


def _companions(check: Check, odd: list[Check]) -> list[str | None]:
    if check.kind not in _GROUPED:
        return []
    alike = [
        c for c in odd if c.kind in _GROUPED and messages.kind_of(c) == messages.kind_of(check)
    ]
    return [other.field for other in alike if other is not check]

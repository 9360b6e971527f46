"""The alerts of a table or an activity: its rows stop coming, or its keys stop matching.

Each check is judged at the end of a window, from the operator's tally of its source.
"""

from collections.abc import Mapping
from typing import Any

from .messages import stamp

_SAMPLE = 1000  # records, from which a share of matches is taken
_UPDATES = 5  # that show how often a source has news
_HOUR = 3600


class SideInputCheck:
    """`field` names the table or the activity."""

    kind = ""
    suspicion = 0, 0.0  # it shares its cause with no other check

    def __init__(self, flag: str, field: str) -> None:
        self.field, self.subject, self.firing = field, f"--{flag} {field}", False

    def judge(self, tally: Any, now: float) -> str | None:
        """Gives the message while it should fire."""
        raise NotImplementedError

    def export(self) -> dict[str, Any]:
        return dict(vars(self))

    def restore(self, stored: Mapping[str, Any]) -> None:
        vars(self).update(stored)


class StalenessCheck(SideInputCheck):
    kind = "stale"
    was_fresh = False  # so it is no file of the past

    def judge(self, tally: Any, now: float) -> str | None:
        if not now - tally.latest > max(3 * tally.longest_gap, _HOUR):
            self.was_fresh |= tally.updates >= _UPDATES
        elif self.was_fresh:
            return (
                f"{self.subject}: no row since {stamp(tally.latest)}, though it has never paused "
                f"for over {max(tally.longest_gap / _HOUR, 0.1):,.1f} hours"
            )
        return None


class MatchCheck(SideInputCheck):
    kind = "unmatched"
    sought, matched = 0, 0  # when the sample began
    usual: float | None = None
    message: str | None = None

    def judge(self, tally: Any, now: float) -> str | None:
        if tally.sought - self.sought < _SAMPLE and not now < tally.earliest:
            return self.message
        if not now < tally.earliest:
            self._weigh((tally.matched - self.matched) / (tally.sought - self.sought), tally)
        self.sought, self.matched = tally.sought, tally.matched
        return self.message

    def _weigh(self, share: float, tally: Any) -> None:
        usual, hint = self.usual or 0, "check that both sides write the key the same way"
        if not tally.matched and tally.rows >= _UPDATES:
            self.message = f"{self.subject}: no record's key is among its rows: {hint}"
        elif usual >= 0.1 and share < usual * (0.75 if self.message else 0.5):
            found = f"{share:.0%} of records find their key in it, and {usual:.0%} did"
            self.message = f"{self.subject}: {found}: {hint}"
        else:
            self.message = None
            self.usual = share if self.usual is None else 0.8 * usual + 0.2 * share


def checks_for(settings: Any) -> dict[tuple[str, str], list[SideInputCheck]]:
    return {
        (flag, name): [StalenessCheck(flag, name), MatchCheck(flag, name)]
        for flag, name, _ in settings.side_inputs
    }

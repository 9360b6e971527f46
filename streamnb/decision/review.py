"""The records that reached a decision and still wait for their label, for an analyst to look at."""

from collections.abc import Callable
from typing import Any

MOST_LISTED = 500
_MOST_MARKS = 100  # that can be undone

Entry = dict[str, Any]


class ReviewList:
    """Entries are by the key of their waiting record. `stage_of` says how that has fared since."""

    def __init__(self, stored: Any, stage_of: Callable[[bytes], str | None]) -> None:
        self._stage_of = stage_of
        self._entries: dict[bytes, Entry] = dict(stored["entries"]) if stored else {}
        self._marked: dict[bytes, Entry] = dict(stored["marked"]) if stored else {}

    def export(self) -> dict[str, Any]:
        return {"entries": list(self._entries.items()), "marked": list(self._marked.items())}

    def add(self, key: bytes, entry: Entry) -> None:
        self._entries[key] = entry
        if len(self._entries) >= 1.25 * MOST_LISTED:
            self._entries = dict(self._ranked())

    def _ranked(self) -> list[tuple[bytes, Entry]]:
        waiting = [
            each
            for each in self._entries.items()
            if self._stage_of(each[0]) in ("features", "held")
        ]
        return sorted(waiting, key=lambda each: -each[1]["loss"])[:MOST_LISTED]

    def listed(self) -> list[Entry]:
        """By expected loss."""
        return [entry for _, entry in self._ranked()]

    def find(self, id_: str, key: str | None, marked: bool) -> tuple[bytes, Entry] | None:
        entries = self._marked.items() if marked else self._ranked()
        return next(
            (each for each in entries if each[1]["id"] == id_ and key in (None, each[1]["key"])),
            None,
        )

    def mark(self, key: bytes, before: Any) -> None:
        """`before` is what the labels stage needs to undo it."""
        self._marked[key] = self._entries.pop(key) | {"before": before}
        self._marked = dict(list(self._marked.items())[-_MOST_MARKS:])

    def unmark(self, key: bytes) -> None:
        self._entries[key] = self._marked.pop(key)
        del self._entries[key]["before"]

    def erase(self) -> None:
        """After the labels stage has dropped the records."""
        self._entries = dict(self._ranked())
        self._marked = {key: entry for key, entry in self._marked.items() if self._stage_of(key)}

"""A standby's warm copy: each snapshot is put in its state file on the way to its scorer."""

from collections.abc import Collection, Iterator
from typing import Any

from ..engine.protocols import RowSnapshots
from ..errors import RunError
from ..state import storage
from ..state.file import State
from ..state.stores import Stores, was_rewritten
from . import succession
from .succession import all_stores, writer_of


class Replica:
    """It stands for the place that it reads. While it has no `state`, it only passes things on."""

    def __init__(self, place: RowSnapshots, address: str) -> None:
        self._place, self._address = place, address
        self.state: State | None = None
        self.snapshot: dict[str, Any] | None = None  # the newest
        self._is_given = self._is_stored = False
        self._stores: Stores | None = None  # those of the state, while they are the snapshot's

    def latest(self) -> dict[str, Any] | None:
        if newer := self._place.latest():
            if self.snapshot and self.state and writer_of(self.state.parts).get("rolled_back"):
                raise RunError(
                    f"{self.state.name} was rolled back, but another learner leads: stop the "
                    "others, and start them again once this one leads"
                )
            self.snapshot, self._stores = newer, None
            self._is_given = self._is_stored = False
        if self.snapshot and self.state and not self._is_stored:
            with storage.explained(self.state.name):
                self._is_stored = self._store(self.snapshot, self.state)
            if not self._is_stored:
                return None
        if not self.snapshot or self._is_given:
            return None
        self._is_given = True
        return _without_notes(self.snapshot)  # so even an untrained model answers

    def _store(self, snapshot: dict[str, Any], state: State) -> bool:
        """False if some of its rows have not come."""
        superseded = succession.is_superseded(state.parts, snapshot, True, self._address)
        if not (superseded and succession.is_whole(snapshot)):
            return True
        before, had = all_stores(state.parts), succession.stores_in_common(state.parts, snapshot)
        copy = Stores(state.open(lambda: snapshot["model"], provisional=True), all_stores(snapshot))
        if not copy.mirror(had, self._place.rows):
            if not (had and had["lineage"] == copy.saved["lineage"]):
                state.parts = {}  # its pages have made way
            return False
        parts = _without_notes(snapshot)
        parts["run"]["writer"] = writer_of(snapshot) | {"fenced": True}
        state.commit(parts)
        state.parts, self._stores = parts, copy
        if before and was_rewritten(before, copy.saved):  # as by an erasure
            state.scrub()
        return True

    def rows(self, keys: Collection[str]) -> Iterator[tuple[str, bytes]]:
        return (self._stores or self._place).rows(keys)

    def hand_over(self) -> State:
        """To a leader. If that publishes, it must clear `snapshot`."""
        state, self.state, self._stores = self.state, None, None
        self._is_given = self._is_stored = False
        assert state
        return state

    def close(self) -> None:
        if self.state:
            self.state.close()
        self.state = None


def _without_notes(snapshot: dict[str, Any]) -> dict[str, Any]:
    return snapshot | {"run": {k: v for k, v in snapshot["run"].items() if k != "snapshot"}}

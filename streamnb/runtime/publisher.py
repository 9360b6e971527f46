"""When to publish a snapshot, and who may."""

import logging
import uuid
from itertools import chain
from typing import Any

from ..engine.protocols import RowSnapshots
from ..engine.wall import Wall
from ..errors import RunError
from ..state import migrations, stores
from ..state.stores import Stores

logger = logging.getLogger("streamnb")

_WAITING_STORES = ("waiting", "held", "settling")  # of no use to a scorer
_PUBLISH_SECONDS = 1.0
_PUBLISH_SHARE = 0.05  # of the learner's time, at most


def published(parts: dict[str, Any]) -> dict[str, Any] | None:
    """The stores of these parts that scorers need."""
    saved = parts.get("run", {}).get("stores") or {"logs": {}}
    logs = {name: log for name, log in saved["logs"].items() if name not in _WAITING_STORES}
    return saved | {"logs": logs} if logs else None


class Publisher:
    """A writer is {"id", "sequence"}. Its id lives in the state file, so a restart keeps it."""

    def __init__(self, snapshots: RowSnapshots, address: str, wall: Wall) -> None:
        self._snapshots, self._address, self._wall = snapshots, address, wall
        self._source: Stores | None = None
        self._rows: dict[str, Any] | None = None  # the stores, as they were last published
        self._spent: list[str] = []  # rows that the last snapshot no longer needs
        self.writer: dict[str, Any] = {"id": uuid.uuid4().hex, "sequence": 0, "follows": None}
        self._unpublished: dict[str, Any] | None = None
        self._due = 0.0

    def starting_point(self, parts: dict[str, Any]) -> dict[str, Any]:
        """Given the state file's parts, give those to start from."""
        latest = self._snapshots.latest()
        ours = parts.get("run", {}).get("writer")
        self.writer = dict(ours or self.writer)
        if latest is None:
            return parts
        theirs = latest["run"]["writer"]
        self._rows = published(latest)
        if parts:
            # A learner that took over may have been killed before its first snapshot went out.
            if theirs["id"] != self.writer["id"] and theirs != self.writer["follows"]:
                raise self._usurped()
            if theirs["id"] == self.writer["id"] and theirs["sequence"] > self.writer["sequence"]:
                run = parts["run"]  # an older copy of the state has been put back
                if run.get("stores"):
                    return parts | {"run": run | {"stores": stores.renewed(run["stores"])}}
            return parts
        self.writer["follows"] = theirs | {"follows": None}
        logger.warning(
            "no local state: restored the model from %s and took over as its writer. Records that "
            "were waiting for a label, and /learn calls after that snapshot, are lost",
            self._address,
        )
        run = migrations.current(latest["run"])
        return latest | {
            "run": run | {"labels": run["labels"] | {"sizes": {}}, "stores": self._rows}
        }

    def check_rows(self) -> None:
        """Refuse now a place that cannot carry them."""
        self._snapshots.publish_rows(())

    def restore(self, target: Stores) -> None:
        """Copy in the rows of the snapshot that `starting_point` gave."""
        if self._rows:
            if not target.fetch(self._rows, None, self._snapshots.rows):
                raise RunError(f"{self._address}: some of its history did not arrive: try again")

    def _usurped(self) -> RunError:
        return RunError(
            f"another learner has published to {self._address}: stop one of them. To carry on from "
            "its model, move this state file away; to keep this one, publish to another topic"
        )

    def committed(self, parts: dict[str, Any], source: Stores | None = None) -> None:
        run = parts["run"] | {"writer": self.writer | {"follows": None}, "stores": published(parts)}
        self._unpublished, self._source = parts | {"run": run}, source
        self.writer = self.writer | {"sequence": self.writer["sequence"] + 1}

    def publish(self, final: bool) -> None:
        began = self._wall.monotonic()
        if began < self._due and not final:
            return
        latest = self._snapshots.latest()
        if latest and latest["run"]["writer"]["id"] != self.writer["id"]:
            raise self._usurped()
        if self._unpublished:
            rows = self._unpublished["run"]["stores"]
            self._publish_rows(rows)
            self._snapshots.publish(self._unpublished)
            self._spent, self._rows = stores.row_keys(self._rows, rows), rows
            self._unpublished = None
        pause = min((self._wall.monotonic() - began) / _PUBLISH_SHARE, 60)
        self._due = began + max(0.9 * _PUBLISH_SECONDS, pause)

    def _publish_rows(self, rows: dict[str, Any] | None) -> None:
        """Rows are removed one snapshot late, so the one that is out there stays whole."""
        new = stores.row_keys(rows, self._rows)
        if self._source and (new or self._spent):
            removed = ((key, None) for key in self._spent)
            self._snapshots.publish_rows(chain(self._source.rows(new), removed))

"""When to publish a snapshot, and what goes with it."""

import logging
import math
import uuid
from collections.abc import Callable
from itertools import chain
from typing import Any

from ..engine.protocols import RowSnapshots
from ..engine.wall import Wall
from ..errors import RunError
from ..state import migrations, stores
from ..state.stores import Stores
from . import succession
from .succession import all_stores, scoring_stores, writer_of

logger = logging.getLogger("streamnb")

_PUBLISH_SECONDS = 1.0
_PUBLISH_SHARE = 0.05  # of the learner's time, at most
_IDLE_SECONDS = 300.0  # a broker compacts only what later records have closed


class Publisher:
    """Publishes what has been stored. The writer lives in the state file, so a restart keeps it.

    `whole` says that the place takes the waiting records too.
    """

    is_fenced = False

    def __init__(
        self,
        snapshots: RowSnapshots,
        address: str,
        wall: Wall,
        whole: bool = False,
        name: str | None = None,
    ) -> None:
        self._snapshots, self._address, self._wall = snapshots, address, wall
        self.is_whole, self._name = whole, name
        self.writer: dict[str, Any] = {"id": uuid.uuid4().hex, "sequence": 0, "follows": None}
        self.restores = False  # whether the starting point is the snapshot
        self._had: dict[str, Any] | None = None  # the stores that need not be restored
        self._source: Stores | None = None
        self._rows: dict[str, Any] | None = None  # the stores, as they were last published
        self._spent: list[str] = []  # rows that the last snapshot no longer needs
        self._parts: dict[str, Any] | None = None
        self._is_new = False  # whether those are unpublished
        self._due, self._idle_due = 0.0, math.inf

    def starting_point(self, parts: dict[str, Any]) -> dict[str, Any]:
        """Given the state file's parts, give those to start from."""
        latest, ours = self._snapshots.latest(), writer_of(parts)
        self.writer = {name: ours.get(name, new) for name, new in self.writer.items()}
        self.writer |= {"fenced": True} if self.is_fenced else {}
        if latest is None:
            return parts
        self.restores = succession.is_superseded(parts, latest, self.is_fenced, self._address)
        theirs, run = writer_of(latest), dict(latest["run"])
        self._rows = all_stores(latest)
        self._spent = stores.row_keys(run.pop("snapshot", {}).get("earlier"), self._rows)
        self._succeed(theirs)
        if self.restores:
            self._had = succession.stores_in_common(parts, latest)
            return latest | {"run": self._restored(run, succession.is_whole(latest))}
        is_older = theirs["id"] == ours["id"] and theirs["sequence"] > ours["sequence"]
        if is_older and (saved := all_stores(parts)):  # a copy has been put back
            return parts | {"run": parts["run"] | {"stores": stores.renewed(saved)}}
        return parts

    def _succeed(self, theirs: dict[str, Any]) -> None:
        """Fenced learners share an id. Any other has its own, by which a rival notices it."""
        if self.is_fenced and theirs.get("fenced"):
            self.writer["id"] = theirs["id"]
        elif self.restores or self.is_fenced or theirs.get("fenced"):
            self.writer |= {"id": uuid.uuid4().hex, "follows": theirs}
        self.writer["sequence"] = max(self.writer["sequence"], theirs["sequence"]) + 1

    def _restored(self, run: dict[str, Any], is_whole: bool) -> dict[str, Any]:
        if is_whole and self.is_whole:
            logger.info("restoring the state from %s, and taking over as its writer", self._address)
            return run
        logger.warning(
            "no local state: restored the model from %s and took over as its writer. Records that "
            "were waiting for a label, and /learn calls after that snapshot, are lost",
            self._address,
        )
        run = migrations.current(run)
        return run | {
            "labels": run["labels"] | {"sizes": {}},
            "stores": scoring_stores({"run": run}),
        }

    def check_rows(self) -> None:
        """Refuse now a place that cannot carry them."""
        self._snapshots.publish_rows(())

    def restore(self, target: Stores) -> None:
        """Copy in the rows, if `starting_point` gave the snapshot."""
        if self.restores and not target.mirror(self._had, self._snapshots.rows):
            raise RunError(f"{self._address}: some of the state did not arrive: try again")

    def commit(
        self, parts: dict[str, Any], source: Stores, trained: bool, store: Callable[[], None]
    ) -> None:
        """`store` commits them to the state file. Scorers wait for a model that is `trained`."""
        store()
        waiting = any(parts["run"]["labels"]["sizes"].values())
        if trained or (self.is_whole and (waiting or self._parts or self._rows)):
            self.committed(parts, source, trained)

    def committed(
        self, parts: dict[str, Any], source: Stores | None = None, trained: bool = True
    ) -> None:
        run = parts["run"] | {
            "writer": self.writer | {"follows": None},
            "stores": all_stores(parts) if self.is_whole else scoring_stores(parts),
            "snapshot": {"untrained": not trained, "leader": self._name},
        }
        self._parts, self._source, self._is_new = parts | {"run": run}, source, True
        self.writer = self.writer | {"sequence": self.writer["sequence"] + 1}

    def publish(self, final: bool) -> None:
        """With `final`, at once."""
        began = self._wall.monotonic()
        if began < self._due and not final:
            return
        latest = self._snapshots.latest()
        if latest and writer_of(latest)["id"] != self.writer["id"]:
            raise succession.usurped(self._address)
        is_untidy = self.is_whole and (self._spent or began >= self._idle_due)
        if self._parts and (self._is_new or is_untidy):
            self._send(self._parts)
            self._is_new, self._idle_due = False, began + _IDLE_SECONDS
        pause = min((self._wall.monotonic() - began) / _PUBLISH_SHARE, 60)
        self._due = began + max(0.9 * _PUBLISH_SECONDS, pause)

    def _send(self, parts: dict[str, Any]) -> None:
        """Rows are removed one snapshot late, so the one that is out there stays whole."""
        run, rows = parts["run"], all_stores(parts)
        new = stores.row_keys(rows, self._rows)
        if self._source and (new or self._spent):
            # Those of scorers go last, so that they need not read the others.
            theirs = set(stores.row_keys(scoring_stores(parts), self._rows))
            new.sort(key=theirs.__contains__)
            removed = ((key, None) for key in self._spent)
            self._snapshots.publish_rows(chain(self._source.rows(new), removed))
        about = run["snapshot"] | {"earlier": self._rows}
        self._snapshots.publish(parts | {"run": run | {"snapshot": about}})
        self._spent, self._rows = stores.row_keys(self._rows, rows), rows


class FencedPublisher(Publisher):
    """Each checkpoint is published first, in a transaction, so no state file is ever ahead."""

    is_fenced = True

    def commit(
        self, parts: dict[str, Any], source: Stores, trained: bool, store: Callable[[], None]
    ) -> None:
        self.committed(parts, source, trained)
        self.publish(final=True)
        store()

"""When to publish a snapshot, and who may."""

import logging
import time
import uuid
from typing import Any

from .errors import RunError
from .protocols import Snapshots

logger = logging.getLogger("streamnb")

_PUBLISH_SECONDS = 1.0
_PUBLISH_SHARE = 0.05  # of the learner's time, at most


class Publisher:
    """A writer is {"id", "sequence"}. Its id lives in the state file, so a restart keeps it."""

    def __init__(self, snapshots: Snapshots, address: str) -> None:
        self._snapshots, self._address = snapshots, address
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
        if parts:
            # A learner that took over may have been killed before its first snapshot went out.
            if theirs["id"] != self.writer["id"] and theirs != self.writer["follows"]:
                raise self._usurped()
            return parts
        self.writer["follows"] = theirs | {"follows": None}
        logger.warning(
            "no local state: restored the model from %s and took over as its writer. Records that "
            "were waiting for a label, and /learn calls after that snapshot, are lost",
            self._address,
        )
        return latest | {"run": latest["run"] | {"waiting": {}}}

    def _usurped(self) -> RunError:
        return RunError(
            f"another learner has published to {self._address}: stop one of them. To carry on from "
            "its model, move this state file away; to keep this one, publish to another topic"
        )

    def committed(self, parts: dict[str, Any]) -> None:
        published = self.writer | {"follows": None}
        self._unpublished = parts | {"run": parts["run"] | {"writer": published}}
        self.writer = self.writer | {"sequence": self.writer["sequence"] + 1}

    def publish(self, final: bool) -> None:
        began = time.monotonic()
        if began < self._due and not final:
            return
        latest = self._snapshots.latest()
        if latest and latest["run"]["writer"]["id"] != self.writer["id"]:
            raise self._usurped()
        if self._unpublished:
            self._snapshots.publish(self._unpublished)
            self._unpublished = None
        pause = min((time.monotonic() - began) / _PUBLISH_SHARE, 60)
        self._due = began + max(0.9 * _PUBLISH_SECONDS, pause)

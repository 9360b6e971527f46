"""Whether a learner goes on from its own state, or from the latest snapshot.

Both name their writer: {"id", "sequence", "follows"}, and some of these marks:
`fenced`, if it was published before it was stored, so that the snapshots are the truth;
`edited`, if a run without --publish has changed it since; and `rolled_back`.
"""

from collections.abc import Mapping
from typing import Any

from ..errors import RunError

Parts = Mapping[str, Any]

_WAITING_STORES = ("waiting", "held", "settling")


def writer_of(parts: Parts) -> dict[str, Any]:
    return parts.get("run", {}).get("writer") or {}


def all_stores(parts: Parts) -> dict[str, Any] | None:
    saved = parts.get("run", {}).get("stores")
    return saved if saved and saved["logs"] else None


def scoring_stores(parts: Parts) -> dict[str, Any] | None:
    """Those that scorers need."""
    saved = all_stores(parts) or {"logs": {}}
    logs = {name: log for name, log in saved["logs"].items() if name not in _WAITING_STORES}
    return saved | {"logs": logs} if logs else None


def is_whole(snapshot: Parts) -> bool:
    """Files, Spark and format 2 publish only what scorers need."""
    return all_stores(snapshot) != scoring_stores(snapshot)


def usurped(address: str) -> RunError:
    return RunError(
        f"another learner has published to {address}: stop one of them. To carry on from "
        "its model, move this state file away; to keep this one, publish to another topic"
    )


def is_superseded(parts: Parts, latest: Parts, fenced: bool, address: str) -> bool:
    """`fenced` is whether this learner is. Raises if the two have nothing to do with each other."""
    if not parts:
        return True
    ours, theirs = writer_of(parts), writer_of(latest)
    may_yield = is_whole(latest) and not ours.get("rolled_back")
    if ours.get("id") == theirs["id"]:
        shared = fenced or ours.get("fenced") or theirs.get("fenced")
        return bool(may_yield and shared and theirs["sequence"] > ours["sequence"])
    if theirs == ours.get("follows"):  # it took over, and died before its first snapshot
        return False
    lineages = {(all_stores(each) or {}).get("lineage") for each in (parts, latest)}
    if may_yield and fenced and len(lineages) == 1:
        return True
    raise usurped(address)


def stores_in_common(parts: Parts, latest: Parts) -> dict[str, Any] | None:
    """Those of a superseded state, if its pages are sure to be the ones that were published."""
    ours = writer_of(parts)
    is_copy = ours.get("id") == writer_of(latest)["id"] and not ours.get("edited")
    return all_stores(parts) if is_copy else None

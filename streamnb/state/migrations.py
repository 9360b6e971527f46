"""Brings the part `run` of an earlier format up to the present one. The manual describes them.

It is migrated in memory, by whoever reads it. waiting_migration.py moves the waiting records.
"""

import math
from typing import Any


def current(run: dict[str, Any]) -> dict[str, Any]:
    return _from_format_2(_from_format_1(run)) if "settings" in run and "labels" not in run else run


def _from_format_1(run: dict[str, Any]) -> dict[str, Any]:
    """It had a clock for each lane, and ended waits by the slowest."""
    if "clock" not in run:
        return run
    run = dict(run)
    now = min(run.pop("clock").values(), default=-math.inf)
    return run | {"time": {"now": now, "latest": now, "timed": now > -math.inf}}


def _from_format_2(run: dict[str, Any]) -> dict[str, Any]:
    """The stages had no parts of their own, and the timeline kept the unused records."""
    run, timeline = dict(run), dict(run.get("timeline", {}))
    unused = {f"unused:{name}": lanes for name, lanes in timeline.pop("buffers", {}).items()}
    labels = {"names": run.pop("names", []), "sizes": run.pop("waiting", {}), "layout": 2}
    history, decision = run.pop("history", None), run.pop("flag_rate", None)
    return run | {
        "labels": labels,
        "verbatim_keys": True,  # "ann " and "17850.0" may be among its ids and entities
        "features": {"history": history and history | {"records": history["labels"]}},
        "decision": {"flag_rate": decision},
        "timeline": timeline,
        "positions": run.get("positions", {}) | unused,
    }

"""What a stream's bucket keeps from one batch to the next, in rows that the cluster stores."""

import os
import zlib
from collections.abc import Mapping
from typing import Any

from ...errors import StateError
from ...state import storage
from ...state.file import State
from ...state.packing import pack, unpack
from ...state.stores import Stores, row_keys


class CarriedState(State):
    """The rows are a state's parts, the pages of its stores, and the bucket's own `memory`."""

    def __init__(self, rows: dict[str, bytes]) -> None:
        super().__init__(None)
        self.name, self._rows = "Spark's checkpoint", rows
        self.parts, self.memory = (unpack(rows.get(key, pack({}))) for key in ("parts", "memory"))
        self.stores = Stores(self.open(dict), self.parts.get("run", {}).get("stores"))
        self._had = self.stores.saved
        self.stores.fetch(self._had, None, lambda keys: ((key, rows[key]) for key in keys))

    def commit(self, parts: dict[str, Any]) -> None:
        rows, keys = self._rows, row_keys(parts["run"]["stores"])
        for key in rows.keys() - keys:
            del rows[key]
        rows.update(self.stores.rows([key for key in keys if key not in rows]))
        self.parts, rows["parts"], rows["memory"] = parts, pack(parts), pack(self.memory)

    def changes(self) -> Stores:
        """After the commit: stores of only the entries that this batch has written."""
        saved, had = self.parts["run"]["stores"], self._had["logs"]
        logs = {
            name: log | {"first": max(log["first"], had[name]["next"] if name in had else 0)}
            for name, log in saved["logs"].items()
        }
        return Stores(self.open(dict), saved | {"logs": logs})

    def copy_to(self, path: str, query: str) -> None:
        """After the commit: replace that file with an ordinary state."""
        run = self.parts["run"]

        def fill(database: Any) -> None:
            Stores(database).fetch(run["stores"], None, self.stores.rows)

        storage.write(path, self.parts | {"run": run | {"stream": [query, _mark(run)]}}, fill)


def _mark(run: Mapping[str, Any]) -> int:
    return zlib.crc32(pack([run.get("stores"), run.get("counts")]))


def check_copy(path: str, query: str | None) -> None:
    """A stream replaces no file but its own copy. Until it has started, its query is unknown."""
    if os.path.exists(path):
        run = storage.read(path).get("run", {})
        owner, mark = run.get("stream", [None, None])
        if mark != _mark(run) or query not in (None, owner):
            raise StateError(
                f"{path} is not as this stream left it, and Spark's checkpoint folder holds the "
                "stream's own state: give it a new path for its copy, or go on with `streamnb run`"
            )

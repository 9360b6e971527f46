"""A folder of Parquet parts as one table. A record's place counts the rows in the order read."""

import logging
import math
import os
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Batch, Opening

from .parquet_file import batch_of
from .part_merge import PartMerge
from .part_times import PartTimes
from .parts import parts_in
from .recognition import stored_positions

logger = logging.getLogger("streamnb")

PartKey = tuple[str, int, int]  # its folder, its checksum, and how many like it come before it


def _used_rows(position: dict[str, Any]) -> dict[PartKey, int]:
    used = {}
    for folder, parts in position.get("parts", {}).items():
        alike: Counter[int] = Counter()
        for checksum, rows in parts:
            used[folder, checksum, alike[checksum]] = rows
            alike[checksum] += 1
    return used


class ParquetFolder:
    """Its position has the rows used of each part, which is known by its folder and content."""

    starved = False

    def __init__(self, path: str, opening: Opening) -> None:
        self._path, self._opening, self.ended = path, opening, False
        settings = opening.settings
        self._parts = parts_in(
            path, opening.role != "score" and bool(settings.state or settings.publish)
        )
        self._keys: list[PartKey] = []
        alike: Counter[tuple[str, int]] = Counter()
        for part in self._parts:
            self._keys.append((part.folder, part.checksum, alike[part.folder, part.checksum]))
            alike[part.folder, part.checksum] += 1
        stored, known = self._recognise()
        self._times = PartTimes(opening, stored.get("day_first"))
        self._merge = self._plan()
        if self._times.times.day_first != stored.get("day_first"):  # more dates can be read now
            self._merge = self._plan()
        # Parts that are gone are remembered, in case they come back.
        self._gone = {key: rows for key, rows in known.items() if rows}
        for key in self._keys:
            self._gone.pop(key, None)
        self._latest: dict[str, float] = dict(stored.get("latest", {}))
        self._check_rewrites(stored)
        self._used = np.array([part.used for part in self._parts], np.int64)
        self._count = int(self._used.sum()) + sum(self._gone.values())
        self._last = np.empty(0, np.int64)  # the part of each row of the last batch
        self._rows = iter(self._merge)

    def _recognise(self) -> tuple[dict[str, Any], dict[PartKey, int]]:
        """The furthest position that this folder has had under any name, and what all have used."""
        real, present = os.path.realpath(self._path), set(self._keys)
        best: dict[str, Any] = {"lines": -1}
        known: dict[PartKey, int] = {}
        files = defaultdict(list)
        for path, position in stored_positions(self._opening):
            used = _used_rows(position)
            if "parts" not in position:
                files[position["checksum"]].append((path, position["lines"]))
            elif path == real or any(used.get(key) for key in present):
                best = max(best, position, key=lambda each: each["lines"])
                known |= {key: rows for key, rows in used.items() if rows > known.get(key, -1)}
        for part, key in zip(self._parts, self._keys, strict=True):
            # It may have been named on its own before.
            tail = os.sep + os.path.relpath(part.path, self._path)
            alone = [rows for path, rows in files.get(part.checksum, ()) if path.endswith(tail)]
            part.used = max([known.get(key, 0), *alone])
        return best, known

    def _plan(self) -> PartMerge:
        merge = PartMerge(self._path, self._parts, self._opening, self._times)
        for number in range(len(self._parts)):
            merge.add(number)
        return merge

    def _check_rewrites(self, stored: dict[str, Any]) -> None:
        """New parts in the place of old ones may hold the same records, unless they are later."""
        self._succeeded = {tuple(key) for key in stored.get("succeeded", ())} & self._gone.keys()
        emptied = {key[0] for key in self._gone.keys() - self._succeeded}
        refilled = set()
        known, latest = _used_rows(stored), self._latest.copy()
        for number, (first, last) in self._merge.spans.items():
            part = self._parts[number]
            if last > self._latest.get(part.folder, -math.inf):
                self._latest[part.folder] = last
            if self._keys[number] in known or part.used or part.folder not in emptied:
                continue
            refilled.add(part.folder)
            if not first > latest.get(part.folder, math.inf):
                what = f"{part.path} has taken the place of a part that was already read"
                if not self._opening.settings.accept_reset:
                    raise RunError(
                        f"{what}, and may hold its records. To learn it all, add --accept-reset"
                    )
                logger.warning("%s: reading it from its start", what)
        self._succeeded |= {key for key in self._gone if key[0] in refilled}

    def read(self) -> Batch | None:
        rows = next(self._rows, None)
        if rows is None:
            self.ended = True
            return None
        first, self._last = self._count + 1, rows.parts
        self._count += len(self._last)
        np.add.at(self._used, self._last, 1)
        return batch_of(rows.table, self._path, first, self._opening, self._merge.categories)

    def position(self, place: int | None = None) -> dict[str, Any]:
        used, back = self._used.copy(), self._count - place + 1 if place else 0
        np.subtract.at(used, self._last[len(self._last) - back :], 1)
        parts = defaultdict(list)
        for (folder, checksum, _), rows in [
            *zip(self._keys, used.tolist(), strict=True),
            *self._gone.items(),
        ]:
            parts[folder].append([checksum, rows])
        return {
            "lines": self._count - back,
            "role": self._opening.role,
            "parts": dict(parts),
            "succeeded": sorted(map(list, self._succeeded)),
            "latest": self._latest,
            "day_first": self._times.times.day_first,
        }

    def close(self) -> None:
        self._merge.close()

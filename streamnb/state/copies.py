"""The copies that --keep makes beside a state file.

There is one for each hour. A backfill learns years within an hour, so there is also one whenever
the events learned have doubled. Together, those take about twice the work of the last.
"""

import glob
import os
import sqlite3
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ..errors import StateError
from . import permissions, storage, stores
from .compaction import compact

_HOUR_FORMAT, _HOUR_PATTERN = "%Y-%m-%dT%H", "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]T[0-9][0-9]"
_LEAST_GROWTH = 1000  # events; fewer are not worth a copy of their own


def kept(state: Path) -> list[Path]:
    """The oldest first."""
    hourly = f"{glob.escape(str(state))}.{_HOUR_PATTERN}"
    return sorted(map(Path, glob.glob(hourly) + glob.glob(f"{hourly}-[0-9][0-9]")))


def learned_in(run: dict[str, Any]) -> int:
    return int(run.get("counts", {}).get("learned", 0))


def draft_of(state: Path, *sources: Path) -> Path:
    """Where a file is made whole before it gets its name. Hold the state's lock."""
    draft = Path(f"{state}.copying")
    draft.unlink(missing_ok=True)
    return permissions.create(draft, [state, *sources])


def settle(draft: Path, name: Path) -> None:
    with draft.open("rb") as file:
        os.fsync(file)
    draft.replace(name)
    storage.sync_folder(name)


def copied(source: sqlite3.Connection, draft: Path) -> sqlite3.Connection:
    """A connection to a new file with all that `source` sees."""
    copy = sqlite3.connect(draft, isolation_level=None)
    try:
        copy.execute("PRAGMA journal_mode = OFF")
        source.backup(copy)
        copy.execute("PRAGMA journal_mode = MEMORY")  # it has inherited the mark of having a log
    except BaseException:
        copy.close()
        raise
    return copy


class Copier:
    """Copies on a thread and a connection of its own, so that the learner goes on meanwhile."""

    def __init__(self, state: Path, keep: int) -> None:
        self._state, self._keep = state, keep
        self._thread = ThreadPoolExecutor(1, "copier")
        self._begun: dict[Path, Future[None]] = {}
        self._learned = 0  # by the newest copy
        if found := kept(state):
            with suppress(StateError):
                self._learned = learned_in(storage.read(found[-1]).get("run", {}))

    def is_outgrown(self, learned: int) -> bool:
        return learned >= self._learned + max(self._learned, _LEAST_GROWTH)

    def committed(self, run: dict[str, Any], wall: float) -> None:
        """Begin a copy of that commit, if one is due. Raises an earlier one's fault."""
        for name in [name for name, copying in self._begun.items() if copying.done()]:
            self._begun.pop(name).result()
        hour = f"{self._state}.{time.strftime(_HOUR_FORMAT, time.gmtime(wall))}"
        names = (str(path) for path in (*self._begun, *kept(self._state)))
        numbers = [int(name[len(hour) + 1 :] or 1) for name in names if name.startswith(hour)]
        learned = learned_in(run)
        if not learned or (numbers and not self.is_outgrown(learned)):
            return
        name = Path(f"{hour}-{max(numbers) + 1:02}" if numbers else hour)
        source = storage.reader(self._state)
        source.execute("PRAGMA user_version").fetchall()  # its first read fixes what it sees
        self._begun[name] = self._thread.submit(self._copy, source, name, run.get("stores"))
        self._learned = learned

    def _copy(self, source: sqlite3.Connection, name: Path, saved: stores.Saved | None) -> None:
        whole, draft = Path(f"{self._state}.compacting"), Path(f"{self._state}.copying")
        try:
            with closing(source):
                whole.unlink(missing_ok=True)
                copied(source, permissions.create(whole, [self._state])).close()
            if stores.row_keys(saved):
                compact(whole)
            with closing(sqlite3.connect(whole)) as copy:  # its free pages hold what has gone
                copy.execute("VACUUM INTO ?", [str(draft_of(self._state))])
            settle(draft, name)
        finally:
            whole.unlink(missing_ok=True)
            draft.unlink(missing_ok=True)
        for old in kept(self._state)[: -self._keep]:
            old.unlink()

    def close(self) -> None:
        self._thread.shutdown()
        while self._begun:
            self._begun.popitem()[1].result()

"""The hourly copies that --keep makes beside a state file."""

import glob
import os
import sqlite3
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from . import storage

_HOUR_FORMAT, _HOUR_PATTERN = "%Y-%m-%dT%H", "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]T[0-9][0-9]"


def kept(state: Path) -> list[Path]:
    """The oldest first."""
    return sorted(map(Path, glob.glob(f"{glob.escape(str(state))}.{_HOUR_PATTERN}")))


def draft_of(state: Path) -> Path:
    """Where a file is made whole before it gets its name. Hold the state's lock."""
    draft = Path(f"{state}.copying")
    draft.unlink(missing_ok=True)
    return draft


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

    def committed(self, wall: float) -> None:
        """Begin this hour's copy of that commit, if it lacks one. Raises an earlier one's fault."""
        for name in [name for name, copying in self._begun.items() if copying.done()]:
            self._begun.pop(name).result()
        name = Path(f"{self._state}.{time.strftime(_HOUR_FORMAT, time.gmtime(wall))}")
        if name not in self._begun and not name.exists():
            source = storage.reader(self._state)
            source.execute("PRAGMA user_version").fetchall()  # its first read fixes what it sees
            self._begun[name] = self._thread.submit(self._copy, source, name)

    def _copy(self, source: sqlite3.Connection, name: Path) -> None:
        draft = draft_of(self._state)
        try:
            with closing(source):
                copied(source, draft).close()
            settle(draft, name)
        finally:
            draft.unlink(missing_ok=True)
        for old in kept(self._state)[: -self._keep]:
            old.unlink()

    def close(self) -> None:
        self._thread.shutdown()
        while self._begun:
            self._begun.popitem()[1].result()

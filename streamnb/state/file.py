"""The learner's hold on its state file."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import StateError
from . import storage, stores
from .copies import Copier

_CACHE_KIB = 4 * 1024  # the stores cache their own pages
_READER_SECONDS = 5.0
_LOG_BYTES = 64 << 20


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Keep every other writer out of this state."""
    with storage.explained(path):
        lock = os.open(f"{os.path.realpath(path)}.lock", os.O_CREAT | os.O_RDWR, 0o666)
    try:
        with storage.explained(path):
            _take(lock, path)
        yield
    finally:
        os.close(lock)


def _take(lock: int, path: str) -> None:
    for _ in range(10):  # a reader holds it for an instant, to see whether a learner does
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.02)
    raise StateError(f"{path} is in use by another learner: stop that one first")


class State:
    """Locks and reads the file at once, but writes nothing before `open`.

    Without a path, the keyed stores go to a temporary database and nothing is committed.
    """

    def __init__(
        self, path: str | None, keep: int = 0, wall: Callable[[], float] = time.time
    ) -> None:
        self.name = path or "the temporary file of waiting records"
        self.parts: dict[str, Any] = {}
        self._path = Path(os.path.realpath(path)) if path else None
        self._wall = wall
        self._copier = Copier(self._path, keep) if self._path and keep else None
        self._database: sqlite3.Connection | None = None
        with ExitStack() as cleanup:
            if self._path:
                cleanup.enter_context(locked(self.name))
                if self._path.exists():
                    self.parts = storage.read(self.name, thorough=True)
            cleanup.callback(self._close_database)
            self._cleanup = cleanup.pop_all()

    def open(self, model: Callable[[], dict[str, Any]]) -> sqlite3.Connection:
        """Begin writing. A new file starts out whole, with this model in it."""
        with storage.explained(self.name):
            if not self._path:
                self._database = stores.temporary()
                return self._database
            if not self.parts:
                storage.write(self._path, {"model": model()}, lambda database: None)
            database = self._database = sqlite3.connect(
                self._path, isolation_level=None, check_same_thread=False
            )
            # Going through MEMORY leaves no journal behind that a crash would hand to readers.
            if database.execute("PRAGMA journal_mode").fetchone() != ("wal",):
                database.execute("PRAGMA journal_mode = MEMORY")
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA secure_delete = OFF")  # or dropping a page would write it
            database.execute("PRAGMA synchronous = FULL")
            database.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
            database.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
            database.execute("BEGIN")
        return database

    def commit(self, parts: dict[str, Any]) -> None:
        """Store these parts together with all changes to the keyed stores."""
        assert self._database
        with storage.explained(self.name):
            storage.put(self._database, parts)
            self._database.execute("COMMIT")
            if self._copier and parts["run"]["counts"].get("learned"):
                self._copier.committed(self._wall())
            self._database.execute("BEGIN")

    @contextmanager
    def without_copies(self) -> Iterator[None]:
        """A copy takes the file's free pages with it, so none may begin just before `scrub`."""
        copier, self._copier = self._copier, None
        try:
            yield
        finally:
            self._copier = copier

    def scrub(self) -> bool:
        """Straight after a commit, rebuild the file and empty its log, so that nothing deleted is
        left in either. False if a reader still needs the old pages."""
        database = self._database
        if not (self._path and database):
            return True
        with storage.explained(self.name):
            database.execute("COMMIT")
            database.execute("VACUUM")
            database.execute(f"PRAGMA busy_timeout = {round(_READER_SECONDS * 1000)}")
            (busy, *_) = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            database.execute("BEGIN")
        return not busy

    def close(self) -> None:
        """Drop whatever is not committed, and leave a single file if no reader is in the way."""
        with self._cleanup, storage.explained(self.name):
            if self._copier:
                self._copier.close()

    def _close_database(self) -> None:
        if self._database:
            with suppress(sqlite3.Error):
                if self._path:
                    self._database.rollback()
                    self._database.execute("PRAGMA busy_timeout = 200")
                    self._database.execute("PRAGMA journal_mode = MEMORY")
            self._database.close()
        self._database = None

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
from . import page_migration, storage, stores
from .copies import Copier

_CACHE_KIB = 4 * 1024  # the stores cache their own pages
_READER_SECONDS = 5.0
_LOG_BYTES = 64 << 20
_SPARE_BYTES = 4 << 20  # the file may be three times as large as its contents, and this
_PROVISIONAL = {"provisional": True}  # as the part `run`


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


def _rebuild(database: sqlite3.Connection, seconds: float) -> bool:
    """False if a reader kept the log from being emptied for that long."""
    database.execute("VACUUM")
    database.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")
    (busy, *_) = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    database.execute(f"PRAGMA busy_timeout = {round(_READER_SECONDS * 1000)}")
    return not busy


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
        self._spare_bytes = _SPARE_BYTES
        self._database: sqlite3.Connection | None = None
        self._exists = False
        with ExitStack() as cleanup:
            if self._path:
                cleanup.enter_context(locked(self.name))
                if self._path.exists():
                    parts, self._exists = storage.read(self.name, thorough=True), True
                    self.parts = {} if parts.get("run") == _PROVISIONAL else parts
            cleanup.callback(self._close_database)
            self._cleanup = cleanup.pop_all()

    def open(
        self, model: Callable[[], dict[str, Any]], provisional: bool = False
    ) -> sqlite3.Connection:
        """Begin writing. A new file starts out whole, with this model in it.

        A `provisional` one counts as empty until its first commit, as it may be half restored.
        """
        if self._database:
            return self._database
        with storage.explained(self.name):
            if not self._path:
                self._database = stores.temporary()
                return self._database
            if not self._exists:
                first = {"model": model()} | ({"run": _PROVISIONAL} if provisional else {})
                storage.write(self._path, first, lambda database: None)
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
            page_migration.migrate(database)
        return database

    def wants_copy(self, learned: int) -> bool:
        """Whether a checkpoint is due for the sake of --keep, with so many events learned."""
        return bool(self._copier and self._copier.is_outgrown(learned))

    def commit(self, parts: dict[str, Any]) -> None:
        """Store these parts together with all changes to the keyed stores."""
        assert self._database
        if not self._path:
            return
        with storage.explained(self.name):
            storage.put(self._database, parts)
            self._database.execute("COMMIT")
            self._give_room_back(self._database)
            if self._copier:
                self._copier.committed(parts["run"], self._wall())
            self._database.execute("BEGIN")

    def _give_room_back(self, database: sqlite3.Connection) -> None:
        """Rebuilding copies what is left, which is less work than writing what has gone was."""
        query = "SELECT * FROM pragma_page_size, pragma_page_count, pragma_freelist_count"
        ((size, pages, free),) = database.execute(query).fetchall()
        if pages * size <= 3 * (pages - free) * size + self._spare_bytes:
            return
        try:
            _rebuild(database, 0)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_FULL:
                raise
            self._spare_bytes *= 2  # the learner can go on in the room that the file has

    @contextmanager
    def without_copies(self) -> Iterator[None]:
        """A copy is a reader of the old pages, so none may begin just before `scrub`."""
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
            is_clean = _rebuild(database, _READER_SECONDS)
            database.execute("BEGIN")
        return is_clean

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

"""The file that holds a saved model or a run's state. The manual describes the format."""

import os
import sqlite3
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..errors import StateError
from . import permissions
from .packing import pack, unpack

FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"snb!")
_PIECE_BYTES = 1 << 26  # SQLite refuses a value of a gigabyte

PathLike = str | os.PathLike[str]


@contextmanager
def explained(path: PathLike) -> Iterator[None]:
    """Turn what SQLite or the system says about this file into a StateError."""
    try:
        yield
    except OSError as error:
        raise StateError(f"{path}: {error.strerror or error}") from error
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            raise _foreign(path) from error
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR, 0):
            raise damaged(path, str(error)) from error
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise StateError(f"{path}: {error}: check the disk's free space") from error
        raise StateError(f"{path}: {error}") from error


def damaged(path: PathLike, cause: str) -> StateError:
    return StateError(f"{path} is damaged ({cause}): restore it from a copy")


def _foreign(path: PathLike) -> StateError:
    return StateError(f"{path} is not a streamnb model or state file, or its start is damaged")


def initialise(database: sqlite3.Connection) -> None:
    database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    database.execute(
        "CREATE TABLE parts (name TEXT, piece INTEGER, checksum INTEGER, body BLOB,"
        " PRIMARY KEY (name, piece))"
    )


def _checksum(name: str, names: Iterable[str], body: bytes | memoryview) -> int:
    """It covers the names of all parts, so that a missing one shows too."""
    return zlib.crc32(body, zlib.crc32(" ".join([name, *sorted(names)]).encode()))


def put(database: sqlite3.Connection, parts: Mapping[str, Any]) -> None:
    """Replace all parts, within the caller's transaction. One that is None stays as it is."""
    for name, value in parts.items():
        if value is None:
            continue
        database.execute("DELETE FROM parts WHERE name = ?", [name])
        body = memoryview(pack(value))
        checksum = _checksum(name, parts, body)
        for piece, start in enumerate(range(0, len(body), _PIECE_BYTES)):
            row = name, piece, checksum, body[start : start + _PIECE_BYTES]
            database.execute("INSERT INTO parts VALUES (?, ?, ?, ?)", row)


def _get(database: sqlite3.Connection, path: PathLike) -> dict[str, Any]:
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise _foreign(path)
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise StateError(
            f"{path} has format {version}, newer than the {FORMAT_VERSION} that this streamnb "
            "reads: upgrade streamnb"
        )
    pieces: dict[tuple[str, int], list[bytes]] = {}
    for name, checksum, body in database.execute(
        "SELECT CAST(name AS TEXT), checksum, CAST(body AS BLOB) FROM parts ORDER BY name, piece"
    ):
        pieces.setdefault((name or "", checksum), []).append(body or b"")
    parts = {}
    for (name, checksum), bodies in pieces.items():
        body = b"".join(bodies)
        if _checksum(name, {name for name, _ in pieces}, body) != checksum:
            raise damaged(path, "a checksum does not match")
        parts[name] = unpack(body)
    if "model" not in parts:
        raise damaged(path, "it holds no model")
    return parts


def reader(path: PathLike) -> sqlite3.Connection:
    """A connection that sees the file as of one commit. A learner may be writing meanwhile."""
    if Path(path).stat().st_size == 0 or Path(path).is_dir():
        raise _foreign(path)
    uri = f"{Path(path).absolute().as_uri()}?mode=ro"
    # A copy of a live state is marked as having a log. Opening it in the usual way would make one,
    # which fails in a read-only folder, and elsewhere leaves files that look like a crash's.
    if not Path(f"{os.path.realpath(path)}-wal").exists() and not is_locked(path):
        with open(path, "rb") as file:
            uri += "&immutable=1" * (file.read(20)[18:] == b"\2\2")
    database = sqlite3.connect(
        uri, uri=True, timeout=30, isolation_level=None, check_same_thread=False
    )
    database.execute("BEGIN")
    return database


def parts_in(database: sqlite3.Connection, path: PathLike, thorough: bool) -> dict[str, Any]:
    try:
        parts = _get(database, path)
        if thorough and database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise damaged(path, "its pages are inconsistent")
    except UnicodeDecodeError:  # SQLite's own message quotes the damaged schema
        raise damaged(path, "its schema is unreadable") from None
    return parts


def read(path: PathLike, *, thorough: bool = False) -> dict[str, Any]:
    with explained(path), closing(reader(path)) as database:
        return parts_in(database, path, thorough)


def write(
    path: PathLike,
    parts: Mapping[str, Any],
    fill: Callable[[sqlite3.Connection], None] | None = None,
    source: PathLike | None = None,
) -> None:
    """Write a new file beside `path`, then put it in its place. `fill` adds the keyed stores.

    It is no more open than the file that it replaces, or than the `source` of its parts.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    with explained(path):
        # SQLite would replay that log into the new file.
        log = Path(f"{target}-wal")
        if target.exists() and log.exists() and (log.stat().st_size or is_locked(target)):
            raise StateError(f"{path} is the state of a learner that has not stopped cleanly")
        try:
            permissions.create(draft, [target, Path(source or target)])
            with closing(sqlite3.connect(draft)) as database:
                if fill:
                    database.execute("PRAGMA page_size = 16384")  # a store's page, nearly
                initialise(database)
                database.execute("BEGIN")
                put(database, parts)
                if fill:
                    fill(database)
                database.commit()
            for leftover in ("wal", "shm"):
                Path(f"{target}-{leftover}").unlink(missing_ok=True)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        sync_folder(target)


def is_locked(path: PathLike) -> bool:
    """Whether a learner has the file."""
    try:
        with open(f"{os.path.realpath(path)}.lock", "rb") as file:
            import fcntl  # where there is such a file, there is this module

            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False


def sync_folder(path: Path) -> None:
    """Make a file's name survive a power cut."""
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

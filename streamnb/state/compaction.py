"""Takes the entries that have expired, or been replaced or removed, out of a copy's keyed stores.

It runs as a process. As a thread, it would wait at each page for a busy learner's GIL.
"""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from ..errors import StateError
from . import storage, stores


def compact(copy: Path) -> None:
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, copy],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        start_new_session=True,  # Ctrl-C is for the learner, which then waits for its copy
    )
    if child.returncode:
        cause = child.stderr.strip().rpartition("\n")[2] or f"status {child.returncode}"
        raise StateError(f"a copy for --keep could not be made: {cause}")


def _rewrite(copy: str) -> None:
    with storage.explained(copy), closing(sqlite3.connect(copy, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = OFF")
        database.execute("BEGIN")
        parts = storage.parts_in(database, copy, thorough=False)
        run = parts["run"] | {"stores": stores.Stores(database, parts["run"]["stores"]).compacted()}
        storage.put(database, dict.fromkeys(parts) | {"run": run})
        database.execute("COMMIT")


if __name__ == "__main__":
    try:
        _rewrite(sys.argv[1])
    except StateError as error:
        sys.exit(str(error))

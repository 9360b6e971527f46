"""Format 2 had another checksum on its pages. Readers verify it, and a learner replaces it."""

import sqlite3

from .pages import Pages
from .storage import FORMAT_VERSION


def migrate(database: sqlite3.Connection) -> None:
    """Within the caller's transaction, so that a kill leaves one format or the other."""
    if database.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,):
        return
    query = "SELECT substr(name, 7) FROM sqlite_master WHERE type = 'table' AND name GLOB 'pages_*'"
    old = {name: Pages(database, name) for (name,) in database.execute(query).fetchall()}
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    for name, source in old.items():
        target = Pages(database, name)
        for number in source.numbers():
            target.write(number, source.read(number))

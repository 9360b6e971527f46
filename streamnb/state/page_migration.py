"""Format 2 had another checksum on its pages. Readers verify it, and a learner replaces it."""

import sqlite3

from .pages import Pages, store_names
from .storage import FORMAT_VERSION


def migrate(database: sqlite3.Connection) -> None:
    """Within the caller's transaction, so that a kill leaves one format or the other."""
    if database.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,):
        return
    old = {name: Pages(database, name) for name in store_names(database)}
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    for name, source in old.items():
        target = Pages(database, name)
        for number in source.numbers():
            target.write(number, source.read(number))

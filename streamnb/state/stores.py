"""The keyed stores of one state, and copying their pages to another."""

import sqlite3
import sys
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from ._store import Store
from .pages import Pages, store_names

# What `Stores.save` gives: {"lineage", "logs": {name: what Store.save gives}}. Within a lineage, a
# page's number always stands for the same bytes.
Saved = Mapping[str, Any]


def temporary() -> sqlite3.Connection:
    """A database that spills to a file with no name."""
    database = sqlite3.connect("", isolation_level=None, check_same_thread=False)
    database.execute("PRAGMA page_size = 16384")
    database.execute("PRAGMA journal_mode = OFF")
    database.execute("PRAGMA secure_delete = OFF")
    database.execute("BEGIN")
    return database


def row_keys(saved: Saved | None, but: Saved | None = None) -> list[str]:
    """A key for each page of `saved` that `but` lacks."""
    if not saved:
        return []
    keys: list[str] = []
    known = but["logs"] if but and but["lineage"] == saved["lineage"] else {}
    for name, log in saved["logs"].items():
        had = known.get(name, {"first": 0, "next": 0})
        before = range(log["first"], min(log["next"], had["first"]))
        after = range(max(log["first"], had["next"]), log["next"])
        keys += (f"{saved['lineage']}/{name}/{number}" for number in (*before, *after))
    return keys


def page_of(database: sqlite3.Connection, key: str) -> tuple[Pages, int]:
    _, name, number = key.split("/")
    return Pages(database, name), int(number)


def renewed(saved: Saved) -> dict[str, Any]:
    """For a state that has gone back in time, and will use its page numbers again."""
    return dict(saved) | {"lineage": uuid.uuid4().hex[:12]}


def was_rewritten(before: Saved, after: Saved) -> bool:
    """Whether some store has had all its pages replaced."""
    editions = {name: log["edition"] for name, log in after["logs"].items()}
    return bool(before["lineage"] != after["lineage"]) or any(
        log["edition"] != editions.get(name) for name, log in before["logs"].items()
    )


class Stores:
    def __init__(self, database: sqlite3.Connection, saved: Saved | None = None) -> None:
        self._database = database
        self.saved: Saved = saved or renewed({"logs": {}})
        self._open: dict[str, Store] = {}

    def open(self, name: str, budget_bytes: int = 1 << 24) -> Store:
        if name not in self._open:
            pages = Pages(self._database, name).create()
            self._open[name] = Store(pages, self.saved["logs"].get(name), budget_bytes)
        return self._open[name]

    def tidy(self) -> None:
        for store in self._open.values():
            store.tidy()

    def save(self) -> Saved:
        logs = {name: store.save() for name, store in self._open.items()}
        self.saved = dict(self.saved) | {"logs": self.saved["logs"] | logs}
        return self.saved

    def compacted(self) -> Saved:
        """Leave only the live entries, in new pages of a new lineage."""
        logs = {}
        for name, log in self.saved["logs"].items():
            store = self.open(name)
            store.rewrite(None)
            logs[name] = store.save() | {"horizon": log["horizon"]}
        return renewed({"logs": logs})

    def rows(self, keys: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        for key in keys:
            pages, number = page_of(self._database, key)
            yield key, pages.read(number)

    def leads_to(self, saved: Saved) -> bool:
        """Whether the pages of `saved` that are new here say all that has changed."""
        ours = self.saved["logs"]
        return bool(saved["lineage"] == self.saved["lineage"]) and all(
            name in ours
            and log["edition"] == ours[name]["edition"]
            and log["first"] <= ours[name]["next"] <= log["next"]
            for name, log in saved["logs"].items()
        )

    def follow(self, saved: Saved) -> None:
        """Take in the pages that `fetch` has brought."""
        self.saved = saved
        for name, store in self._open.items():
            store.follow(saved["logs"][name])
            Pages(self._database, name).drop(saved["logs"][name]["first"])

    def fetch(
        self,
        saved: Saved,
        had: Saved | None,
        rows: Callable[[Collection[str]], Iterable[tuple[str, bytes]]],
    ) -> bool:
        """Copy in the pages that `had` lacks. False if some did not come."""
        for name in saved["logs"]:
            Pages(self._database, name).create()
        lacking = set(keys := row_keys(saved, had))
        for key, body in rows(keys):
            pages, number = page_of(self._database, key)
            pages.write(number, body)
            lacking.discard(key)
        return not lacking

    def mirror(
        self, had: Saved | None, rows: Callable[[Collection[str]], Iterable[tuple[str, bytes]]]
    ) -> bool:
        """Before any is opened, give the database the pages of `saved` in place of those it had."""
        if not (had and had["lineage"] == self.saved["lineage"]):
            for name in store_names(self._database):
                Pages(self._database, name).drop(sys.maxsize)
        if not self.fetch(self.saved, had, rows):
            return False
        for name, log in self.saved["logs"].items():
            Pages(self._database, name).drop(log["first"])
        return True

    def close(self) -> None:
        self._database.close()

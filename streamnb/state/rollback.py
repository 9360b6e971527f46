"""Puts a kept copy back in place of a state. Killed at any step, it can simply be run again."""

import itertools
import math
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import StateError
from . import copies, migrations, storage, stores
from .file import locked


class Copy(NamedTuple):
    path: Path
    clock: float  # in event time; NaN if it has none
    learned: int
    fault: str | None = None  # why it cannot be read


class RolledBack(NamedTuple):
    restored: Copy
    aside: Path | None  # where the state that it replaced is
    undone: list[Path]  # the later copies, by their new names
    outputs: list[str]  # the files that the next run cuts back


def _copy_at(path: Path) -> Copy:
    try:
        run = migrations.current(storage.read(path).get("run", {}))
    except StateError as error:
        return Copy(path, math.nan, 0, str(error))
    clock = run.get("time", {}).get("now", math.nan)
    return Copy(path, clock if math.isfinite(clock) else math.nan, copies.learned_in(run))


def copies_of(path: str) -> list[Copy]:
    return list(map(_copy_at, copies.kept(Path(os.path.realpath(path)))))


def _carried(run: dict[str, Any], present: dict[str, Any]) -> dict[str, Any]:
    """What must not go back in time: who publishes, the ranges to skip, and what was counted."""
    run = run | {name: present[name] for name in ("writer", "counters") if present.get(name)}
    if run.get("writer"):  # or it would catch up with what standby learners have published
        run["writer"] = run["writer"] | {"rolled_back": True}
    if run.get("stores"):  # or a scorer would take the new pages for those that it has
        run["stores"] = stores.renewed(run["stores"])
    if skipped := present.get("settings", {}).get("skip_labels"):
        run["settings"] = run["settings"] | {"skip_labels": skipped}
    return run


def _free_name(stem: str) -> Path:
    names = (Path(f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
    return next(name for name in names if not name.exists())


def _set_aside(state: Path, is_sound: bool) -> Path:
    """Afterwards the state has no log, which SQLite would replay into the file that replaces it."""
    if is_sound:
        with closing(sqlite3.connect(state, timeout=30)) as database:
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StateError(f"{state} is being read by another program: try again")
    aside = _free_name(f"{state}.before-rollback")
    for suffix in ("-wal", ""):
        with suppress(FileNotFoundError):
            if not suffix or os.path.getsize(f"{state}{suffix}"):
                draft = shutil.copyfile(f"{state}{suffix}", copies.draft_of(state))
                copies.settle(draft, Path(f"{aside}{suffix}"))
    return aside


def _put_back(copy: Path, state: Path, parts: dict[str, Any]) -> None:
    draft = copies.draft_of(state, copy)
    try:
        with closing(storage.reader(copy)) as source, closing(copies.copied(source, draft)) as new:
            storage.put(new, parts)
        for leftover in ("wal", "shm"):
            Path(f"{state}-{leftover}").unlink(missing_ok=True)
        copies.settle(draft, state)
    finally:
        draft.unlink(missing_ok=True)


def roll_back(path: str, to: float) -> RolledBack | None:
    """None if no copy's clock is before that time. The present state may be damaged, or gone."""
    state = Path(os.path.realpath(path))
    with storage.explained(path), locked(path):
        found = copies_of(path)
        chosen = next((copy for copy in reversed(found) if copy.clock < to), None)
        if not chosen:
            return None
        parts, present = storage.read(chosen.path, thorough=True), None
        with suppress(StateError):
            present = storage.read(state).get("run", {})
        parts["run"] = _carried(parts["run"], present or {})
        aside = _set_aside(state, present is not None) if state.exists() else None
        # They hold what is being undone, and would push the sound copies out.
        undone = [
            later.path.rename(_free_name(f"{later.path}.undone"))
            for later in found[found.index(chosen) + 1 :]
        ]
        _put_back(chosen.path, state, parts)
    positions = (present or parts["run"]).get("positions", {})
    outputs = [name[5:] for name, at in positions.items() if name.startswith("sink:") and at]
    return RolledBack(chosen, aside, undone, outputs)

"""Refuses a run that would write over a file that it uses for something else."""

import os
import re
import stat
from collections.abc import Hashable, Iterable

from ..config.settings import Settings
from ..errors import SettingError
from .registry import scheme
from .sources import addresses

_BESIDE_A_STATE = re.compile(r"(.*?)(-wal|-shm|-journal|\.lock|\.copying|\.\d{4}-\d\d-\d\dT\d\d)")


def _identities(address: str, stream: int) -> set[Hashable]:
    """What is the same for every path to one file. A device or a pipe has nothing to lose."""
    if scheme(address) != "file":
        return set()
    path = os.path.realpath(address.removeprefix("file://"))
    try:
        status = os.stat(stream if address == "-" else path)
    except (OSError, ValueError):
        return set() if address == "-" else {path}
    return {(status.st_dev, status.st_ino)} if stat.S_ISREG(status.st_mode) else set()


def is_one_file(address: str, other: str) -> bool:
    return "-" not in (address, other) and bool(_identities(address, 1) & _identities(other, 1))


def _belongs_to(address: str, state: set[Hashable]) -> bool:
    path = os.path.realpath(address.removeprefix("file://"))
    match = scheme(address) == "file" and _BESIDE_A_STATE.fullmatch(path)
    return bool(match and _identities(match[1], 1) & state)


def refuse_repeats(reading: list[str]) -> None:
    for source in reading:
        if reading.count(source) > 1:
            raise SettingError(f"{source} is given twice: name each source once")


def refuse_clashes(settings: Settings, models: Iterable[str], more: Iterable[str] = ()) -> None:
    """`models` are state files that are only read, and `more` other files that are written."""
    reading = [*addresses(settings), *settings.challenger]
    used = {
        mark
        for address in filter(None, [*reading, settings.config])
        for mark in _identities(address, 0)
    }
    states = {mark for address in models for mark in _identities(address, 1)}
    streams: set[Hashable] = set()  # several sinks may share standard output
    sinks = [settings.output, settings.dead_letter, settings.alerts, settings.examples, *more]
    for index, address in enumerate([settings.state, settings.publish, *sinks]):
        if not address:
            continue
        marks = _identities(address, 1)
        if marks & (used | states | (set() if address == "-" else streams)) or _belongs_to(
            address, states
        ):
            name = "standard output" if address == "-" else address
            raise SettingError(f"{name} is already used by this run: write to another file")
        (states if index < 2 else streams if address == "-" else used).update(marks)

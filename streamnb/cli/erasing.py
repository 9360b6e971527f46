"""`streamnb erase`."""

import sys

import msgspec

from ..errors import SettingError, shown
from .changing import stopped_engine
from .logs import printable

_NAMES = {
    "keys": ("key", "keys"),
    "events": ("learned event", "learned events"),
    "entities": ("entity", "entities"),
    "waiting": ("waiting record", "waiting records"),
    "ids": ("id of a learned record", "ids of learned records"),
}


def erase(path: str, subject: str, as_json: bool) -> None:
    field, equals, value = subject.partition("=")
    if not equals:
        raise SettingError(f"{shown(subject)}: expected FIELD=VALUE, such as customer=42")
    with stopped_engine(path, "/erase") as engine:
        receipt = engine.erase(field, value)
    if as_json:
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(receipt)) + b"\n")
        return
    removed = [f"{n:,} {_NAMES[name][n != 1]}" for name, n in receipt["removed"].items() if n]
    head = f"Erased {subject}: {', '.join(removed)}." if removed else f"Found no {subject}."
    for line in (head, *receipt["remains"]):
        sys.stdout.write(f"{printable(line)}\n")

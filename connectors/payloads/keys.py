"""From a Kafka record's key to its id."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from streamnb.records.decoding import parse

from .dialects import as_written

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_PLAIN = re.compile(rb"(?![{\"])[ -~]{0,1000}").fullmatch


def plain(keys: Iterable[bytes | None]) -> list[str | None]:
    """Each key that is its own id, and None for those that need a closer look."""
    return [key.decode() if key is not None and _PLAIN(key) else None for key in keys]


def from_text(key: bytes) -> Any:
    """A JSON object or string is parsed. Any other text stays verbatim, as 007 and 1.0 must."""
    try:
        text = key.decode()
    except UnicodeDecodeError:
        text = None
    if text is None or _CONTROL.search(text):
        raise ValueError("it is binary: expected text, JSON, or a registry's encoding")
    if text.startswith(("{", '"')):
        try:
            return parse(key)
        except ValueError:
            pass
    return text


def as_id(key: Any) -> Any:
    """A struct of one field gives that field's value, and a larger one its JSON, sorted by name."""
    key = as_written(key)
    while type(key) is dict and len(key) == 1:
        (key,) = key.values()
    if type(key) is dict or type(key) is list:
        return msgspec.json.encode(key, order="sorted").decode()
    return key

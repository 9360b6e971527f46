"""Takes erased texts out of the samples and the alerts that the monitor keeps."""

import re
import uuid
from collections.abc import Iterator, Set
from typing import Any

from ._distribution import DistributionCheck
from .bins import Value

_WORDS = re.compile(r"\w+")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")


def texts_in(value: Any) -> Iterator[str]:
    """Each text in there, whole, word by word, and what it quotes."""
    if isinstance(value, str | bytes):
        text = value if isinstance(value, str) else value.decode(errors="ignore")
        yield from (text, *_WORDS.findall(text.casefold()))
        yield from (quotation[1:-1] for quotation in _QUOTED.findall(text))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def reworded(gone: Set[str], alert: dict[str, Any]) -> dict[str, Any]:
    def quoted(match: re.Match[str]) -> str:
        return match[0] if gone.isdisjoint(texts_in(match[0][1:-1])) else "(erased)"

    if alert["field"] in gone:
        return alert | {"field": "(erased)", "message": "(erased)"}
    return alert | {"message": _QUOTED.sub(quoted, alert["message"])}


def mask_sample(check: DistributionCheck, gone: Set[str], held: Set[str]) -> None:
    """A sample does not say whose it is, so only the texts that others are known to use stay."""
    common = {text for text in check.texts or () if gone.isdisjoint(texts_in(text))}

    def masked(value: Value) -> Value:
        if not isinstance(value, bytes) or value in common or value.decode(errors="ignore") in held:
            return value
        shape = b"x" if value != value.upper() else b"X" if value != value.lower() else b"#"
        return b"%s%d" % (shape, uuid.uuid4().int % 10**9)

    check.mask(masked)

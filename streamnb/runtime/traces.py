"""Takes erased texts out of the part `run`: its metrics, its names, and the watch's samples."""

import re
import uuid
from collections.abc import Callable, Iterator, Set
from typing import Any

_PARTS = ("metrics", "history", "names", "watch")
_WORDS = re.compile(r"\w+")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")


def _texts(value: Any) -> Iterator[str]:
    """Each text in there, whole and word by word."""
    if isinstance(value, str | bytes):
        text = value if isinstance(value, str) else value.decode(errors="ignore")
        yield from (text, *_WORDS.findall(text.casefold()))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def among(run: dict[str, Any], texts: set[str]) -> set[str]:
    """Those of the texts that it may hold."""
    return texts.intersection(_texts([run.get(name) for name in _PARTS]))


def without(
    run: dict[str, Any], gone: Set[str], unused: Set[str], held: Set[str]
) -> dict[str, Any]:
    """No model has the texts in `gone`, no waiting record needs the names in `unused`, and the
    shared model still has the texts in `held`."""
    tokens = {text: f"(erased {uuid.uuid4().hex[:8]})" for text in gone | unused}

    def renamed(rows: list[list[Any]]) -> list[list[Any]]:
        return [[tokens[cell] if cell in gone else cell for cell in row] for row in rows]

    run = run | {"names": [tokens[name] if name in unused else name for name in run["names"]]}
    run["metrics"] |= {name: renamed(run["metrics"][name]) for name in ("confusion", "recent")}
    if "history" in run:
        run["history"] |= {name: renamed(run["history"][name]) for name in ("classes", "numbers")}
    return run | {"watch": _watch(run["watch"], gone, held)}


def _watch(watch: dict[str, Any], gone: Set[str], held: Set[str]) -> dict[str, Any]:
    def is_gone(text: str | bytes) -> bool:
        return not gone.isdisjoint(_texts(text))

    def quoted(match: re.Match[str]) -> str:
        return "(erased)" if is_gone(match[0][1:-1]) else match[0]

    def worded(alert: dict[str, Any]) -> dict[str, Any]:
        if alert["field"] in gone:
            return alert | {"field": "(erased)", "message": "(erased)"}
        return alert | {"message": _QUOTED.sub(quoted, alert["message"])}

    def stays(key: str) -> bool:
        return key.partition(":")[2] not in gone

    return watch | {
        "reasons": {},
        "fields": [name for name in watch["fields"] if name not in gone],
        "checks": {
            key: _check(check, is_gone, held)
            for key, check in watch["checks"].items()
            if stays(key)
        },
        "firing": {key: worded(alert) for key, alert in watch["firing"].items() if stays(key)},
        "latest": list(map(worded, watch["latest"])),
        "unsent": list(map(worded, watch["unsent"])),
    }


def _check(check: dict[str, Any], is_gone: Callable[[bytes], bool], held: Set[str]) -> Any:
    """A sample does not say whose it is, so only the texts that others are known to use stay."""
    if "values" not in check:
        return check
    (sample, latest, keeping), (edges, texts) = check["values"], check["bins"] or ([], [])
    common = {text for text in texts if not is_gone(text)}

    def masked(value: Any) -> Any:
        if not isinstance(value, bytes) or value in common or value.decode(errors="ignore") in held:
            return value
        shape = b"x" if value != value.upper() else b"X" if value != value.lower() else b"#"
        return b"%s%d" % (shape, uuid.uuid4().int % 10**9)

    return check | {
        "values": [list(map(masked, sample)), list(map(masked, latest)), keeping],
        "bins": check["bins"] and [edges, list(map(masked, texts))],
    }

"""From the settings of a live run to those of a replay, which must touch nothing of that run's."""

import logging
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ..config import parsing
from ..config.options import gather
from ..config.settings import FLAGS, flag_of
from ..errors import SettingError
from ..records.times import written
from ..runtime.registry import scheme

logger = logging.getLogger("streamnb")

# With another value for one of these, the records or the question would be other ones.
_THE_SAME = ("label", "id", "weight", "time", "positive")
_THRESHOLDS = {"threshold", "flag_rate"}


@dataclass(frozen=True)
class Scope:
    """Which records are measured, and how."""

    since: float = -math.inf
    until: float = math.inf
    top: tuple[int, float] | None = None

    @classmethod
    def parsed(cls, since: str | None, until: str | None, top: str | None) -> "Scope":
        scope = cls(
            -math.inf if since is None else _read("--score-from", parsing.moment, since),
            math.inf if until is None else _read("--score-until", parsing.moment, until),
            None if top is None else _read("--top", _top, top),
        )
        if scope.since >= scope.until:
            raise SettingError("--score-from must be earlier than --score-until")
        return scope

    @property
    def top_given(self) -> str | None:
        return self.top and f"{self.top[0]}/{parsing.spelled(self.top[1])}"

    @property
    def needs_times(self) -> str | None:
        """The flag that does."""
        flags = {"--score-from": self.since, "--score-until": self.until}
        given = [flag for flag, time in flags.items() if math.isfinite(time)]
        return "--top" if self.top else next(iter(given), None)

    def check(self, given: Mapping[str, Any]) -> None:
        if self.top and not given.get("positive"):
            raise SettingError("--top needs --positive, the class to rank the records by")
        files_only = all(scheme(source) == "file" for source in given["sources"])
        if self.needs_times and files_only and not given.get("time"):
            raise SettingError(f"{self.needs_times} needs times: name their field with --time")


def _read(flag: str, parse: Callable[[str], Any], text: str) -> Any:
    try:
        return parse(text)
    except ValueError as error:
        raise SettingError(f"{flag}: {error}") from None


def _top(text: str) -> tuple[int, float]:
    match = re.fullmatch(r"0*([1-9]\d{0,11})/(.+)", text, re.ASCII)
    if not match or not parsing.duration(match[2]):
        raise ValueError("expected a count and a duration, such as 100/1d")
    return int(match[1]), parsing.duration(match[2])


def _is_sink(name: str) -> bool:
    return FLAGS[name].value == "SINK"


def _is_live(name: str) -> bool:
    return name == "group" or (name != "kafka" and "backtest" not in FLAGS[name].commands)


def for_replay(given: Mapping[str, Any], typed: Mapping[str, Any]) -> dict[str, Any]:
    """It writes only to files that were typed for it, in a command that is not a live run's."""
    if not given.get("sources"):
        raise SettingError("nothing to replay: give a SOURCE")
    is_copied = any(typed.get(name) for name in ("state", "publish"))

    def is_left(name: str) -> bool:
        if _is_sink(name) and (is_copied or not typed.get(name) or scheme(given[name]) != "file"):
            return True
        return _is_live(name)

    left = [name for name in given if is_left(name)]
    if said := [flag_of(name) for name in left if given[name]]:
        logger.info("a backtest stores and serves nothing: it ignores %s", ", ".join(said))
    kept = {name: value for name, value in given.items() if name not in left}
    return kept | {"until_end": True}


def rival(given: Mapping[str, Any], path: str) -> dict[str, Any]:
    """The settings of the file, over those given. An empty value takes a setting off."""
    for source in (*given["sources"], *given.get("labels", ())):
        name = source.removeprefix("file://")
        if scheme(source) == "file" and (
            name == "-"
            or (os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name)))
        ):
            raise SettingError(f"--against reads {source} again, so save that to a file first")
    theirs = {
        name: value
        for name, value in gather({"config": path}).items()
        if FLAGS[name].scope != "wiring" and not _is_live(name) and name != "config"
    }
    for name in _THE_SAME:
        if name in theirs and theirs[name] != given.get(name, "label" * (name == "label")):
            raise SettingError(f"{path} has another {flag_of(name)}, so it cannot be compared")
    replaced = _THRESHOLDS if _THRESHOLDS & theirs.keys() else set()
    ours = {n: v for n, v in given.items() if n not in {*replaced, *theirs} and not _is_sink(n)}
    return ours | {n: v for n, v in theirs.items() if not _is_off(n, v) and not _is_sink(n)}


def _is_off(name: str, value: Any) -> bool:
    return value is None or value is False or (value in ("", (), {}) and name != "missing")


def _spelled(name: str, value: Any) -> str:
    if name == "skip_labels":
        return ", ".join("..".join(map(written, span)) for span in value)
    if name in ("table", "activity"):  # a source's address may hold a secret
        return ", ".join(key for key, _ in value)
    if name == "decide":
        levels = (
            (decision, f"{100 * n:g}%" if is_share else f"{n:g}") for decision, n, is_share in value
        )
        return ", ".join(map("=".join, levels))
    if isinstance(value, tuple):
        return ", ".join(_spelled(name, item) for item in value)
    if isinstance(value, dict):
        return ", ".join(f"{key}={item}" for key, item in value.items())
    if isinstance(value, timedelta):
        return parsing.spelled(value.total_seconds())
    if callable(value):
        return f"{value.__module__}:{getattr(value, '__name__', '')}"
    if FLAGS[name].value.startswith("DURATION"):
        return parsing.spelled(value)
    return {"True": "on", "False": "off"}.get(str(value), str(value))


def described(given: Mapping[str, Any]) -> dict[str, str]:
    """By flag, for readers. Nothing about connections, which may hold secrets."""
    return {
        flag_of(name): _spelled(name, given[name])
        for name, flag in FLAGS.items()
        if name in given and not _is_off(name, given[name])
        if flag.scope != "wiring" and name not in ("config", "log_format") and not _is_sink(name)
    }


def changes(given: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, str]:
    ours, theirs = described(given), described(other)
    differing = [flag for flag in ours | theirs if ours.get(flag) != theirs.get(flag)]
    return {flag: theirs.get(flag, "off") for flag in differing}

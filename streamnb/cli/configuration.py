"""Merges the flags over the settings file, and turns their text into values."""

import codecs
import difflib
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from datetime import timedelta
from typing import Any, Literal

import msgspec

from ..engine.errors import RunError
from ..engine.settings import Settings
from . import logs

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[smhdw])")


@dataclass
class Options:
    settings: dict[str, Any] = field(default_factory=dict)  # those of Settings that were given
    parameters: dict[str, Any] = field(default_factory=dict)  # those of the model
    sources: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    output: str | None = None
    dead_letter: str | None = None
    listen: str | None = None
    no_auth: bool = False
    model: str | None = None


def _typed(kind: Any) -> Callable[[Any], Any]:
    return lambda value: msgspec.convert(value, kind, strict=False)


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError("expected one value")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(filter(None, map(_text, value if isinstance(value, list | tuple) else [value])))


def _within(kind: type, low: float, high: float = float("inf")) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        number: float = msgspec.convert(value, kind, strict=False)
        if not low <= number <= high:
            raise ValueError(f"expected {low} or more" if high > 1 else f"expected {low} to {high}")
        return number

    return convert


def _duration(value: Any) -> float:
    text = _text(value)
    if not text or _SPAN.sub("", text).strip():
        raise ValueError("expected a duration such as 90s, 15m, 1h30m or 7d")
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _SPAN.findall(text))


def _half_life(value: Any) -> float | timedelta:
    try:
        return float(_text(value))
    except ValueError:
        return timedelta(seconds=_duration(value))


def _pairs(value: Any, shape: str, last: bool = True) -> dict[str, Any]:
    """From a table, or from a list of NAME=VALUE."""
    if isinstance(value, dict):
        return dict(_flattened(value))
    split = [text.rpartition("=") if last else text.partition("=") for text in _texts(value)]
    if not all(name and sign for name, sign, _ in split):
        raise ValueError(f"expected {shape}")
    return {name.strip(): item for name, _, item in split}


def _flattened(table: Mapping[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    """TOML reads a dotted key as nested tables."""
    return [
        pair
        for key, value in table.items()
        for pair in (
            _flattened(value, f"{prefix}{key}.")
            if isinstance(value, dict)
            else [(prefix + key, value)]
        )
    ]


def _features(value: Any) -> dict[str, Any]:
    def kind(text: Any) -> Any:
        if isinstance(text, str) and re.fullmatch(r"\[?[-+.\d][-+.\deE, ]*\]?", text):
            return [float(cut) for cut in text.strip("[]").split(",")]
        return text

    return {name: kind(text) for name, text in _pairs(value, "NAME=KIND").items()}


def _priors(value: Any) -> Any:
    if value in ("learned", "uniform"):
        return None if value == "learned" else value
    listed = value if isinstance(value, dict) else _text(value).split(",")
    pairs = _pairs(listed, "learned, uniform, or LABEL=P,LABEL=P")
    return {label: float(p) for label, p in pairs.items()}


def _dependence(value: Any) -> Any:
    if isinstance(value, str) and "=" not in value:
        return value
    return _pairs(value.split(",") if isinstance(value, str) else value, "CHILD=PARENT,...")


def _encoding(value: Any) -> str:
    try:
        "".encode(_text(value)) or codecs.lookup(_text(value))
    except LookupError:
        raise ValueError("expected a name such as cp1252 or utf-16") from None
    return _text(value)


def _kafka(value: Any) -> dict[str, dict[str, Any]]:
    """Tables named host:port are for one cluster, and everything else is for all."""
    if not isinstance(value, dict):
        raise ValueError("expected a table")
    own = {key: table for key, table in value.items() if ":" in key and isinstance(table, dict)}
    shared = {key: item for key, item in value.items() if key not in own}
    return {name: dict(_flattened(table)) for name, table in ({"": shared} | own).items()}


_PARAMETERS: dict[str, Callable[[Any], Any]] = {
    "features": _features,
    "numeric": _text,
    "alpha": _typed(float),
    "m": _typed(float),
    "var_prior": _typed(float),
    "priors": _priors,
    "half_life": _half_life,
    "dependence": _dependence,
    "calibrate": _typed(bool),
}
_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    **_PARAMETERS,
    **dict.fromkeys(["sources", "labels", "select", "ignore", "missing"], _texts),
    **dict.fromkeys(["output", "dead_letter", "state", "publish", "listen", "group"], _text),
    **dict.fromkeys(["label", "id", "weight", "time", "default_label", "positive"], _text),
    **dict.fromkeys(["no_auth", "until_end", "accept_reset", "relabel"], _typed(bool)),
    "keep": _within(int, 0),
    "explain": _within(int, 0),
    "threshold": _within(float, 0, 1),
    "label_wait": _duration,
    "encoding": _encoding,
    "schema_registry": _text,
    "kafka": _kafka,
    "model": _typed(Literal["nb", "blend"]),
    "format": _typed(Literal["jsonl", "csv", "parquet"]),
    "decimal": _typed(Literal["point", "comma"]),
    "kafka_client": _typed(Literal["kafka-python", "confluent"]),
    "log_format": _typed(Literal["text", "json"]),
}
_SPELLINGS = {"feature": "features", "source": "sources"}


def _expanded(value: Any) -> Any:
    """Fill in ${NAME} from the environment, so that secrets stay out of files and `ps`."""

    def look_up(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise ValueError(f"the environment variable {match[1]} is not set")
        return os.environ[match[1]]

    if isinstance(value, dict):
        return {key: _expanded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item) for item in value]
    return re.sub(r"\$\{(\w+)\}", look_up, value) if isinstance(value, str) else value


def _read(path: str) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            table = tomllib.loads(file.read())
    except OSError as error:
        raise RunError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise RunError(f"{path} is not UTF-8: save it as that") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RunError(f"{path} is not valid TOML: {error}") from None
    values = {}
    for key, value in table.items():
        name = _SPELLINGS.get(key, key.replace("-", "_"))
        if name not in _CONVERTERS or name in values:
            close = difflib.get_close_matches(name.lower(), _CONVERTERS, 1)
            fix = f"did you mean {close[0]}?" if close else "expected the name of a flag"
            raise RunError(f"{path}: unknown or repeated setting {key!r}: {fix}")
        try:
            values[name] = _CONVERTERS[name](_expanded(value))
        except (ValueError, TypeError, OverflowError, msgspec.ValidationError) as error:
            raise RunError(f"{path}: {key}: {error}") from None
    return values


def gather(flags: Mapping[str, Any]) -> Options:
    logs.configure(flags.get("log_format") or "text")
    values = _read(flags["config"]) if flags.get("config") else {}
    for key, value in flags.items():
        if value is None or value in ((), []) or key in ("config", "snapshots"):
            continue
        try:
            if key == "properties":
                given = _expanded(_pairs(value, "PROPERTY=VALUE", last=False))
                for table in values.setdefault("kafka", {"": {}}).values():
                    table |= given
            elif key == "feature":
                values["features"] = values.get("features", {}) | _features(value)
            else:
                values[key] = _CONVERTERS[key](value)
        except (ValueError, OverflowError) as error:
            flag = "-X" if key == "properties" else "--" + key.replace("_", "-")
            raise RunError(f"{flag}: {error}") from None
    logs.configure(values.pop("log_format", "text"))
    settings = {f.name: values.pop(f.name) for f in fields(Settings) if f.name in values}
    parameters = {name: values.pop(name) for name in _PARAMETERS if name in values}
    return Options(settings, parameters, **values)

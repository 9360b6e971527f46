"""From a setting's value, as a flag, a TOML file or Python gives it, to the value in use.

Each function raises ValueError, with what it expected.
"""

import codecs
import importlib
import os
import re
import sys
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[smhdw])")


def typed(kind: Any) -> Callable[[Any], Any]:
    return lambda value: msgspec.convert(value, kind, strict=False)


def one_text(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        raise ValueError("expected one value")
    return str(value).lower() if isinstance(value, bool) else str(value)


def texts(value: Any) -> tuple[str, ...]:
    return tuple(filter(None, map(one_text, value if isinstance(value, list | tuple) else [value])))


def within(kind: type, low: float, high: float = float("inf")) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        number: float = msgspec.convert(value, kind, strict=False)
        if not low <= number <= high:
            raise ValueError(f"expected {low} or more" if high > 1 else f"expected {low} to {high}")
        return number

    return convert


def duration(value: Any) -> float:
    if isinstance(value, timedelta) and value >= timedelta(0):
        return value.total_seconds()
    text = one_text(value)
    if not text or _SPAN.sub("", text).strip():
        raise ValueError(f"expected a duration such as 90s, 15m, 1h30m or 7d, not {text!r}")
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _SPAN.findall(text))


def half_life(value: Any) -> float | timedelta:
    if isinstance(value, timedelta):
        return value
    try:
        return float(one_text(value))
    except ValueError:
        return timedelta(seconds=duration(value))


def named_values(value: Any, shape: str, last: bool = True) -> dict[str, Any]:
    """From a table, or from a list of NAME=VALUE."""
    if isinstance(value, dict):
        return dict(_flattened({str(key): item for key, item in value.items()}))
    split = [text.rpartition("=") if last else text.partition("=") for text in texts(value)]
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


def named_sources(value: Any) -> tuple[tuple[str, str], ...]:
    """From a table, or from a list of NAME=SOURCE. A bare NAME is fed from Python."""
    if isinstance(value, dict):
        return tuple((name, one_text(source)) for name, source in _flattened(value))
    return tuple(
        (name.strip(), source) for name, _, source in (t.partition("=") for t in texts(value))
    )


def features(value: Any) -> dict[str, Any]:
    def kind(text: Any) -> Any:
        if isinstance(text, str) and re.fullmatch(r"\[?[-+.\d][-+.\deE, ]*\]?", text):
            return [float(cut) for cut in text.strip("[]").split(",")]
        return text

    return {name: kind(text) for name, text in named_values(value, "NAME=KIND").items()}


def priors(value: Any) -> Any:
    if value in ("learned", "uniform"):
        return None if value == "learned" else value
    listed = value if isinstance(value, dict) else one_text(value).split(",")
    pairs = named_values(listed, "learned, uniform, or LABEL=P,LABEL=P")
    return {label: float(p) for label, p in pairs.items()}


def dependence(value: Any) -> Any:
    if isinstance(value, str) and "=" not in value:
        return value
    return named_values(value.split(",") if isinstance(value, str) else value, "CHILD=PARENT,...")


def encoding(value: Any) -> str:
    try:
        "".encode(one_text(value)) or codecs.lookup(one_text(value))
    except LookupError:
        raise ValueError("expected a name such as cp1252 or utf-16") from None
    return one_text(value)


def kafka(value: Any) -> dict[str, dict[str, Any]]:
    """Tables named host:port are for one cluster, and everything else is for all."""
    if not isinstance(value, dict):
        raise ValueError("expected a table")
    own = {key: table for key, table in value.items() if ":" in key and isinstance(table, dict)}
    shared = {key: item for key, item in value.items() if key not in own}
    return {name: dict(_flattened(table)) for name, table in ({"": shared} | own).items()}


def spelled(seconds: float) -> str:
    """A duration as a flag would give it."""
    unit = next((unit for unit in "dhms" if seconds and not seconds % _UNIT_SECONDS[unit]), "s")
    return f"{seconds / _UNIT_SECONDS[unit]:.12g}{unit}"


def listed(value: Any) -> tuple[str, ...]:
    """From a list, or from text with commas."""
    return tuple(part.strip() for text in texts(value) for part in text.split(","))


def memory(value: Any) -> tuple[float, ...]:
    given = value if isinstance(value, list | tuple) else [value]
    spans = {
        duration(span)
        for item in given
        for span in (listed(item) if isinstance(item, str) else [item])
    }
    if not 1 <= len(spans) <= 8 or min(spans) <= 0:
        raise ValueError("expected one to eight durations above zero, such as 1h,1d,30d")
    return tuple(sorted(spans))


def moment(value: Any) -> float:
    from ..records.times import Times

    try:
        return Times().seconds("", value.isoformat() if hasattr(value, "isoformat") else value)
    except ValueError:
        raise ValueError(f"expected a time such as 2024-03-31T14:05, not {value!r}") from None


def periods(value: Any) -> tuple[tuple[float, float], ...]:
    found = []
    for text in texts(value):
        start, dots, end = text.partition("..")
        if not dots or (span := (moment(start), moment(end)))[0] >= span[1]:
            raise ValueError("expected FROM..UNTIL, such as 2024-03-30..2024-03-31T14:05")
        found.append(span)
    return tuple(found)


def time_format(value: Any) -> str:
    from ..records.time_units import UNIT_NAMES

    form = one_text(value)
    if form and form not in UNIT_NAMES:
        try:
            datetime.strptime(datetime.now(UTC).strftime(form), form)
        except (ValueError, re.error):
            form = ""
        if "%" not in form:
            raise ValueError(
                "expected the codes of strptime, such as '%d/%m/%Y %H:%M', "
                f"or a unit: {', '.join(UNIT_NAMES)}"
            )
    return form


def share(value: Any) -> float | str:
    if value != "" and not 0 < (value := typed(float)(value)) < 1:
        raise ValueError("expected a share between 0 and 1, such as 0.005")
    return value  # type: ignore[no-any-return]


def levels(value: Any) -> tuple[tuple[str, float, bool], ...]:
    """(name, level, whether that is a share of the records)."""
    found = []
    for name, given in named_values(value, "NAME=LEVEL").items():
        text = one_text(given).strip()
        is_share = text.endswith("%")
        try:
            level = float(text.removesuffix("%")) / (100 if is_share else 1)
        except ValueError:
            level = -1
        if not (0 < level < 1 if is_share else 0 <= level < float("inf")):
            raise ValueError(
                f"{name}={text}: expected a level such as 0.9, or a share such as 0.5%"
            )
        found.append((name, level, is_share))
    if len(found) > 16 or (isinstance(value, list | tuple) and len(found) < len(texts(value))):
        raise ValueError("expected up to 16 decisions, each named once")
    return tuple(found)


def function(value: Any) -> Any:
    """A callable, or module:function. A module in the working folder is found too."""
    if callable(value) or value == "":
        return value
    if not callable(found := _imported(one_text(value))):
        raise ValueError(f"{value} is not a function")
    return found


def _imported(value: str) -> Any:
    module, _, name = value.partition(":")
    if not (module and name):
        raise ValueError("expected module:function")
    sys.path.insert(0, folder := os.getcwd())
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), name)
    except Exception as error:
        raise ValueError(f"cannot load {value}: {type(error).__name__}: {error}") from None
    finally:
        sys.path.remove(folder)


def choice(*options: str) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        if value not in options:
            raise ValueError(f"expected {', '.join(options[:-1])} or {options[-1]}")
        return value

    return convert


def model(value: Any) -> Any:
    """A kind, a model, or module:name of a model or of its class."""
    if isinstance(value, str) and ":" in value:
        value = _imported(value)
        return value() if callable(value) else value
    return value if hasattr(value, "learn_one") else choice("nb", "blend", "auto")(value)

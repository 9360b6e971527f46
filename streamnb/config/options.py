"""Gathers the settings that were given, as keywords, as flags or in a file."""

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from ..errors import SettingError
from . import parsing
from .settings import FLAGS, flag_of

_SPELLINGS = {"feature": "features", "source": "sources", "pass": "pass_"}
_FAULTS = (ValueError, TypeError, OverflowError, msgspec.ValidationError)


def _hint(name: str) -> str:
    close = difflib.get_close_matches(name.lower(), FLAGS, 1)
    return f"did you mean {close[0]}?" if close else "expected the name of a flag"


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


def read(path: str, also: Collection[str] = ()) -> dict[str, Any]:
    """A file of settings. `also` are more keys that it may have, whose values are text."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            table = tomllib.loads(file.read())
    except OSError as error:
        raise SettingError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingError(f"{path} is not UTF-8: save it as that") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingError(f"{path} is not valid TOML: {error}") from None
    values = {}
    for key, value in table.items():
        name = _SPELLINGS.get(key, key.replace("-", "_"))
        if name not in (*FLAGS, *also) or name in values or name in ("config", "properties"):
            raise SettingError(f"{path}: unknown or repeated setting {key!r}: {_hint(name)}")
        try:
            values[name] = (parsing.one_text if name in also else FLAGS[name].parse)(
                _expanded(value)
            )
        except _FAULTS as error:
            raise SettingError(f"{path}: {key}: {error}") from None
    return values


def gather(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The values of those that are not None or empty, over those of the file in `config`."""
    values = read(os.fspath(keywords["config"])) if keywords.get("config") else {}
    for key, value in sorted(keywords.items(), key=lambda item: item[0] == "properties"):
        name = _SPELLINGS.get(key, key)
        if name not in FLAGS:
            raise TypeError(f"unknown setting {key!r}: {_hint(key)}")
        if value is None or (isinstance(value, list | tuple) and not value):
            continue
        try:
            if name == "properties":
                given = _expanded(parsing.named_values(value, "PROPERTY=VALUE", last=False))
                for table in values.setdefault("kafka", {"": {}}).values():
                    table |= given
            elif name == "features":
                values[name] = values.get(name, {}) | FLAGS[name].parse(value)
            else:
                values[name] = FLAGS[name].parse(value)
        except _FAULTS as error:
            raise SettingError(f"{flag_of(name)}: {error}") from None
    return values

"""Checks --table, --activity, --distinct and --entity A,B, and joins them to a state's."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..errors import SettingError, shown
from .settings import Settings

_MOST = 16  # of each kind


def with_stored(settings: Settings, stored: Mapping[str, Any]) -> Settings:
    """A state only gains them, and their order names their stores."""
    _check_names(settings)
    settings = replace(
        settings,
        table=tuple(dict((*stored.get("table", ()), *settings.table)).items()),
        activity=tuple(dict((*stored.get("activity", ()), *settings.activity)).items()),
        distinct=tuple(dict.fromkeys((*stored.get("distinct", ()), *settings.distinct))),
    )
    _check_names(settings)
    _check(settings)
    return settings


def _check_names(settings: Settings) -> None:
    counts = Counter(name for _, name, _ in settings.side_inputs)
    for flag, name, _ in settings.side_inputs:
        if counts[name] > 1 or not name:
            raise SettingError(f"--{flag} {shown(name)}: expected NAME=SOURCE, each name once")


def _check(settings: Settings) -> None:
    if max(map(len, (settings.table, settings.activity, settings.distinct))) > _MOST:
        raise SettingError(f"expected up to {_MOST} each of --table, --activity and --distinct")
    if settings.activity and not settings.entity:
        raise SettingError("--activity needs --entity, the fields that its events are counted for")
    special = set(settings.special_fields) - {settings.id}
    for given, (entity, field) in zip(settings.distinct, settings.counted, strict=True):
        fields = entity.split("+")
        if not (all(fields) and field) or field in fields or special & {field, *fields}:
            raise SettingError(
                f"--distinct {shown(given)}: expected ENTITY:FIELD, such as device:card, with "
                "fields that have no other use"
            )
    keys = [key for key, _ in settings.table]
    for place, key in enumerate(keys):
        if key in special:
            raise SettingError(f"--table {shown(key)}: expected a field that has no other use")
        if later := [other for other in keys[place:] if key.startswith(f"{other}.")]:
            raise SettingError(
                f"--table {key}: give it after --table {later[0]}, which has its key"
            )
        if settings.per and settings.per.startswith(f"{key}."):
            raise SettingError(f"--per {settings.per}: expected a record's field, not a table's")
    for one, other in settings.roles:
        if one == other or one.count("+") != other.count("+"):
            raise SettingError(
                f"--entity {one},{other}: expected two fields that hold the same kind of thing"
            )

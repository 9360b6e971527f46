"""A run's settings, from those that are given and those that its state remembers."""

from dataclasses import replace
from typing import Any

from ..config import context
from ..config.parsing import spelled
from ..config.settings import Settings, flag_of
from ..engine.protocols import PREDICTION_FIELDS
from ..errors import SettingError, shown
from ..model.handle import Handle
from ..records.spelling import untyped
from . import per_key


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def settings_for(given: dict[str, Any], parts: dict[str, Any], place: str = "") -> Settings:
    """A setting that is left out keeps its stored value, and an empty one is cleared."""
    run = parts.get("run", {})
    stored = {name: _frozen(value) for name, value in run.get("settings", {}).items()}
    if stored.pop("transformed", False) and "transform" not in given:
        raise SettingError(
            f"{place} was learned with a transform, which is never stored: give it with --transform"
        )
    if "threshold" in given and given.get("flag_rate"):
        raise SettingError("--flag-rate sets the threshold: leave --threshold out")
    if {"threshold", "flag_rate"} & given.keys() or (
        "positive" in given and untyped(given["positive"]) != untyped(stored.get("positive") or "")
    ):
        stored |= {"threshold": None, "flag_rate": None}
    cleared: dict[str, Any] = {name: None if v == "" else v for name, v in given.items()}
    settings = Settings(**stored | cleared)
    skipped = {*stored.get("skip_labels", ()), *settings.skip_labels}
    settings = replace(settings, skip_labels=tuple(sorted(skipped)))
    settings = context.with_stored(settings, stored)
    _check(settings)
    per_key.check_settings(settings, stored, place)
    has_history = stored.get("entity") or stored.get("distinct")
    return _with_stored_history(settings, stored, place) if has_history else settings


def _check(settings: Settings) -> None:
    for name in ("threshold", "flag_rate"):
        if getattr(settings, name) is not None and not settings.positive:
            raise SettingError(f"{flag_of(name)} needs --positive, the class that it is for")
    _check_decisions(settings)
    names = settings.special_fields
    if not settings.label or len(set(names)) < len(names):
        raise SettingError(
            "--label, --id, --weight, --time, --label-time and --label-due must each name a "
            "different field"
        )
    for name in settings.entity_fields:
        if not name or (name in names and name != settings.id):
            raise SettingError(f"--entity {shown(name)}: expected a field that has no other use")
    if len(set(settings.entity)) < len(settings.entity) or len(settings.entity_names) > 32:
        raise SettingError("--entity: expected up to 32 entities, each named once")
    for name in set(settings.pass_) & {*PREDICTION_FIELDS} - {settings.id == "id" and "id"}:
        raise SettingError(f"--pass {name}: a prediction has a field of that name already")


def _check_decisions(settings: Settings) -> None:
    names = [name for name, _, _ in settings.decide]
    if names and not settings.positive:
        raise SettingError("--decide needs --positive, the class whose score it goes by")
    if settings.stake and not names:
        raise SettingError("--stake needs --decide, the decisions that it ranks for")
    for name, level, _ in settings.decide:
        if level > 1 and not settings.stake:
            raise SettingError(
                f"--decide {name}={level:g}: a score is at most 1. For a share, write {level:g}%"
            )
    if strays := [name for name in settings.no_outcome if name not in names]:
        raise SettingError(f"--no-outcome {shown(strays[0])}: expected the name of a --decide")
    if taken := {"decision" * bool(names), "challengers" * bool(settings.challenger)} & {
        *settings.pass_
    }:
        raise SettingError(f"--pass {min(taken)}: a prediction has a field of that name already")
    if settings.withdraw_label and settings.withdraw_label in (
        settings.positive,
        settings.default_label,
    ):
        raise SettingError(
            "--withdraw-label is no class, so it cannot be --positive or --default-label"
        )


def _with_stored_history(settings: Settings, stored: dict[str, Any], place: str) -> Settings:
    """Entities may be added. Their order is part of the stored keys."""
    if settings.memory != stored["memory"]:
        raise contradiction(place, f"has --memory {','.join(map(spelled, stored['memory']))}")
    for entity in {*Settings(entity=stored["entity"]).entity_names} - {*settings.entity_names}:
        raise contradiction(place, f"has --entity {entity} too")
    return replace(settings, entity=tuple(dict.fromkeys([*stored["entity"], *settings.entity])))


def with_known_labels(settings: Settings, model: Handle) -> Settings:
    """Spell the labels among the settings as those in records are."""
    if any(untyped(label) != label for label in model.classes):
        return settings
    positive, default = settings.positive, settings.default_label
    return replace(
        settings,
        positive=positive and untyped(positive),
        default_label=default and untyped(default),
        withdraw_label=settings.withdraw_label and untyped(settings.withdraw_label),
    )


def contradiction(place: str, what: str) -> SettingError:
    return SettingError(f"{place} {what}: leave that setting out, or start with a new --state")

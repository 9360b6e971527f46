"""`--per`: makes the models by key, and describes them."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial
from typing import Any

from ..config.settings import Settings
from ..errors import SettingError, StateError, shown
from ..model import keyed
from ..model.handle import Handle
from ..model.keyed._keys import IsolatedKeys as IsolatedKeys
from ..model.keyed._keys import Keys as Keys
from ..model.keyed._shrinkage import SharedKeys as SharedKeys
from ..monitor._key_metrics import KeyMetrics as KeyMetrics
from ..state import storage, stores
from ..state.stores import Stores

CACHE_BYTES = 256 << 20
LISTED = 10


def check_settings(settings: Settings, stored: Mapping[str, Any], place: str) -> None:
    if settings.isolate and not settings.per:
        raise SettingError("--isolate needs --per, the field whose values are kept apart")
    if settings.per in settings.special_fields:
        raise SettingError(f"--per {shown(settings.per)}: expected a field that has no other use")
    if stored.get("per") and (settings.per, settings.isolate) != (stored["per"], stored["isolate"]):
        flags = f"--per {stored['per']} and {'' if stored['isolate'] else 'no '}--isolate"
        raise SettingError(f"{place} has {flags}: leave those out, or start with a new --state")


def check_scoring(settings: Settings, parts: Mapping[str, Any], place: str) -> None:
    if settings.per and "keys" not in parts.get("run", {}):
        raise SettingError(f"{place} was learned without --per, so it has no keys: leave that out")


def check_model(model: Handle, settings: Settings) -> None:
    if settings.isolate and model.classes:
        raise SettingError(
            "--isolate needs a model that has learned nothing, or every key would see its labels "
            "and words: start with a new --state or a new model"
        )


def keys_for(
    model: Handle, settings: Settings, source: Stores, stored: Any, store: str = "keys"
) -> Keys:
    assert settings.per
    place = settings.key_fields.index(settings.per)
    rest = source.open((stored or {}).get("store", store)), settings.per, place, CACHE_BYTES, stored
    if settings.isolate:
        return IsolatedKeys(
            partial(keyed.IsolatedModel, model, model.export()), model.suggested, *rest
        )
    return SharedKeys(keyed.shared(model), *rest)


def listing(settings: Mapping[str, Any], rankings: Mapping[str, Any]) -> dict[str, Any]:
    """`rankings` is what the keys export."""
    return {
        "field": settings["per"],
        "isolated": settings["isolate"],
        "count": rankings["count"],
    } | {name: [report for _, report in rankings[name][:LISTED]] for name in ("largest", "worst")}


def listing_in(run: Mapping[str, Any]) -> dict[str, Any]:
    """The entry `keys`, if this part `run` has any."""
    return {"keys": listing(run["settings"], run["keys"])} if "keys" in run else {}


def describe(
    keys: Keys, model: Handle, name: str, most: int | None = None
) -> dict[str, Any] | None:
    """One key's own counts and its metrics, or None if it has learned nothing."""
    report = keys.report(name)
    if report is None:
        return None
    metrics = {k: v for k, v in report.items() if k not in ("key", "events_learned")}
    facts = {"key": name, "metrics": metrics}
    if isinstance(keys, IsolatedKeys):
        return facts | keys.model_of(name).handle.summary(most)
    assert isinstance(keys, SharedKeys)
    part = keys.part(name)
    return (
        facts | keyed.part_summary(model, part, most) | {k: part[k] for k in ("views", "strength")}
    )


def describe_stored(path: str, name: str) -> dict[str, Any]:
    """As `describe`, from a state file. A learner may be writing to it meanwhile."""
    with storage.explained(path), closing(storage.reader(path)) as database:
        parts = storage.parts_in(database, path, False)
        run = parts.get("run", {})
        if not (field := run.get("settings", {}).get("per")):
            raise StateError(f"{path} has no keys: it was learned without --per")
        model = Handle.revive(parts["model"])
        settings = Settings(per=field, isolate=run["settings"]["isolate"])
        keys = keys_for(model, settings, stores.Stores(database, run["stores"]), run["keys"])
        if facts := describe(keys, model, name):
            return facts
    raise StateError(f"{path} has learned nothing where {shown(field)} is {shown(name)}")

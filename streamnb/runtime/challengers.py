"""Adds, promotes and retires challengers. Each is one edit of the part `run`, and so atomic."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..config import options
from ..config.settings import Settings, flag_of, named
from ..errors import SettingError, StateError, shown
from ..model.blend import SHARED_PARAMETERS
from ..model.handle import Handle
from ..model.slots import comparison
from ..model.slots.river import RiverHandle
from ..state import storage
from . import resume
from .lineup import champion_in, keys_store
from .pipeline import Pipeline

logger = logging.getLogger("streamnb")

PREVIOUS = "previous"
MOST_CHALLENGERS = 16
_OWN = ("model", *named("model"), "select", "ignore")  # what a challenger may set


def _spelled(given: dict[str, Any]) -> str:
    return repr({name: given[name] for name in (*_OWN, "start") if name in given})


def without_superseded(given: dict[str, Any], parts: dict[str, Any]) -> dict[str, Any]:
    """A command that started a champion goes on working after another has been promoted."""
    if _spelled(given) not in parts.get("run", {}).get("models", {}).get("superseded", ()):
        return given
    return {name: value for name, value in given.items() if name not in _OWN}


def added(
    given: dict[str, Any], settings: Settings, champion: Handle, run: dict[str, Any]
) -> dict[str, Any]:
    """The part `run` with those of --challenger. One that it has, or has had, is left as it is."""
    models = {"challengers": [], "serials": 1, "files": {}, "asked": []} | run.get("models", {})
    if (asked := _spelled(given)) != "{}" and asked not in models["asked"]:
        models["asked"] = [*models["asked"], asked]
    for path in settings.challenger:
        name, own = Path(path).stem, options.read(path, also=("start",))
        spelled = _spelled(own)
        taken = [champion_in(run)["name"], *(entry["name"] for entry in models["challengers"])]
        if models["files"].get(name) == spelled:
            if name not in taken:
                logger.info("%s has been retired or replaced, so %s is left out", name, path)
            continue
        if name in (*taken, PREVIOUS):
            raise SettingError(
                f"{path}: the name {shown(name)} is taken: retire that model, or rename the file"
            )
        if len(taken) > MOST_CHALLENGERS:
            raise SettingError(f"{path}: the limit is {MOST_CHALLENGERS} challengers: retire one")
        try:
            entry = {
                "name": name,
                "serial": models["serials"],
                "model": _model(own, settings, champion).export(),
            }
        except (SettingError, StateError) as error:
            raise SettingError(f"{path}: {error}") from None
        entry |= {field: own.get(field, getattr(settings, field)) for field in ("select", "ignore")}
        models["challengers"] = [*models["challengers"], entry]
        models["serials"], models["files"] = (
            models["serials"] + 1,
            models["files"] | {name: spelled},
        )
    return run | {"models": models}


def _model(own: dict[str, Any], settings: Settings, champion: Handle) -> Handle:
    for name, value in own.items():
        if name not in (*_OWN, "start") and value != getattr(settings, name):
            raise SettingError(
                f"{flag_of(name)} is the same for all of a run's models: give it to the run. "
                "A challenger sets the model, its parameters, `select`, `ignore` and `start`"
            )
    if not isinstance(own.get("model", ""), str) or isinstance(champion, RiverHandle):
        raise SettingError(
            "a challenger is stored, so it and its champion must be streamnb's own models"
        )
    if start := own.get("start"):
        model = resume.model_for(own, settings, {"model": storage.read(start)["model"]}, start)
    else:
        inherited = _inherited(own, champion)
        given = inherited | own
        if "features" in own:
            given["features"] = inherited.get("features", {}) | own["features"]
        model = resume.model_for(given, settings, {}, "")
    resume.check_model(model, settings)
    return model


def _inherited(own: dict[str, Any], champion: Handle) -> dict[str, Any]:
    """All of the champion's settings, or for another kind of model those that every kind has."""
    state = champion.export()
    parameters = state.get("members", [state])[0]["parameters"]
    if state["type"] == "blend" or own.get("model") == "blend" or own.get("trees"):
        kept = set(SHARED_PARAMETERS)
    else:
        kept = {*SHARED_PARAMETERS, "priors", "half_life"} if "model" in own else set(parameters)
    if own.keys() & {"dependence", "calibrate"}:
        kept -= {"dependence", "calibrate", "head"}
    inherited = {name: parameters[name] for name in kept if parameters[name] is not None}
    if state["type"] == "blend" and "model" not in own:
        inherited |= {"model": "blend", "trees": champion.has_trees}
    return inherited


def _split(run: dict[str, Any], name: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The challenger of this name, and the others."""
    entries = {entry["name"]: entry for entry in run["models"]["challengers"]}
    if name not in entries:
        choice = (
            f"expected one of {shown(list(entries))}" if entries else "add one with --challenger"
        )
        raise SettingError(f"there is no challenger {shown(name)}: {choice}")
    return entries.pop(name), list(entries.values())


def _drop_keys(pipeline: Pipeline, entry: dict[str, Any]) -> None:
    if entry["keys"]:
        pipeline.stores.open(keys_store(entry["serial"])).clear()


def promote(pipeline: Pipeline, name: str) -> dict[str, Any]:
    """On the learner's thread. The champion goes on as `previous`, in place of any of that name."""
    with pipeline.lock:
        run, settings = pipeline.export(), pipeline.settings
        chosen, others = _split(run, name)
        former = champion_in(run) | {
            "name": PREVIOUS,
            "model": pipeline.model.export(),
            "keys": run.get("keys"),
        }
        former |= {"select": settings.select, "ignore": settings.ignore}
        for entry in others:
            if entry["name"] == PREVIOUS:
                _drop_keys(pipeline, entry)
        others = [entry | {"comparison": None} for entry in others if entry["name"] != PREVIOUS]
        models = run["models"]
        run["models"] = models | {
            "champion": {"name": name if name != PREVIOUS else "", "serial": chosen["serial"]},
            "challengers": [*others, former],
            "superseded": list(
                dict.fromkeys([*models.get("superseded", ()), *models.get("asked", ())])
            ),
        }
        run |= {"keys": chosen["keys"]} if chosen["keys"] else {}
        settings = replace(settings, select=tuple(chosen["select"]), ignore=tuple(chosen["ignore"]))
        pipeline.reassemble(run, Handle.revive(chosen["model"]), settings)
    return {"champion": name, "challengers": [entry["name"] for entry in (*others, former)]}


def retire(pipeline: Pipeline, name: str) -> dict[str, Any]:
    """On the learner's thread."""
    with pipeline.lock:
        run = pipeline.export()
        chosen, others = _split(run, name)
        _drop_keys(pipeline, chosen)
        pipeline.reassemble(run | {"models": run["models"] | {"challengers": others}})
    return {"retired": name, "challengers": [entry["name"] for entry in others]}


def report(pipeline: Pipeline) -> dict[str, Any]:
    """Each challenger beside the champion, on the records that both scored."""
    with pipeline.lock:
        slots = pipeline.lineup.stage.slots[1:]
        blocks = {slot.name: slot.comparison() for slot in slots}
    return {name: comparison.report(each) for name, each in blocks.items()}

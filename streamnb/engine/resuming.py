"""Reconciles what the user asks for with what a state already holds."""

from dataclasses import replace
from typing import Any

from ..errors import shown
from ..model import parameters
from ..model.classifier import Classifier
from ..model.loading import create, revive
from ..records.spelling import as_text
from .errors import RunError
from .settings import Settings


def settings_for(given: dict[str, Any], parts: dict[str, Any]) -> Settings:
    """A setting that is left out keeps its stored value, and an empty one is cleared."""
    stored = parts.get("run", {}).get("settings", {})
    settings = Settings(**stored | {name: None if v == "" else v for name, v in given.items()})
    if (
        "positive" in given
        and "threshold" not in given
        and settings.positive != stored.get("positive")
    ):
        settings = replace(settings, threshold=None)
    if settings.threshold is not None and not settings.positive:
        raise RunError("--threshold needs --positive, the class that it is for")
    names = settings.special_fields
    if not settings.label or len(set(names)) < len(names):
        raise RunError("--label, --id, --weight and --time must each name a different field")
    return settings


def _contradiction(place: str, what: str) -> RunError:
    return RunError(f"{place} {what}: leave that setting out, or start with a new --state")


def model_for(
    kind: str | None, given: dict[str, Any], settings: Settings, parts: dict[str, Any], place: str
) -> Classifier:
    """A new model with the given parameters, or the stored one if they allow it."""
    try:
        if not parts:
            return create(kind or "nb", given)
        state = parts["model"]
        if kind not in (None, state["type"]):
            raise _contradiction(place, f"holds the model {state['type']}, not {kind}")
        label = parts.get("run", {}).get("settings", {}).get("label", settings.label)
        if label != settings.label:
            raise _contradiction(place, f"was learned with --label {label}, not {settings.label}")
        create(state["type"], given)  # refuses parameters that this type lacks
        return revive(_adjusted(state, parameters.checked(**given), place))
    except ValueError as error:
        raise RunError(str(error)) from None


def _adjusted(state: dict[str, Any], given: dict[str, Any], place: str) -> dict[str, Any]:
    if "members" in state:
        members = [_adjusted(member, given, place) for member in state["members"]]
        return state | {"members": members, "labels": _texts(state["labels"], place)}
    stored, statistics = dict(state["parameters"]), state["statistics"]
    # A model saved from Python may have labels and names of any type. Records have text.
    for name in ("features", "priors"):
        if isinstance(stored[name], dict):
            stored[name] = dict(
                zip(_texts(stored[name], place), stored[name].values(), strict=True)
            )
    features = [
        feature if feature["name"] is None else feature | {"name": as_text(feature["name"])}
        for feature in statistics["features"]
    ]
    statistics = statistics | {"labels": _texts(statistics["labels"], place), "features": features}
    if isinstance(stored["dependence"], dict):
        stored["dependence"] = {as_text(k): as_text(v) for k, v in stored["dependence"].items()}
    if dependence := statistics.get("dependence"):
        statistics["dependence"] = dependence | {"members": _texts(dependence["members"], place)}
    declared = stored["features"] or {}
    learned = {f["name"]: declared.get(f["name"], f["kind"]) for f in features}
    for name, kind in (given.get("features") or {}).items():
        if learned.get(name, kind) != kind:
            hint = " (--ignore drops a field from now on)" if kind == "ignore" else ""
            raise _contradiction(place, f"has {shown(name)} as {learned[name]}, not {kind}{hint}")
    if "alpha" in given and "m" not in given:
        stored["m"] = None
    for name, value in given.items():
        if name == "features":
            value = declared | value
        elif name not in parameters.SCORING and value != stored.get(name):
            flag = "--" + name.replace("_", "-")
            raise _contradiction(place, f"was learned with {flag} {stored.get(name)}, not {value}")
        stored[name] = value
    return state | {"parameters": stored, "statistics": statistics}


def _texts(names: Any, place: str) -> list[str]:
    texts = list(map(as_text, names))
    if len(set(texts)) < len(texts):
        raise RunError(f"{place} has labels or names that are the same as text: {shown(names)}")
    return texts


def check_learning(model: Classifier, settings: Settings, has_labels: bool) -> None:
    if not settings.id:
        needs_id = {
            "--labels": has_labels,
            "--default-label": settings.default_label,
            "--relabel": settings.relabel,
        }
        for flag in (flag for flag, used in needs_id.items() if used):
            raise RunError(f"{flag} needs --id, the field that joins a label to its features")
    if settings.relabel and not model._can_relabel:
        raise RunError(
            "--relabel needs a model that can take an old event back: "
            "not a blend, --dependence, --calibrate or a --half-life in events"
        )
    if settings.keep and not settings.state:
        raise RunError("--keep needs --state, the file to keep copies of")
    if settings.default_label and (fault := model._check([({}, settings.default_label, 1.0, 0.0)])):
        raise RunError(f"--default-label: {fault[1]}")

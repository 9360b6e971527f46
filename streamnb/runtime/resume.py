"""Reconciles the model that the user asks for with the one that a state holds."""

from typing import Any

from river import base

from ..config.settings import Settings, flag_of, named
from ..errors import SettingError, shown
from ..model import auto
from ..model.classifier import Classifier
from ..model.handle import SCORING, Handle, checked
from ..model.slots.river import RiverHandle
from ..records.spelling import as_text, untyped
from . import per_key
from .registry import scheme
from .run_settings import contradiction


def _other_model(place: str, what: str) -> SettingError:
    return SettingError(
        f"{place} {what}: leave that setting out. To change the model and keep the history, put "
        "the new settings in a file, add it with --challenger NAME.toml, and `streamnb promote` it"
    )


def model_for(
    given: dict[str, Any], settings: Settings, parts: dict[str, Any], place: str
) -> Handle:
    """A new model with the given parameters, or the stored one if they allow it."""
    kind = given.get("model")
    parameters = {name: given[name] for name in (*named("model"), "head") if name in given}
    try:
        if not isinstance(kind, str | None):
            for name in parameters:
                raise SettingError(
                    f"{name} is a parameter of the model that is given: set it there"
                )
            if isinstance(kind, Classifier):
                return _given_model(Handle(kind), settings, parts, place)
            return _foreign_model(kind, settings)
        if not parts:
            return _new_model(
                kind or ("blend" if given.get("trees") else "nb"), parameters, settings
            )
        state = parts["model"]
        if not auto.stands_for(kind, state):
            raise _other_model(place, f"holds the model {state['type']}, not {kind}")
        if kind == "auto" and _is_not_auto(state, parameters, settings):
            raise _other_model(place, "holds plain counts, not the model that auto gives")
        label = parts.get("run", {}).get("settings", {}).get("label", settings.label)
        if label != settings.label:
            raise contradiction(place, f"was learned with --label {label}, not {settings.label}")
        trees = parameters.pop("trees", None)
        Handle.create(state["type"], parameters)  # refuses parameters that this type lacks
        stored = Handle.revive(_adjusted(state, parameters, place))
        if trees not in (None, stored.has_trees):
            raise _other_model(place, f"was learned {'without' if trees else 'with'} --trees")
        return stored
    except ValueError as error:
        raise SettingError(str(error)) from None


def _is_not_auto(state: dict[str, Any], given: dict[str, Any], settings: Settings) -> bool:
    """Formats 1 and 2 had plain histograms for auto where counts had to be taken back."""
    stored = state.get("parameters", {})
    if (
        not stored
        or stored.get("dependence")
        or stored.get("head")
        or given.keys() & {"dependence", "head"}
    ):
        return False
    return not (
        stored["numeric"] == "histogram"
        and not stored["calibrate"]
        and (settings.relabel or settings.per)
    )


def _new_model(kind: str, parameters: dict[str, Any], settings: Settings) -> Handle:
    if isinstance(priors := parameters.get("priors"), dict):
        parameters["priors"] = {untyped(label): p for label, p in priors.items()}
    return Handle.create(*auto.chosen(kind, parameters, history=bool(settings.entity)))


def _foreign_model(model: Any, settings: Settings) -> Handle:
    if not isinstance(model, base.Classifier):
        raise SettingError(f"model is a {type(model).__name__}: expected a River classifier")
    for name in ("state", "publish", "per"):
        if getattr(settings, name):
            raise SettingError(
                f"{flag_of(name)} stores the model, and only streamnb's own can be stored: "
                f"leave it out to use {model}"
            )
    return RiverHandle(model)


def _given_model(model: Handle, settings: Settings, parts: dict[str, Any], place: str) -> Handle:
    """It is trained in place. Where there is a state, only its parameters count."""
    state = _adjusted(model.export(), {}, "the model")
    if parts:
        wanted = {"model": state["type"]} | ({"trees": True} if model.has_trees else {})
        stored = model_for(wanted, settings, parts, place).export()
        pairs = zip(stored.get("members", [stored]), state.get("members", [state]), strict=False)
        adjusted = [
            _adjusted(theirs, ours["parameters"], place) if "parameters" in theirs else theirs
            for theirs, ours in pairs
        ]
        state = (
            stored | {"members": adjusted + stored["members"][len(adjusted) :]}
            if "members" in stored
            else adjusted[0]
        )
    model.become(state)
    return model


def _adjusted(state: dict[str, Any], given: dict[str, Any], place: str) -> dict[str, Any]:
    if "members" in state:
        members = [_adjusted(member, given, place) for member in state["members"]]
        return state | {"members": members, "labels": _texts(state["labels"], place)}
    given = checked(**given)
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
            raise _other_model(place, f"has {shown(name)} as {learned[name]}, not {kind}{hint}")
    if "alpha" in given and "m" not in given:
        stored["m"] = None
    for name, value in given.items():
        if name == "features":
            value = declared | (value or {}) or None
        elif name not in SCORING and value != stored.get(name):
            flag = flag_of(name)
            raise _other_model(place, f"was learned with {flag} {stored.get(name)}, not {value}")
        stored[name] = value
    return state | {"parameters": stored, "statistics": statistics}


def _texts(names: Any, place: str) -> list[str]:
    texts = list(map(as_text, names))
    if len(set(texts)) < len(texts):
        raise SettingError(f"{place} has labels or names that are the same as text: {shown(names)}")
    return texts


def check_model(model: Handle, settings: Settings) -> None:
    per_key.check_model(model, settings)
    if settings.relabel and not model.can_unlearn:
        raise SettingError(
            "--relabel takes no --half-life in events, as a past event's weight then depends on "
            "its place in the stream, which is not stored: give the half-life as a time"
            if not isinstance(model, RiverHandle)
            else "--relabel needs a model that can take an event back: use one of streamnb's own"
        )
    if settings.default_label and (fault := model.refusal(settings.default_label)):
        raise SettingError(f"--default-label: {fault}")


def check_learning(model: Handle, settings: Settings) -> None:
    check_model(model, settings)
    for name in () if settings.id else ("labels", "default_label", "relabel"):
        if getattr(settings, name):
            raise SettingError(
                f"{flag_of(name)} needs --id, the field that joins a label to its features"
            )
    if settings.keep and not settings.state:
        raise SettingError("--keep needs --state, the file to keep copies of")
    timed = [
        name
        for name in ("label_delay", "label_time", "label_due", "entity", "distinct")
        if getattr(settings, name)
    ]
    timed += ["half_life"] * model.needs_time
    if settings.labels and "label_time" in timed:
        timed.remove("label_time")
    for path in settings.sources if timed and not settings.time else ():
        if scheme(path) == "file" and path != "-":
            raise SettingError(
                f"{path} has no timestamps for {flag_of(timed[0])}: name a field with --time"
            )

"""What a cluster cannot honour."""

from collections.abc import Mapping
from typing import Any

from ...config.settings import FLAGS, KEY, Settings
from ...errors import SettingError, shown
from ...model.classifier import Classifier

_LATER = "leave it out here, and give it to the `streamnb run` that goes on from the state"
_RECENT = "as it follows the scores of all recent records, one by one"
_REFUSED = {
    "per": "as the keys' models would all have to be on the driver: use `learn_per_key`",
    "relabel": f"as only a sample of the records is learned: {_LATER}",
    "challenger": f"as it scores with one model: {_LATER}",
    "flag_rate": f"{_RECENT}: {_LATER}",
    "no_outcome": f"as history would have to wait for each record's decision: {_LATER}",
    "standby": f"as Spark replaces a lost machine: {_LATER}",
    "exactly_once": f"as Spark writes the output: {_LATER}",
    "output": "as it gives a DataFrame: write that",
    "examples": "as `features` gives them: call that",
}
_WIRING = ("labels", "dead_letter", "kafka", "kafka_client")


def check_given(given: Mapping[str, Any], learning: bool) -> None:
    for name, value in given.items():
        why = _REFUSED.get(name)
        if not why and FLAGS[name].scope == "wiring" and name not in _WIRING:
            why = "as Spark reads the input and serves nothing: leave it out"
        if name in ("state", "publish") and not learning:
            why = "as `features` learns nothing: call `run`"
        if why and value:
            raise SettingError(f"Spark takes no {name}, {why}")
    if any(is_share for _, _, is_share in given.get("decide", ())):
        raise SettingError(f"Spark takes no share in decide, {_RECENT}: give a score")
    if not isinstance(given.get("model", ""), str | Classifier):
        raise SettingError(
            "Spark takes no River model, as it cannot be stored: use nb, blend or auto"
        )
    if "error" in given.get("pass_", ()):
        raise SettingError("pass_: the predictions have a column 'error' already: rename yours")
    if not given.get("time"):
        raise SettingError("a DataFrame's rows have no order: name their column of times as time")
    if given.get("id") == KEY:
        raise SettingError(f"a DataFrame has no {KEY}: select the key as a column, and name that")
    if given.get("labels") and not given.get("id"):
        raise SettingError("labels needs id, the column that joins a label to its record")


def check_stream(given: Mapping[str, Any]) -> None:
    if given.get("transform"):
        raise SettingError(
            "a stream takes no transform, as its columns must be known before it starts: "
            "transform the DataFrame"
        )
    if given.get("keep"):
        raise SettingError(f"a stream takes no keep, as Spark's checkpoint is its past: {_LATER}")


def check_input(settings: Settings, lane: str, columns: list[str]) -> None:
    """Each entry of `needs` is the columns of which it must have one."""
    flag, _, name = lane.partition(":")
    needs: list[list[str | None]] = [[name]]
    if flag == "activity":
        needs = [[settings.time], [*settings.entity_fields]]
    elif flag == "labels":
        needs = [[settings.id], [settings.label]]
    elif flag == "records":
        joined = tuple(f"{key}." for key, _ in settings.table)
        names = [settings.time, settings.id, settings.weight, settings.label_due, settings.stake]
        needs = [[n] for n in (*names, *settings.spelled_fields) if n and not n.startswith(joined)]
    if settings.transform and not name:
        return
    for choices in needs:
        if not {*choices} & {*columns}:
            raise SettingError(
                f"the {flag} {shown(name) + ' has' if name else 'have'} no column "
                f"{shown(choices[0])} among {shown(columns)}: check the settings, or rename one"
            )

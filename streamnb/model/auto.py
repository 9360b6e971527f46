"""`--model auto`: the best model that takes a run's other flags, at about 10 µs a record."""

from typing import Any

from .blend import SHARED_PARAMETERS


def resolved(
    parameters: dict[str, Any], *, history: bool, late: bool, must_unlearn: bool
) -> tuple[str, dict[str, Any]]:
    """The kind and the parameters for `loading.create`. Those that were given are all kept."""
    if parameters.get("trees"):
        return "blend", dict(parameters)
    given = {name: value for name, value in parameters.items() if name != "trees"}
    if must_unlearn:  # only plain counts can be taken back
        return "nb", {"numeric": "histogram"} | given
    if not history and given.keys() <= set(SHARED_PARAMETERS):
        return "blend", given
    bins = {} if given.get("dependence") == "covariance" else {"numeric": "histogram"}
    return "nb", {"calibrate": True} | bins | given

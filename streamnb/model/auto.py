"""`--model auto`: the best model that takes a run's other flags, short of the cost of trees."""

from typing import Any

from .blend import SHARED_PARAMETERS
from .parameters import RESIDUAL


def resolved(
    parameters: dict[str, Any], *, history: bool, must_unlearn: bool
) -> tuple[str, dict[str, Any]]:
    """The kind and the parameters for `loading.create`. Those that were given are all kept."""
    if parameters.get("trees"):
        return "blend", dict(parameters)
    given = {name: value for name, value in parameters.items() if name != "trees"}
    if must_unlearn:  # only plain counts can be taken back
        return "nb", {"numeric": "histogram"} | given
    # History gives too many features for a blend, whose cost is quadratic in them.
    if not history and given.keys() <= set(SHARED_PARAMETERS):
        return "blend", given
    dependence = given.get("dependence", RESIDUAL)
    if dependence == RESIDUAL:
        return "nb", {"dependence": dependence} | given
    bins = {} if dependence in ("covariance", "mixture") else {"numeric": "histogram"}
    return "nb", {"calibrate": True} | bins | given

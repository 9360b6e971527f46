"""Which model `--model`, `--trees` and `--entity` stand for."""

import logging
from typing import Any

from .blend import SHARED_PARAMETERS

logger = logging.getLogger("streamnb")


def chosen(kind: str, parameters: dict[str, Any], *, history: bool) -> tuple[str, dict[str, Any]]:
    """The type and the parameters for `loading.create`. Those that were given are all kept."""
    given = {name: value for name, value in parameters.items() if name != "trees"}
    trees, dependence = parameters.get("trees"), given.get("dependence")
    if kind == "nb" and trees:
        return kind, given | {"head": "trees"}
    if kind == "nb" and history and dependence is None:
        # History's numbers are far from normal, and they repeat one another.
        return kind, {"numeric": "histogram", "calibrate": True} | given
    if kind == "nb":
        return kind, given
    if kind == "blend" and not (history and trees):
        return kind, parameters
    if dependence is not None and not trees:
        bins = {} if dependence in ("covariance", "mixture") else {"numeric": "histogram"}
        return "nb", {"calibrate": True} | bins | given
    # History gives too many features for a blend, whose cost is quadratic in them.
    if not history:
        own = sorted(given.keys() - set(SHARED_PARAMETERS))
        if not own:
            return "blend", parameters
        logger.warning(
            "--model auto is the corrected model here, as a blend sets its own --%s",
            own[0].replace("_", "-"),
        )
    return "nb", given | {"head": "trees" if trees else "corrections"}


def stands_for(kind: str | None, state: dict[str, Any]) -> bool:
    """Whether `--model` may have this value for a stored model."""
    boosted = state.get("parameters", {}).get("head") == "trees"
    return kind in (None, "auto", state["type"]) or (kind == "blend" and boosted)

"""Checks on a model's parameters. Each gives the value to keep, or raises ValueError."""

import math
from collections.abc import Callable, Hashable, Mapping
from datetime import timedelta
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

from ..errors import shown
from ..records.limits import LARGEST_WEIGHT
from ..records.spelling import is_collection, is_number
from .likelihoods._schema import KINDS, TEXT_KINDS

# These affect only how statistics are scored, so they may change on a trained model.
SCORING = ("alpha", "m", "var_prior", "priors")
_DEPENDENCES = ("tan", "aode", "covariance", "mixture")
_HEADS = ("corrections", "trees")
RESIDUAL, TREES = "_residual", "_trees"  # in stored models, and in a blend with trees


def _amount(name: str, value: Any) -> Any:
    if not is_number(value) or not 0 <= value <= LARGEST_WEIGHT:
        raise ValueError(f"{name} is {shown(value)}: expected a finite number, 0 or more")
    return value if type(value) is int else float(value)


def _kind(name: Hashable, kind: Any) -> str | list[float]:
    if isinstance(kind, str) and kind in (*KINDS, "ignore"):
        return kind
    if not isinstance(kind, tuple) and not is_collection(kind):
        raise ValueError(
            f"feature {shown(name)} has the kind {shown(kind)}: expected "
            f"{', '.join(KINDS)}, ignore, or a list of cut points"
        )
    cuts = list(kind)
    finite = cuts and all(is_number(cut) and math.isfinite(cut) for cut in cuts)
    if not finite or any(low >= high for low, high in pairwise(cuts)):
        raise ValueError(
            f"feature {shown(name)} has the cut points {shown(kind)}: "
            "expected finite numbers in rising order"
        )
    return [float(cut) for cut in cuts]


def _features(name: str, value: Any) -> dict[Hashable, str | list[float]] | None:
    if value is None:
        return None
    if not isinstance(value, Mapping):
        raise ValueError(f"{name} is {shown(value)}: expected a dict of names and kinds")
    return {feature: _kind(feature, kind) for feature, kind in value.items()}


def _numeric(name: str, value: Any) -> Any:
    kinds = ("gaussian", "histogram", "categorical", *TEXT_KINDS)
    if value not in kinds:
        raise ValueError(f"{name} is {shown(value)}: expected one of {', '.join(kinds)}")
    return value


def _priors(name: str, value: Any) -> Any:
    if value is None or (isinstance(value, str) and value == "uniform"):
        return value
    if not isinstance(value, Mapping):
        raise ValueError(
            f"{name} is {shown(value)}: expected 'uniform', or a probability for each label"
        )
    priors = {label: _amount(f"the prior of {shown(label)}", p) for label, p in value.items()}
    total = sum(priors.values())
    if not math.isclose(total, 1, abs_tol=1e-6):
        raise ValueError(f"{name} add up to {total:g}: expected 1")
    return priors


def _half_life(name: str, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, timedelta) and value >= timedelta(milliseconds=1):
        return timedelta(seconds=value.total_seconds())
    if is_number(value) and 1e-3 <= value < math.inf:
        return _amount(name, value)
    raise ValueError(
        f"{name} is {shown(value)}: expected a positive number of events, "
        "or a timedelta of a millisecond or more"
    )


def _dependence(name: str, value: Any) -> Any:
    if value is None or (isinstance(value, str) and value in (*_DEPENDENCES, RESIDUAL, TREES)):
        return value
    if not isinstance(value, Mapping) or not all(isinstance(p, Hashable) for p in value.values()):
        raise ValueError(
            f"{name} is {shown(value)}: expected {', '.join(_DEPENDENCES)}, "
            "or a parent for each child"
        )
    try:
        TopologicalSorter({child: [parent] for child, parent in value.items()}).prepare()
    except CycleError as error:
        raise ValueError(f"{name} has the cycle {shown(error.args[1])}: expected a tree") from None
    return dict(value) or None


def _head(name: str, value: Any) -> Any:
    if value is not None and not (isinstance(value, str) and value in _HEADS):
        raise ValueError(f"{name} is {shown(value)}: expected {' or '.join(_HEADS)}")
    return value


def check_arcs(dependence: Any, features: Mapping[Hashable, Any]) -> None:
    if not isinstance(dependence, dict):
        return
    for name in (*dependence, *dependence.values()):
        if features.get(name) in ("gaussian", "ignore", *TEXT_KINDS):
            raise ValueError(
                f"feature {shown(name)} is {features[name]}, but has an arc: "
                "expected categorical, histogram or cut points"
            )


def switch(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise ValueError(f"{name} is {shown(value)}: expected True or False")
    return bool(value)


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "features": _features,
    "numeric": _numeric,
    "alpha": _amount,
    "m": lambda name, value: None if value is None else _amount(name, value),
    "var_prior": _amount,
    "priors": _priors,
    "half_life": _half_life,
    "dependence": _dependence,
    "calibrate": switch,
    "head": _head,
}
NAMES = tuple(_CHECKS)


def checked(**parameters: Any) -> dict[str, Any]:
    return {name: _CHECKS[name](name, value) for name, value in parameters.items()}

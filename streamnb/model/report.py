"""An explanation as text."""

import math
from collections.abc import Mapping
from typing import Any

from ..errors import shown


def report(explanation: Mapping[str, Any], x: Mapping[Any, Any]) -> str:
    winner, rival = explanation["prediction"], explanation["versus"]
    if winner is None:
        return "Nothing has been learned yet."
    if rival is None:
        return f"Prediction: {shown(winner)}, the only class so far."
    lines = [(explanation["prior"], "(prior)")]
    for name, points in explanation["features"].items():
        text = name if isinstance(name, str) and name.isprintable() else shown(name)
        lines.append((points, f"{text} = {shown(x[name])}" if name in x else text))
    total = sum(points for points, _ in lines)
    odds = f"{math.exp(total):,.1f} to 1" if total < 20 else "overwhelming"
    return "\n".join(
        [
            f"Prediction: {shown(winner)}, versus {shown(rival)}",
            "  points  reason",
            *(f"{points:+8.3f}  {reason}" for points, reason in lines),
            f"{total:+8.3f}  total: the odds are {odds}",
        ]
    )

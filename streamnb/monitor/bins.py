"""Chooses the bins in which a field's values are counted."""

import math
from collections import Counter
from collections.abc import Sequence

Value = float | bytes | None  # a number, the start of a text, or anything else

_COMMON_VALUE = 0.3  # a number with this share has a bin to itself
_FEW_NUMBERS = 50  # show too little of their tail
_OUTGROWN = 0.15


def numbers_in(values: Sequence[Value]) -> list[float]:
    return sorted(value for value in values if isinstance(value, float) and math.isfinite(value))


def quantile(ordered: Sequence[float], share: float) -> float:
    return ordered[int(share * len(ordered))]


def moments(values: Sequence[Value]) -> tuple[float, float]:
    """The mean and the standard deviation of the numbers among them."""
    numbers = numbers_in(values) or [0.0]
    mean = sum(number / len(numbers) for number in numbers)
    return mean, math.hypot(*(number - mean for number in numbers)) / math.sqrt(len(numbers))


def _edges(numbers: list[float], most: int) -> list[float]:
    """A bin ends with its edge. The outer edges lie where no ordinary day would reach."""
    if not numbers:
        return []
    ((mode, count),) = Counter(numbers).most_common(1)
    edges = set()
    if count > _COMMON_VALUE * len(numbers):
        edges = {math.nextafter(mode, -math.inf), mode}
        numbers = [number for number in numbers if number != mode] or numbers
    low, middle, high = (quantile(numbers, share) for share in (0.02, 0.5, 0.98))
    floor = max(low - 2 * (middle - low), low / 3 if low > 0 else -math.inf)
    ceiling = max(high + 2 * (high - middle), 3 * high if len(numbers) < _FEW_NUMBERS else high)
    edges |= {math.nextafter(floor, -math.inf), ceiling}
    parts = most - 3
    edges |= {quantile(numbers, step / parts) for step in range(1, parts)}
    return sorted(filter(math.isfinite, edges))


def chosen(
    sample: Sequence[Value], most_edges: int, most_texts: int
) -> tuple[list[float], list[bytes]]:
    """The edges between numbers, and the texts that have a bin each."""
    texts = Counter(value for value in sample if isinstance(value, bytes))
    common = [text for text, n in texts.most_common(most_texts) if n > 1 or len(texts) < most_texts]
    return _edges(numbers_in(sample), most_edges), common


def are_outgrown(sample: Sequence[Value], edges: list[float], texts: list[bytes]) -> bool:
    """Whether the values have drifted to where these bins no longer tell them apart."""
    strays = 0
    for value, count in Counter(sample).items():
        if isinstance(value, float):
            strays += count * (not edges or not edges[0] < value <= edges[-1])
        elif value is not None:
            strays += count * (value not in texts and count > len(sample) / 16)
    return strays > _OUTGROWN * len(sample)

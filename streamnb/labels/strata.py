"""Sorts records into strata whose labels are about equally late: a small regression tree."""

import heapq
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

_CODES = 32
_MOST_STRATA = 24
_LEAST_ROWS = 30  # on each side of a split
_LEAST_GAIN = 30  # a chi-square that chance does not reach, over all the splits that are tried


@dataclass
class Stratum:
    rows: Rows
    parent: int = -1
    field: int = -1  # by which it is split, or -1
    value: float = 0  # a number up to this goes left, and so does this very category
    left: int = 0  # its children are this stratum and the next


def _coded(column: Floats, is_category: bool) -> tuple[Floats, Rows]:
    """The values that a split may have, and each row's place among them or after them."""
    present = column[~np.isnan(column)]
    if is_category:
        values, counts = np.unique(present, return_counts=True)
        values = np.sort(values[np.argsort(-counts, kind="stable")[: _CODES - 1]])
        return values, np.where(np.isin(column, values), values.searchsorted(column), _CODES - 1)
    values = (
        np.unique(np.sort(present)[len(present) * np.arange(1, _CODES) // _CODES])
        if len(present)
        else present
    )
    return values, values.searchsorted(column)


def grow(
    fields: Floats, categories: NDArray[np.bool_], groups: Rows, target: Floats
) -> list[Stratum]:
    """Each group has means of its own, so a split gains only by what it says within the groups.

    A parent comes before its children.
    """
    strata = [Stratum(np.arange(len(target)))]
    if not fields.shape[1]:
        return strata
    values, columns = zip(*map(_coded, fields.T, categories), strict=True)
    codes, shape = np.column_stack(columns), (len(values), groups.max() + 1, _CODES)
    cells = (np.arange(shape[0]) * shape[1] + groups[:, None]) * _CODES + codes
    usable = np.arange(_CODES) < np.array(list(map(len, values)))[:, None]
    splits: list[tuple[float, int, int, int]] = []

    def consider(number: int) -> None:
        rows = strata[number].rows
        group, sizes = groups[rows], np.bincount(groups[rows], minlength=shape[1])
        gaps = target[rows] - (np.bincount(group, target[rows], shape[1]) / sizes.clip(1))[group]
        variances = np.bincount(group, gaps**2, shape[1]) / sizes.clip(1) + 1e-4
        flat = cells[rows].ravel()
        counts = np.bincount(flat, minlength=np.prod(shape)).reshape(shape)
        sums = np.bincount(flat, gaps.repeat(shape[0]), np.prod(shape)).reshape(shape)
        left, sums = (np.where(categories[:, None, None], a, a.cumsum(2)) for a in (counts, sums))
        right = sizes[:, None] - left
        gains = (sums**2 * (1 / left.clip(1) + 1 / right.clip(1)) / variances[:, None]).sum(1)
        gains *= usable & (np.minimum(left.sum(1), right.sum(1)) >= _LEAST_ROWS)
        if gains.max() > _LEAST_GAIN + 2 * shape[1]:
            heapq.heappush(splits, (-gains.max(), number, *divmod(int(gains.argmax()), _CODES)))

    consider(0)
    while splits and len(strata) < 2 * _MOST_STRATA - 1:
        _, number, field, code = heapq.heappop(splits)
        stratum = strata[number]
        stratum.field, stratum.value, stratum.left = field, values[field][code], len(strata)
        own = codes[stratum.rows, field]
        goes_left = own == code if categories[field] else own <= code
        for side in (goes_left, ~goes_left):
            strata.append(Stratum(stratum.rows[side], number))
            consider(len(strata) - 1)
    return strata

"""Narrowing many rough values down to the few that may be among the largest."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.compiling import subkernel

# The rough value of what must not be listed; every real score and weight is far above it.
ABSENT = np.float32(-3e38)
_GROUPS_PER_PLACE = 5


class Shortlist(NamedTuple):
    """The result is in `places`. `rough` is spare room for the values."""

    rough: NDArray[np.float32]
    places: NDArray[np.uint32]
    maxima: NDArray[np.float32]
    groups: NDArray[np.uint32]


def shortlist_workspace(width: int) -> Shortlist:
    size = width + 1
    return Shortlist(
        rough=np.empty(size, np.float32),
        places=np.empty(size, np.uint32),
        maxima=np.empty(size, np.float32),
        groups=np.empty(size, np.uint32),
    )


@subkernel
def _count_reaching(values: NDArray[np.float32], bound: Any) -> int:
    count = np.int32(0)
    for at in range(len(values)):
        count = np.int32(count + np.int32(values[at] >= bound))
    return count  # type: ignore[return-value]


@subkernel
def _bound_below_best(maxima: NDArray[np.float32], wanted: int) -> Any:
    """A value that at least `wanted` maxima reach, and few more; or the least that is present."""
    low = np.float32(ABSENT / 2)
    if _count_reaching(maxima, low) <= wanted:
        return low
    high, at, stride = -low, 0, len(maxima) * 5 // 13 | 1
    # Bisection, with maxima as pivots. The stride scatters them, as they often come sorted.
    for _ in range(len(maxima)):
        at = at + stride - (len(maxima) if at + stride >= len(maxima) else 0)
        pivot = maxima[at]
        if low < pivot < high:
            count = _count_reaching(maxima, pivot)
            if count < wanted:
                high = pivot
            else:
                low = pivot
                if count <= wanted + wanted // 8:
                    break
    return low


@subkernel
def shortlist(
    work: Shortlist, rough: NDArray[np.float32], wanted: int, slack: float, least: Any
) -> int:
    """Notes the places in `rough` that may be among the best `wanted`, and returns how many.

    Rough values may be off by a millionth of their size, and by `slack`. None under `least` stays.
    The `wanted`-th largest maximum of strided groups bounds the cut from below.
    """
    size = len(rough)
    groups = min(size, -(-_GROUPS_PER_PLACE * wanted // 64) * 64)
    maxima = work.maxima[:groups]
    for group in range(groups):
        maxima[group] = rough[group]
    for start in range(groups, size, max(groups, 1)):
        stripe = rough[start : start + groups]
        for group in range(len(stripe)):
            value, best = stripe[group], maxima[group]
            maxima[group] = value if value > best else best
    bound = _bound_below_best(maxima, wanted)
    bound = np.float32(max(bound - 4e-6 * abs(bound) - slack - 1e-37, least))

    passed = np.uint64(0)
    for group in range(groups):
        work.groups[passed] = group
        passed += np.uint64(maxima[group] >= bound)
    count = np.uint64(0)
    for start in range(0, size, max(groups, 1)):
        stripe = rough[start : start + groups]
        while passed and work.groups[passed - np.uint64(1)] >= len(stripe):
            passed -= np.uint64(1)
        for group in work.groups[:passed]:
            work.places[count] = start + group
            count += np.uint64(stripe[group] >= bound)
    return np.int64(count)  # type: ignore[return-value]

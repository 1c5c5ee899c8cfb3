"""Narrowing many rough values down to the few that may be among the largest."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.compiling import inlined, subkernel
from kpn_cli._kernels.simd import LANES, larger, reaching, trailing_zeros

# The rough value of what must not be listed; every real score and weight is far above it.
ABSENT = np.float32(-3e38)
_GROUPS_PER_PLACE = 5
# As counts of singles: from 0 to half the size of ABSENT, and across a relative step of 3e-5.
_FAR_STEPS, _CLOSE_STEPS = int((-ABSENT / np.float32(2)).view(np.int32)), 256


class Shortlist(NamedTuple):
    """The result is in `places`. `rough` is spare room for the values."""

    rough: NDArray[np.float32]
    places: NDArray[np.uint32]
    maxima: NDArray[np.float32]


def shortlist_workspace(width: int) -> Shortlist:
    size = width + 1
    return Shortlist(
        rough=np.empty(size, np.float32),
        places=np.empty(size, np.uint32),
        maxima=np.empty(size, np.float32),
    )


@subkernel
def _places_reaching(values: NDArray[np.float32], bound: Any, places: NDArray[np.uint32]) -> int:
    """Notes the places of the values that reach the bound, and returns how many. Few should."""
    size, count = len(values), np.uint64(0)
    if size < LANES:
        for place in range(size):
            places[count] = place
            count += np.uint64(values[place] >= bound)
        return np.int64(count)  # type: ignore[return-value]
    for first in range(0, size, LANES):
        # The last run overlaps the one before, so that it ends with the values.
        start = min(first, size - LANES)
        flags = reaching(values, start, bound) >> np.uint64(first - start)
        while flags:
            places[count] = np.uint64(first) + trailing_zeros(flags)
            count += np.uint64(1)
            flags &= flags - np.uint64(1)
    return np.int64(count)  # type: ignore[return-value]


@subkernel
def _count_reaching(values: NDArray[np.float32], bound: Any) -> int:
    count = np.int32(0)
    for at in range(len(values)):
        count = np.int32(count + np.int32(values[at] >= bound))
    return count  # type: ignore[return-value]


@inlined
def _single_at(steps: int) -> Any:
    """The single that lies so many singles from 0, which its bits count."""
    size = np.int32(abs(steps)).view(np.float32)
    return size if steps >= 0 else -size


@subkernel
def _bound_below_best(maxima: NDArray[np.float32], wanted: int) -> Any:
    """A value that at least `wanted` maxima reach, and few more; or one below all present."""
    low, high = -_FAR_STEPS, _FAR_STEPS
    if _count_reaching(maxima, _single_at(low)) <= wanted:
        return _single_at(low)
    # Bisecting the bits, and not the values, is as quick at any scale.
    while high - low > _CLOSE_STEPS:
        middle = (low + high) >> 1
        count = _count_reaching(maxima, _single_at(middle))
        low, high = (low, middle) if count < wanted else (middle, high)
        if (wanted <= count) & (count <= wanted + wanted // 8):
            break
    return _single_at(low)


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
            maxima[group] = larger(maxima[group], stripe[group])
    bound = _bound_below_best(maxima, wanted)
    bound = np.float32(max(bound - 4e-6 * abs(bound) - slack - 1e-37, least))
    return _places_reaching(rough, bound, work.places)

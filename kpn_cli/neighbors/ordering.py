"""Finding the largest values in order, with ties decided by a tag. Ranks candidates and lists.

A mispredicted branch costs as much as twenty comparisons, so the loops here have almost none.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.kernels import inlined, subkernel

# The rough value of what must not be listed; every real score and weight is far above it.
ABSENT = np.float32(-3e38)
_LEAF = 32
_GROUPS_PER_PLACE = 5


class Sorter(NamedTuple):
    """Room to sort in. Callers fill `values` and `tags`, and for a shortlist `rough`."""

    values: NDArray[np.float64]
    tags: NDArray[np.int64]
    rough: NDArray[np.float32]
    shortlist: NDArray[np.uint32]
    maxima: NDArray[np.float32]
    pending: NDArray[np.uint32]
    leaf_values: NDArray[np.float64]
    leaf_tags: NDArray[np.int64]


def sorter(width: int) -> Sorter:
    size = width + _LEAF
    return Sorter(
        values=np.empty(size),
        tags=np.empty(size, np.int64),
        rough=np.empty(size, np.float32),
        shortlist=np.empty(size, np.uint32),
        maxima=np.empty(size, np.float32),
        pending=np.empty(size, np.uint32),
        leaf_values=np.empty(_LEAF),
        leaf_tags=np.empty(_LEAF, np.int64),
    )


@inlined
def tag_of(tie: Any, index: Any) -> Any:
    """The lower tie wins, and the index rides along."""
    return np.int64(tie) << 32 | np.int64(index)


@inlined
def index_in(tag: Any) -> Any:
    return np.uint32(tag & 0xFFFFFFFF)


@inlined
def _beats(value: Any, tag: Any, other_value: Any, other_tag: Any) -> Any:
    return (value > other_value) | ((value == other_value) & (tag < other_tag))


@subkernel
def _partition(values: NDArray[np.float64], tags: NDArray[np.int64]) -> int:
    """Lomuto's partition around a median of three; returns the pivot's place."""
    last = len(values) - 1
    a, b, c = last // 7, last // 2, last - last // 5
    a_beats_b = _beats(values[a], tags[a], values[b], tags[b])
    b_beats_c = _beats(values[b], tags[b], values[c], tags[c])
    a_beats_c = _beats(values[a], tags[a], values[c], tags[c])
    median = b if a_beats_b == b_beats_c else (c if a_beats_b == a_beats_c else a)
    pivot_value, pivot_tag = values[median], tags[median]
    values[median], tags[median] = values[last], tags[last]
    ahead = np.uint64(0)
    for at in range(last):
        value, tag = values[at], tags[at]
        values[at], tags[at] = values[ahead], tags[ahead]
        values[ahead], tags[ahead] = value, tag
        ahead += np.uint64(_beats(value, tag, pivot_value, pivot_tag))
    values[last], tags[last] = values[ahead], tags[ahead]
    values[ahead], tags[ahead] = pivot_value, pivot_tag
    return np.int64(ahead)  # type: ignore[return-value]


@subkernel
def _sort_leaf(room: Sorter, start: int, stop: int) -> None:
    """Puts each entry at the number of entries that beat it, which vectorises."""
    values, tags = room.values[start:], room.tags[start:]
    leaf_values, leaf_tags = room.leaf_values, room.leaf_tags
    for at in range(len(leaf_values)):
        value = values[at]
        leaf_values[at] = value if at < stop - start else -np.inf
        leaf_tags[at] = tags[at]
    for at in range(stop - start):
        value, tag, place = leaf_values[at], leaf_tags[at], 0
        for other in range(len(leaf_values)):
            place += _beats(leaf_values[other], leaf_tags[other], value, tag)
        values[np.uint64(place)], tags[np.uint64(place)] = value, tag


@subkernel
def sort_best(room: Sorter, size: int, wanted: int) -> None:
    """Quicksorts the best `wanted` of the first `size` values and tags to the front."""
    start, depth = 0, 0
    room.pending[0] = size
    while start < min(wanted, size):
        stop = np.int64(room.pending[depth])
        if stop - start <= _LEAF:
            _sort_leaf(room, start, stop)  # type: ignore[arg-type]
            start, depth = stop + 1, depth - 1  # type: ignore[assignment]
        else:
            depth += 1
            room.pending[depth] = start + _partition(room.values[start:stop], room.tags[start:stop])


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
def shortlist(room: Sorter, size: int, wanted: int) -> int:
    """Notes the places in `rough[:size]` that may be among the best `wanted`; returns how many.

    Rough values may be off by a millionth of their size, and by the 1e-9 that scores are
    rounded to. The `wanted`-th largest maximum of strided groups bounds the cut from below.
    """
    rough = room.rough[:size]
    groups = min(size, -(-_GROUPS_PER_PLACE * wanted // 64) * 64)
    maxima = room.maxima[:groups]
    for group in range(groups):
        maxima[group] = rough[group]
    for start in range(groups, size, max(groups, 1)):
        stripe = rough[start : start + groups]
        for group in range(len(stripe)):
            value, best = stripe[group], maxima[group]
            maxima[group] = value if value > best else best
    bound = _bound_below_best(maxima, wanted)
    bound = np.float32(bound - 4e-6 * abs(bound) - 2e-9)

    passed = np.uint64(0)
    for group in range(groups):
        room.pending[passed] = group
        passed += np.uint64(maxima[group] >= bound)
    count = np.uint64(0)
    for start in range(0, size, max(groups, 1)):
        stripe = rough[start : start + groups]
        while passed and room.pending[passed - np.uint64(1)] >= len(stripe):
            passed -= np.uint64(1)
        for group in room.pending[:passed]:
            room.shortlist[count] = start + group
            count += np.uint64(stripe[group] >= bound)
    return np.int64(count)  # type: ignore[return-value]

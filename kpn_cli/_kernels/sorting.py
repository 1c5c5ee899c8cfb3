"""Sorting by falling value and then by tie order. It ranks candidates, and the items of a list.

A value and its tie are packed into one integer key. A mispredicted branch costs as much as twenty
comparisons, so the loops over keys have none.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.compiling import inlined, subkernel

_LEAF = 32


class Sorter(NamedTuple):
    """Entry j has the whole number `values[j]`, and a place in the tie order, `ties[j]`.

    Sorting fills `order` with entries' numbers. The other arrays are its own.
    """

    values: NDArray[np.float64]
    ties: NDArray[np.uint32]
    order: NDArray[np.uint32]
    entry_of_tie: NDArray[np.uint32]
    keys: NDArray[np.int64]
    spare: NDArray[np.int64]
    pending: NDArray[np.uint32]
    leaf: NDArray[np.int64]


def sorter(width: int) -> Sorter:
    size = width + _LEAF
    return Sorter(
        values=np.empty(size),
        ties=np.empty(size, np.uint32),
        order=np.empty(size, np.uint32),
        entry_of_tie=np.empty(size, np.uint32),
        keys=np.empty(size, np.int64),
        spare=np.empty(size, np.int64),
        pending=np.empty(size, np.uint32),
        leaf=np.empty(_LEAF, np.int64),
    )


@inlined
def _partition(keys: NDArray[np.int64], spare: NDArray[np.int64]) -> Any:
    """Around a median of three. Returns the number of keys below it, which is its place."""
    a, b, c = keys[len(keys) // 7], keys[len(keys) // 2], keys[len(keys) - 1 - len(keys) // 5]
    pivot = max(min(a, b), min(max(a, b), c))
    low, high = np.uint64(0), np.uint64(0)
    # Each key is written to both sides, and only the side that it belongs to moves on.
    for at in range(len(keys)):
        key = keys[at]
        keys[low] = spare[high] = key
        low += np.uint64(key < pivot)
        high += np.uint64(key > pivot)
    keys[low] = pivot
    above = keys[np.int64(low) + 1 :]
    for at in range(len(above)):
        above[at] = spare[at]
    return np.int64(low)


@inlined
def _sort_leaf(keys: NDArray[np.int64], size: int, work: Sorter) -> None:
    """Puts each key at the number of keys below it, which vectorises."""
    leaf, places = work.leaf, work.spare
    for at in range(len(leaf)):
        key = keys[at]
        leaf[at] = key if at < size else 2**63 - 1
    for at in range(size):
        key, place = leaf[at], 0
        for other in range(len(leaf)):
            place += leaf[other] < key
        places[at] = place
    for at in range(size):
        keys[np.uint64(places[at])] = leaf[at]


@subkernel
def _sort_keys(work: Sorter, size: int, wanted: int) -> None:
    """A quicksort that stops once the smallest `wanted` keys are in order."""
    start, depth = 0, 0
    work.pending[0] = size
    while start < min(wanted, size):
        stop = int(work.pending[depth])
        if stop - start <= _LEAF:
            _sort_leaf(work.keys[start:], stop - start, work)
            start, depth = stop + 1, depth - 1
        else:
            depth += 1
            work.pending[depth] = start + _partition(work.keys[start:stop], work.spare)


@inlined
def _mend_order(work: Sorter, size: int) -> None:
    """An insertion sort on the exact values, for an order that is nearly right."""
    for at in range(1, size):
        entry, place = work.order[at], at
        value, tie = work.values[entry], work.ties[entry]
        while place > 0:
            other = work.order[place - 1]
            if work.values[other] > value or (
                work.values[other] == value and work.ties[other] < tie
            ):
                break
            work.order[place] = other
            place -= 1
        work.order[place] = entry


@subkernel
def sort_best(work: Sorter, size: int, wanted: int) -> None:
    """Orders the best `wanted` of the first `size` entries."""
    tie_span = 1
    while tie_span < len(work.entry_of_tie):
        tie_span *= 2
    # Values too large for a key lose their last bits there, and get them back in a second step.
    scale, limit = 1.0, 2.0**62 / tie_span
    for at in range(size):
        while abs(work.values[at]) * scale >= limit:
            scale /= 2
        work.entry_of_tie[work.ties[at]] = at
    for at in range(size):
        work.keys[at] = work.ties[at] - np.int64(work.values[at] * scale) * tie_span
    ordered = min(wanted, size) if scale == 1 else size
    _sort_keys(work, size, ordered)
    for at in range(ordered):
        work.order[at] = work.entry_of_tie[np.uint64(work.keys[at] & tie_span - 1)]
    if scale < 1:
        _mend_order(work, size)

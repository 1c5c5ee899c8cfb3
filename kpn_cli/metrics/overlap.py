"""How alike two methods' lists are: in their items, and in their order."""

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.compiling import kernel, subkernel
from kpn_cli.metrics.tally import Tally, ratio


def overlap(tally: Tally) -> NDArray[np.float64]:
    """items shared with the baseline's list / the length of the baseline's list, each summed"""
    if tally.baseline is None:
        return np.full(len(tally.lengths), np.nan)
    width = tally.lists.shape[1]
    counts = np.zeros((2, width + 1), np.int64)
    position_of = np.full(len(tally.truth.popularity) + 1, width, np.uint32)
    _count_shared(tally.lists, tally.baseline, tally.users, position_of, counts)
    shared, listed = counts.cumsum(axis=1)[:, np.minimum(tally.lengths, width) - 1]
    return ratio(shared, listed)


@kernel
def _count_shared(
    lists: NDArray[np.int32],
    baseline: NDArray[np.int32],
    users: NDArray[np.int64],
    position_of: NDArray[np.uint32],
    counts: NDArray[np.int64],
) -> None:
    """An item is shared from the later of its two positions on. Items are indexed from 1."""
    width = lists.shape[1]
    for user in users:
        for position in range(width):
            position_of[np.uint32(baseline[user, position] + 1)] = position
            counts[1, position] += baseline[user, position] >= 0
        position_of[0] = width
        for position in range(width):
            other = position_of[np.uint32(lists[user, position] + 1)]
            counts[0, max(other, np.uint32(position))] += 1
        for position in range(width):
            position_of[np.uint32(baseline[user, position] + 1)] = width


@subkernel
def _centered_ranks(scores: NDArray[np.float64], ranks: NDArray[np.float64]) -> float:
    """Twice the average rank less its mean is (those below - those above). Returns its square."""
    squares = 0.0
    for at in range(len(scores)):
        score, balance = scores[at], 0
        for other in range(len(scores)):
            balance += int(scores[other] < score) - int(scores[other] > score)
        ranks[at] = balance
        squares += balance * balance
    return squares


@kernel
def _correlate_ranks(
    scores: NDArray[np.float64],
    sizes: NDArray[np.int64],
    ranks: NDArray[np.float64],
    coefficients: NDArray[np.float64],
) -> None:
    stop = 0
    for user in range(len(sizes)):
        for method in range(len(scores)):
            start, stop = stop, stop + sizes[user, method]
            method_squares = _centered_ranks(scores[method, start:stop], ranks[0])
            for other in range(len(scores)):
                squares, products = _centered_ranks(scores[other, start:stop], ranks[1]), 0.0
                for at in range(stop - start):
                    products += ranks[0, at] * ranks[1, at]
                coefficients[user, method, other] = products / np.sqrt(method_squares * squares)


def rank_correlations(
    scores: NDArray[np.float64], signs: NDArray[np.float64], sizes: NDArray[np.int64]
) -> NDArray[np.float64]:
    """[user, i, j]: Spearman's coefficient of methods i and j on i's list; NaN where undefined.

    `scores[j]` scores the items of every list, by user and then method; `sizes[user, i]` are the
    lists' lengths. A method lists by falling sign x score. Equal scores tie, and NaN ties last.
    """
    coefficients = np.empty((len(sizes), len(scores), len(scores)))
    ordering = np.fmax(scores * signs[:, None], -np.inf, order="C")
    _correlate_ranks(
        ordering, np.ascontiguousarray(sizes), np.empty((2, sizes.max())), coefficients
    )
    return coefficients

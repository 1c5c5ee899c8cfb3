"""One setting's lists, reduced to the counts that every metric is a formula of."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.compiling import kernel
from kpn_cli._kernels.csr import CSR
from kpn_cli.metrics.truth import Truth


class Hits(NamedTuple):
    """The listed relevant items, by user and then position."""

    users: NDArray[np.int64]
    positions: NDArray[np.int64]
    gains: NDArray[np.float64]


class Tally:
    """`lists` and `baseline` are [user, position], padded with -1. Each count is made on demand."""

    def __init__(
        self,
        truth: Truth,
        lists: NDArray[np.int32],
        evaluated: NDArray[np.bool_],
        baseline: NDArray[np.int32] | None = None,
    ) -> None:
        self.truth, self.lengths, self.evaluated = truth, truth.lengths, evaluated
        self.lists, self.baseline, self.users = lists, baseline, np.flatnonzero(evaluated)
        self.relevant_counts = truth.relevant.sizes * evaluated

    @cached_property
    def hits(self) -> Hits:
        most = self.relevant_counts.sum()
        hits = Hits(np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most))
        gain_of = np.full(len(self.truth.popularity) + 1, -1.0)
        count = _find_hits(self.lists, self.users, self.truth.relevant, gain_of, hits)
        return Hits(hits.users[:count], hits.positions[:count], hits.gains[:count])

    @cached_property
    def hit_counts(self) -> NDArray[np.float64]:
        """[user, length]"""
        return self.truth.within_lengths(self.hits.users, self.hits.positions, None)

    @cached_property
    def listings(self) -> NDArray[np.int32]:
        """[length, item]: the number of lists that hold the item."""
        counts = np.zeros((len(self.lengths), len(self.truth.popularity) + 1), np.int32)
        _count_listings(self.lists, self.users, self.lengths, counts)
        return counts[:, 1:]

    @cached_property
    def listed(self) -> NDArray[np.int64]:
        """[length]: the summed lengths of the lists."""
        return self.listings.sum(axis=1)

    @cached_property
    def standings(self) -> list[tuple[NDArray[np.int64], NDArray[np.int64]]]:
        """Per length, the listed items' keys: ascending, and those of the head alone.

        A key is the item's count above its place in the tie order, so the more listed is larger.
        """
        ties, head_size = self.truth.ties.astype(np.int64), self.truth.head_size
        standings = []
        for counts in self.listings:
            items = np.flatnonzero(counts > 0)
            keys = counts[items].astype(np.int64) << 32 | len(ties) - ties[items]
            standings.append((np.sort(keys), keys[: np.searchsorted(items, head_size)]))
        return standings


def ratio(numerator: NDArray | float, denominator: NDArray | float) -> NDArray[np.float64]:
    """NaN where there is nothing to divide by."""
    return np.asarray(numerator / np.where(np.asarray(denominator) > 0, denominator, np.nan))


@kernel
def _find_hits(
    lists: NDArray[np.int32],
    users: NDArray[np.int64],
    relevant: CSR,
    gain_of: NDArray[np.float64],
    hits: Hits,
) -> int:
    """`gain_of` is indexed by item + 1, so that padding has an entry, which is never relevant."""
    count = 0
    for user in users:
        start, stop = relevant.starts[user], relevant.starts[user + 1]
        for at in range(start, stop):
            gain_of[relevant.columns[at] + 1] = relevant.values[at]
        for position in range(lists.shape[1]):
            entry = np.uint32(lists[user, position] + 1)
            gain = gain_of[entry]
            if gain >= 0:
                # Only once, so that no list can overfill `hits`.
                gain_of[entry] = -1.0
                hits.users[count], hits.positions[count], hits.gains[count] = user, position, gain
                count += 1
        for at in range(start, stop):
            gain_of[relevant.columns[at] + 1] = -1.0
    return count


@kernel
def _count_listings(
    lists: NDArray[np.int32],
    users: NDArray[np.int64],
    lengths: NDArray[np.int64],
    counts: NDArray[np.int32],
) -> None:
    """Column 0 counts the padding."""
    for band in range(len(lengths)):
        of_length, start = counts[band], 0
        if band:
            shorter, start = counts[band - 1], lengths[band - 1]
            for item in range(len(of_length)):
                of_length[item] = shorter[item]
        for user in users:
            for item in lists[user, start : lengths[band]]:
                of_length[np.uint32(item + 1)] += 1

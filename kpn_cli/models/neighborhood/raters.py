"""Per-prediction draws by rank: each item draws from the candidates who rated it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.buckets import (
    Buckets,
    BucketSpace,
    close_buckets,
    fetch_ahead,
    in_buckets,
    open_buckets,
    row,
)
from kpn_cli._kernels.compiling import kernel, subkernel
from kpn_cli._kernels.csr import CSR, starts_of
from kpn_cli._kernels.simd import prefetch
from kpn_cli.models.neighborhood.rank_weights import RankWeights
from kpn_cli.models.neighborhood.sampling import Draws, draw

SPARSITY = 2


class DrawnRaters(NamedTuple):
    """A user's buckets have the entries from `starts[user]` on, in `counts` and `firsts`.

    A bucket has drawn `counts` raters. All its raters, by rank, have their places in the draw in
    `places`, from `firsts` on, and the undrawn have the count. `terms` is room for one user's.
    """

    starts: NDArray[np.int64] = np.empty(0, np.int64)
    counts: NDArray[np.uint32] = np.empty(0, np.uint32)
    firsts: NDArray[np.uint32] = np.empty(0, np.uint32)
    places: NDArray[np.uint32] = np.empty(0, np.uint32)
    terms: NDArray[np.float64] = np.empty((0, 2))


class RankedRaters:
    """For a batch of users: how many of their `ranked` candidates rated each item.

    A draw depends on the user and on that number alone, so the items that have it share one.
    """

    def __init__(self, ranked: CSR, ratings: CSR, space: BucketSpace) -> None:
        entries = int((ratings.starts[ranked.columns + 1] - ratings.starts[ranked.columns]).sum())
        counts = np.zeros(min(SPARSITY * entries, ranked.height * len(space.identity)), np.uint32)
        self.ranked, self._starts = ranked, np.zeros_like(ranked.starts)
        _count_raters(ranked, ratings, space, self._starts, counts)
        self._counts, span = counts[: self._starts[-1]], ranked.sizes.max(initial=0) + 1
        keys = np.repeat(span * np.arange(ranked.height), np.diff(self._starts)) + self._counts
        occurs = np.bincount(keys) > 0
        self._users, self._sizes = np.divmod(np.flatnonzero(occurs), span)
        self._offsets = starts_of(self._sizes)
        self._firsts = self._offsets.astype(np.uint32)[np.cumsum(occurs)[keys] - 1]

    def drawn(self, weights: RankWeights, k: int, streams: NDArray[np.uint64]) -> DrawnRaters:
        draws = draw(weights.for_sizes(self._sizes), k, streams[self._users])
        places = np.full(self._offsets[-1], k, np.uint32)
        _note_places(draws, self._offsets, places)
        counts = np.minimum(self._counts, k)
        room = np.diff(starts_of(counts + 1)[self._starts]).max(initial=0)
        return DrawnRaters(self._starts, counts, self._firsts, places, np.empty((room, 2)))


@kernel
def _count_raters(
    ranked: CSR,
    ratings: CSR,
    space: BucketSpace,
    starts: NDArray[np.int64],
    counts: NDArray[np.uint32],
) -> None:
    for user in range(len(ranked.starts) - 1):
        others, of_user, done = row(ranked, user)[0], counts[starts[user] :], 0
        buckets = open_buckets(ratings, others, SPARSITY, space)
        for at in range(len(others)):
            fetch_ahead(ratings, ratings.starts[others[min(at + 4, len(others) - 1)]])
            first, last = ratings.starts[others[at]], ratings.starts[others[at] + 1]
            row_buckets = in_buckets(ratings, first, last, buckets, done)[0]
            done += len(row_buckets)
            for entry in range(len(row_buckets)):
                of_user[row_buckets[entry]] += 1
        starts[user + 1] = starts[user] + len(buckets.columns)
        close_buckets(buckets)


@kernel
def _note_places(draws: Draws, offsets: NDArray[np.int64], places: NDArray[np.uint32]) -> None:
    for sample in range(len(draws.starts) - 1):
        ranks = draws.positions[draws.starts[sample] : draws.starts[sample + 1]]
        of_sample = places[offsets[sample] :]
        for place in range(len(ranks)):
            of_sample[ranks[place]] = place


@subkernel
def order_terms(
    ranked: CSR,
    terms: CSR,
    drawn: DrawnRaters,
    user: int,
    buckets: Buckets,
    cursors: NDArray[np.uint32],
) -> None:
    """Fills `drawn.terms` with w x term and |w|: each bucket's as drawn, and then a spare row.

    `cursors` is room for each bucket's next rater and first term, and for one row's terms.
    """
    counts, firsts, start = (
        drawn.counts[drawn.starts[user] :],
        drawn.firsts[drawn.starts[user] :],
        0,
    )
    for bucket in range(len(buckets.columns)):
        cursors[bucket, 0], cursors[bucket, 1] = firsts[bucket], start
        start += counts[bucket] + 1
    (others, weights), done = row(ranked, user), 0
    for at in range(len(others)):
        fetch_ahead(terms, terms.starts[others[min(at + 2, len(others) - 1)]])
        first, last, w = terms.starts[others[at]], terms.starts[others[at] + 1], weights[at]
        row_buckets, values = in_buckets(terms, first, last, buckets, done)
        done += len(row_buckets)
        # The terms go far apart, so a row's places are all fetched before any is written.
        for entry in range(len(row_buckets)):
            its = cursors[row_buckets[entry]]
            term = cursors[entry, 2] = its[1] + drawn.places[its[0]]
            its[0] += 1
            prefetch(drawn.terms, 2 * term)
        for entry in range(len(row_buckets)):
            term = cursors[entry, 2]
            drawn.terms[term, 0], drawn.terms[term, 1] = w * values[entry], abs(w)

"""What the chosen neighbours contribute to items' scores, in the one form that `sums.py` reads.

Where a user has one order of neighbours, each neighbour's terms are a row. Where every item has its
own order, row p gathers the p-th neighbour of each item. Either way a smaller k is a prefix of a
larger one. This is where the scopes and orientations differ, and nowhere later.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.buckets import BucketSpace, close_buckets, open_buckets, row
from kpn_cli._kernels.compiling import kernel
from kpn_cli._kernels.csr import CSR, blank_csr, positions_in, starts_of
from kpn_cli.models.neighborhood.rank_weights import RankWeights
from kpn_cli.models.neighborhood.sampling import Draws, draw


class Contributions(NamedTuple):
    """`sources` lists each user's rows of `terms` in order, with their weights.

    Gathered rows have a weight for each term, in place of the row's. If `swapped`, the rows hold
    the weights, and `sources` the terms.
    """

    sources: CSR
    terms: CSR
    term_weights: NDArray[np.float64] = np.empty(0)
    swapped: bool = False

    def raised(self, weight_power: int, term_power: int) -> "Contributions":
        if weight_power == term_power == 1:
            return self
        powers = (term_power, weight_power) if self.swapped else (weight_power, term_power)
        sources, terms = (
            rows if power == 1 else rows.with_values(rows.values**power)
            for rows, power in zip(self[:2], powers, strict=True)
        )
        return Contributions(sources, terms, self.term_weights**weight_power, self.swapped)


def of_neighbors(neighbors: CSR, terms: CSR) -> Contributions:
    return Contributions(neighbors, terms)


def of_similar_items(by_column: CSR, terms: CSR) -> Contributions:
    """Item-based: a user's term for an item counts for each item that chose it as a neighbour."""
    return Contributions(terms, by_column, swapped=True)


def _blank_contributions(depths: NDArray[np.int64], sizes: NDArray[np.int64]) -> Contributions:
    sources = CSR(starts_of(depths), np.arange(len(sizes), dtype=np.uint32), np.ones(len(sizes)))
    terms = blank_csr(sizes)
    return Contributions(sources, terms, np.empty(len(terms.values)))


class ReverseNeighbors(NamedTuple):
    """Per item, the items that chose it as a neighbour, with its weight and place for each."""

    items: CSR
    places: NDArray[np.uint32]
    depth: int


def reversed_neighbors(neighbors: CSR) -> ReverseNeighbors:
    order = np.argsort(neighbors.columns, kind="stable")
    starts = starts_of(np.bincount(neighbors.columns, minlength=neighbors.height))
    items = CSR(starts, neighbors.owners()[order], neighbors.values[order])
    places = positions_in(neighbors.sizes).astype(np.uint32)[order]
    return ReverseNeighbors(items, places, int(neighbors.sizes.max(initial=0)))


def of_drawn_items(reverse: ReverseNeighbors, ratings: CSR) -> Contributions:
    """Item-based with `draw`, where an item counts only its first k neighbours with a term."""
    sizes = np.zeros(ratings.height * reverse.depth, np.int64)
    _count_places(reverse, ratings, sizes)
    given = _blank_contributions(np.full(ratings.height, reverse.depth), sizes)
    _gather_places(reverse, ratings, given.terms.starts.copy(), given)
    return given


@kernel
def _count_places(reverse: ReverseNeighbors, ratings: CSR, sizes: NDArray[np.int64]) -> None:
    starts = reverse.items.starts
    for user in range(len(ratings.starts) - 1):
        row_sizes = sizes[user * reverse.depth :]
        for item in row(ratings, user)[0]:
            for place in reverse.places[starts[item] : starts[item + 1]]:
                row_sizes[place] += 1


@kernel
def _gather_places(
    reverse: ReverseNeighbors, ratings: CSR, ends: NDArray[np.int64], given: Contributions
) -> None:
    for user in range(len(ratings.starts) - 1):
        user_ends = ends[user * reverse.depth :]
        rated, values = row(ratings, user)
        for at in range(len(rated)):
            items, weights = row(reverse.items, rated[at])
            places = reverse.places[reverse.items.starts[rated[at]] :]
            for other in range(len(items)):
                term = np.uint64(user_ends[places[other]])
                user_ends[places[other]] += 1
                given.terms.columns[term] = items[other]
                given.terms.values[term] = values[at]
                given.term_weights[term] = weights[other]


class Raters(NamedTuple):
    """A group for each user and item: the candidates who rated the item, by rank.

    A group's `entries` row (weight, value) starts at `starts[group]`. Groups of one user and one
    size share one of the `draws`.
    """

    users: NDArray[np.int64]
    items: NDArray[np.uint32]
    starts: NDArray[np.int64]
    draws: NDArray[np.int64]
    entries: NDArray[np.float64]


class RankedRaters:
    """Per-prediction draws by rank, for a batch of users with these ranked candidates."""

    def __init__(self, ranked: CSR, ratings: CSR, space: BucketSpace) -> None:
        total = int((ratings.starts[ranked.columns + 1] - ratings.starts[ranked.columns]).sum())
        most = min(total, ranked.height * len(space.identity))
        raters = Raters(
            users=np.empty(most, np.int64),
            items=np.empty(most, np.uint32),
            starts=np.zeros(most + 1, np.int64),
            draws=np.empty(most, np.int64),
            entries=np.empty((total, 2)),
        )
        ends = np.empty(len(space.identity), np.int64)
        groups = _group_raters(ranked, ratings, space, ends, raters)
        keys = raters.users[:groups] << 32 | np.diff(raters.starts[: groups + 1])
        keys, draws, self._groups_per_draw = np.unique(
            keys, return_inverse=True, return_counts=True
        )
        self._raters = raters._replace(draws=draws)
        self._draw_users, self._draw_sizes, self._height = (
            keys >> 32,
            keys & 0xFFFFFFFF,
            ranked.height,
        )

    def drawn(self, weights: RankWeights, k: int, streams: NDArray[np.uint64]) -> Contributions:
        draws = draw(weights.for_sizes(self._draw_sizes), k, streams[self._draw_users])
        drawn = np.minimum(self._draw_sizes, k)
        depth = int(drawn.max(initial=1))
        # Row p has a term from each group that drew more than p.
        last_rows = self._draw_users * depth + drawn - 1
        ending = np.bincount(last_rows, self._groups_per_draw, self._height * depth)
        sizes = ending.astype(np.int64).reshape(-1, depth)[:, ::-1].cumsum(axis=1)[:, ::-1]
        given = _blank_contributions(np.full(self._height, depth), sizes.ravel())
        _gather_draws(self._raters, draws, depth, given.terms.starts.copy(), given)
        return given


@kernel
def _group_raters(
    ranked: CSR, ratings: CSR, space: BucketSpace, ends: NDArray[np.int64], raters: Raters
) -> int:
    """A counting sort by item, which keeps the order of the ranks. Returns the groups made."""
    groups = 0
    for user in range(len(ranked.starts) - 1):
        others, weights = row(ranked, user)
        buckets = open_buckets(ratings, others, np.int64(1), space)  # type: ignore[arg-type]
        for bucket in range(len(buckets.columns)):
            ends[bucket] = 0
        for other in others:
            for item in row(ratings, other)[0]:
                ends[buckets.of_column[item]] += 1
        for bucket in range(len(buckets.columns)):
            if ends[bucket]:
                raters.users[groups], raters.items[groups] = user, buckets.columns[bucket]
                raters.starts[groups + 1] = raters.starts[groups] + ends[bucket]
                ends[bucket] = raters.starts[groups]
                groups += 1
        for at in range(len(others)):
            items, values = row(ratings, others[at])
            for rating in range(len(items)):
                bucket = buckets.of_column[items[rating]]
                entry, ends[bucket] = ends[bucket], ends[bucket] + 1
                raters.entries[entry, 0], raters.entries[entry, 1] = weights[at], values[rating]
        close_buckets(buckets)
    return groups


@kernel
def _gather_draws(
    raters: Raters, draws: Draws, depth: int, ends: NDArray[np.int64], given: Contributions
) -> None:
    for group in range(len(raters.draws)):
        drawn, user_ends = raters.draws[group], ends[raters.users[group] * depth :]
        entries = raters.entries[raters.starts[group] :]
        ranks = draws.positions[draws.starts[drawn] : draws.starts[drawn + 1]]
        for place in range(len(ranks)):
            term = np.uint64(user_ends[place])
            user_ends[place] += 1
            given.terms.columns[term] = raters.items[group]
            given.term_weights[term] = entries[ranks[place], 0]
            given.terms.values[term] = entries[ranks[place], 1]

"""What the chosen neighbours say about items, in the one form that scoring reads.

Where a user has one order of neighbours, each neighbour's ratings are a ballot. Where every item
has its own order, ballot p gathers the p-th neighbour of each item. Either way a smaller k is a
prefix of a larger one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.cells import CellSpace, close_cells, open_cells, row
from kpn_cli._kernels.compiling import kernel
from kpn_cli._kernels.csr import CSR, blank_csr, positions_in, starts_of
from kpn_cli.models.neighborhood.rank_weights import RankWeights
from kpn_cli.models.neighborhood.sampling import Draws, draw


class Ballots(NamedTuple):
    """`cast` lists each user's ballots in order, with their weights; `marks` has one per row.

    Gathered ballots have a weight per mark, in place of the weight of the ballot.
    """

    cast: CSR
    marks: CSR
    mark_weights: NDArray[np.float64]

    def raised(self, weight_power: int, mark_power: int) -> "Ballots":
        if weight_power == mark_power == 1:
            return self
        return Ballots(
            self.cast.with_values(self.cast.values**weight_power),
            self.marks
            if mark_power == 1
            else self.marks.with_values(self.marks.values**mark_power),
            self.mark_weights**weight_power,
        )


def of_neighbors(neighbors: CSR, ratings: CSR) -> Ballots:
    return Ballots(neighbors, ratings, np.empty(0))


def _blank_ballots(depths: NDArray[np.int64], sizes: NDArray[np.int64]) -> Ballots:
    cast = CSR(starts_of(depths), np.arange(len(sizes), dtype=np.uint32), np.ones(len(sizes)))
    marks = blank_csr(sizes)
    return Ballots(cast, marks, np.empty(len(marks.values)))


class Followers(NamedTuple):
    """Per item, the items that chose it as a neighbour, with its weight and place for each."""

    items: CSR
    places: NDArray[np.uint32]
    depth: int


def followers_of(neighbors: CSR) -> Followers:
    order = np.argsort(neighbors.columns, kind="stable")
    starts = starts_of(np.bincount(neighbors.columns, minlength=neighbors.height))
    items = CSR(starts, neighbors.owners()[order], neighbors.values[order])
    places = positions_in(neighbors.sizes).astype(np.uint32)[order]
    return Followers(items, places, int(neighbors.sizes.max(initial=0)))


def of_similar_items(followers: Followers, ratings: CSR) -> Ballots:
    """Item-based: a user's rating of an item speaks for each item that follows it."""
    sizes = np.zeros(ratings.height * followers.depth, np.int64)
    _count_places(followers, ratings, sizes)
    ballots = _blank_ballots(np.full(ratings.height, followers.depth), sizes)
    _gather_places(followers, ratings, ballots.marks.starts.copy(), ballots)
    return ballots


@kernel
def _count_places(followers: Followers, ratings: CSR, sizes: NDArray[np.int64]) -> None:
    starts = followers.items.starts
    for user in range(len(ratings.starts) - 1):
        own_sizes = sizes[user * followers.depth :]
        for item in row(ratings, user)[0]:
            for place in followers.places[starts[item] : starts[item + 1]]:
                own_sizes[place] += 1


@kernel
def _gather_places(
    followers: Followers, ratings: CSR, ends: NDArray[np.int64], ballots: Ballots
) -> None:
    for user in range(len(ratings.starts) - 1):
        own_ends = ends[user * followers.depth :]
        rated, values = row(ratings, user)
        for at in range(len(rated)):
            items, weights = row(followers.items, rated[at])
            places = followers.places[followers.items.starts[rated[at]] :]
            for follower in range(len(items)):
                mark = np.uint64(own_ends[places[follower]])
                own_ends[places[follower]] += 1
                ballots.marks.columns[mark] = items[follower]
                ballots.marks.values[mark] = values[at]
                ballots.mark_weights[mark] = weights[follower]


class Raters(NamedTuple):
    """A group for each user and item: the candidates who rated the item, by rank.

    A group's `entries` row (weight, value) starts at `starts[group]`. Groups of one user and one
    size share an urn, and so a draw.
    """

    users: NDArray[np.int64]
    items: NDArray[np.uint32]
    starts: NDArray[np.int64]
    urns: NDArray[np.int64]
    entries: NDArray[np.float64]


class RankedRaters:
    """Per-prediction draws by rank, for a batch of users with these ranked candidates."""

    def __init__(self, ranked: CSR, ratings: CSR, space: CellSpace) -> None:
        total = int((ratings.starts[ranked.columns + 1] - ratings.starts[ranked.columns]).sum())
        most = min(total, ranked.height * len(space.identity))
        raters = Raters(
            users=np.empty(most, np.int64),
            items=np.empty(most, np.uint32),
            starts=np.zeros(most + 1, np.int64),
            urns=np.empty(most, np.int64),
            entries=np.empty((total, 2)),
        )
        ends = np.empty(len(space.identity), np.int64)
        groups = _group_raters(ranked, ratings, space, ends, raters)
        keys = raters.users[:groups] << 32 | np.diff(raters.starts[: groups + 1])
        keys, urns, self._groups_per_urn = np.unique(keys, return_inverse=True, return_counts=True)
        self._raters = raters._replace(urns=urns)
        self._urn_users, self._urn_sizes, self._height = (
            keys >> 32,
            keys & 0xFFFFFFFF,
            ranked.height,
        )

    def ballots(self, weights: RankWeights, k: int, streams: NDArray[np.uint64]) -> Ballots:
        draws = draw(weights.urns(self._urn_sizes), k, streams[self._urn_users])
        drawn = np.minimum(self._urn_sizes, k)
        depth = int(drawn.max(initial=1))
        # Ballot p has a mark from each group that drew more than p.
        last_ballots = self._urn_users * depth + drawn - 1
        ending = np.bincount(last_ballots, self._groups_per_urn, self._height * depth)
        sizes = ending.astype(np.int64).reshape(-1, depth)[:, ::-1].cumsum(axis=1)[:, ::-1]
        ballots = _blank_ballots(np.full(self._height, depth), sizes.ravel())
        _gather_draws(self._raters, draws, depth, ballots.marks.starts.copy(), ballots)
        return ballots


@kernel
def _group_raters(
    ranked: CSR, ratings: CSR, space: CellSpace, ends: NDArray[np.int64], raters: Raters
) -> int:
    """A counting sort by item, which keeps the order of the ranks. Returns the groups made."""
    groups = 0
    for user in range(len(ranked.starts) - 1):
        others, weights = row(ranked, user)
        cells = open_cells(ratings, others, np.int64(1), space)  # type: ignore[arg-type]
        for cell in range(len(cells.columns)):
            ends[cell] = 0
        for other in others:
            for item in row(ratings, other)[0]:
                ends[cells.of_column[item]] += 1
        for cell in range(len(cells.columns)):
            if ends[cell]:
                raters.users[groups], raters.items[groups] = user, cells.columns[cell]
                raters.starts[groups + 1] = raters.starts[groups] + ends[cell]
                ends[cell] = raters.starts[groups]
                groups += 1
        for at in range(len(others)):
            items, values = row(ratings, others[at])
            for rating in range(len(items)):
                cell = cells.of_column[items[rating]]
                entry, ends[cell] = ends[cell], ends[cell] + 1
                raters.entries[entry, 0], raters.entries[entry, 1] = weights[at], values[rating]
        close_cells(cells)
    return groups


@kernel
def _gather_draws(
    raters: Raters, draws: Draws, depth: int, ends: NDArray[np.int64], ballots: Ballots
) -> None:
    for group in range(len(raters.urns)):
        urn, own_ends = raters.urns[group], ends[raters.users[group] * depth :]
        entries = raters.entries[raters.starts[group] :]
        ranks = draws.positions[draws.starts[urn] : draws.starts[urn + 1]]
        for place in range(len(ranks)):
            mark = np.uint64(own_ends[place])
            own_ends[place] += 1
            ballots.marks.columns[mark] = raters.items[group]
            ballots.mark_weights[mark] = entries[ranks[place], 0]
            ballots.marks.values[mark] = entries[ranks[place], 1]

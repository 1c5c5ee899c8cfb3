"""What the chosen neighbours contribute to items' scores, in the one form that `sums.py` reads.

Where a user has one order of neighbours, each neighbour's terms are a row. Where every item has its
own neighbours, row p gathers the p-th of each item. This is where the scopes and orientations
differ, and nowhere later.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.buckets import row
from kpn_cli._kernels.compiling import kernel
from kpn_cli._kernels.csr import CSR, blank_csr, positions_in, starts_of
from kpn_cli.models.neighborhood.raters import DrawnRaters


class Contributions(NamedTuple):
    """`sources` lists each user's rows of `terms` in order, with their weights.

    Gathered rows have a weight for each term, in place of the row's. If `swapped`, the rows hold
    the weights, and `sources` the terms. Where each item draws its raters, `drawn` says which.
    """

    sources: CSR
    terms: CSR
    term_weights: NDArray[np.float64] = np.empty(0)
    swapped: bool = False
    drawn: DrawnRaters = DrawnRaters()

    def raised(self, weight_power: int, term_power: int) -> "Contributions":
        if weight_power == term_power == 1:
            return self
        powers = (term_power, weight_power) if self.swapped else (weight_power, term_power)
        sources, terms = (
            rows if power == 1 else rows.with_values(rows.values**power)
            for rows, power in zip(self[:2], powers, strict=True)
        )
        weights = self.term_weights**weight_power
        return self._replace(sources=sources, terms=terms, term_weights=weights)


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

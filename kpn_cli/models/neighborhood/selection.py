"""The paper's Algorithm 1, `Batch.choose`: take the k nearest candidates, or draw k of them.

The same code serves users and, item-based, items. The draws are Algorithm 2, in `sampling.py`.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.cells import row
from kpn_cli._kernels.compiling import kernel
from kpn_cli._kernels.csr import CSR, starts_of
from kpn_cli._kernels.linear import transposed
from kpn_cli._kernels.workspace import own_workspace
from kpn_cli.config.distributions import DISTRIBUTIONS
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.randomness import hashes, streams
from kpn_cli.models.neighborhood.parameters import Parameters
from kpn_cli.models.neighborhood.rank_weights import RankWeights
from kpn_cli.models.neighborhood.sampling import Draws, SamplingWeights, draw, shuffle
from kpn_cli.models.neighborhood.similarity import (
    UNCOUNTED,
    Correlations,
    Profiles,
    correlate,
    profiles_of,
    similarity_workspace,
)
from kpn_cli.models.neighborhood.weights import EVERYONE, Weighting, rank, weigh

_BATCH_LOAD = 250_000


class Population:
    """All the training users, or all the items, among whom these methods choose neighbours."""

    def __init__(
        self, train: Interactions, orientation: str, methods: Sequence[Parameters]
    ) -> None:
        catalog, self.seed = train.catalog, train.catalog.seed
        if orientation == "user":
            self.ratings, self.ids, self.ties = (
                train.scaled,
                train.user_ids,
                train.numbers.astype(np.uint32),
            )
            self.width = len(catalog)
        else:
            self.ratings, self.ids, self.ties = (
                transposed(train.scaled, len(catalog)),
                catalog.ids,
                catalog.ties,
            )
            self.width = len(train)
        self._column_sizes = np.bincount(self.ratings.columns, minlength=self.width)
        own = [method for method in methods if method.orientation == orientation]
        self.unit = catalog.unit
        self._idf = {m.idf: self._column_sizes.clip(1) ** -m.idf for m in own if m.idf}
        distinct = {(method.similarity, method.idf): method for method in own}
        self.profiles = {
            key: self.profiles_of(self.ratings, method).turned(self.width)
            for key, method in distinct.items()
        }
        # A cluster's workers know no plug-in's distribution but through this.
        self._distributions = {m.select: DISTRIBUTIONS[m.select] for m in own if m.by_rank}
        self._rank_weights: dict[tuple[Parameters, int], RankWeights] = {}

    def profiles_of(self, ratings: CSR, method: Parameters) -> Profiles:
        return profiles_of(ratings, method.similarity, self._idf.get(method.idf))

    def rank_weights(self, method: Parameters, k: int) -> RankWeights:
        if (method, k) not in self._rank_weights:
            self._rank_weights[method, k] = RankWeights(
                method, self._distributions[method.select], k
            )
        return self._rank_weights[method, k]

    def column_loads(self, amounts: NDArray[np.int64] | None = None) -> tuple[NDArray[Any], int]:
        """The members' `amounts`, or else their number: summed by column, and in all."""
        if amounts is None:
            return self._column_sizes, self.ratings.height
        each = np.repeat(amounts, self.ratings.sizes)
        return np.bincount(self.ratings.columns, each, self.width), int(amounts.sum())

    def reach(self, ratings: CSR) -> NDArray[np.int64]:
        """An upper bound on each row's number of candidates."""
        totals = ratings.per_row(np.add, self._column_sizes[ratings.columns])
        return np.minimum(totals, self.ratings.height)

    def batches(self, members: NDArray[np.int64]) -> Iterator["Batch"]:
        for rows in batch_slices(self.reach(self.ratings.select(members))):
            ids = [self.ids[member] for member in members[rows].tolist()]
            yield Batch(self, self.ratings.select(members[rows]), members[rows], ids)


def batch_slices(loads: NDArray[Any]) -> Iterator[slice]:
    """Runs whose loads fit in a core's cache. How members are batched never affects a result."""
    starts = np.flatnonzero(
        np.diff(starts_of(loads.astype(np.int64))[:-1] // _BATCH_LOAD, prepend=-1)
    )
    return itertools.starmap(slice, itertools.pairwise([*starts.tolist(), len(loads)]))


def ranks_needed(method: Parameters, count: int) -> int:
    """How far down its candidates must be ranked for a method to choose `count` of them."""
    if method.samples and not method.by_rank:
        return method.pool or 0
    return min(method.pool or EVERYONE, EVERYONE if method.by_rank else count)


class Batch:
    """Some who choose neighbours, with the work that their methods share done once.

    `numbers` are their places in the population, or -1.
    """

    def __init__(
        self, population: Population, ratings: CSR, numbers: NDArray[np.int64], ids: list[str]
    ) -> None:
        self.population, self._ratings, self._numbers, self._ids = population, ratings, numbers, ids
        self._workspace = own_workspace(similarity_workspace, population.ratings.height)
        self._correlations: dict[Any, Correlations] = {}
        self._candidates: dict[Any, CSR] = {}
        self._ranked: dict[Any, tuple[int, CSR]] = {}
        self._streams: dict[str, NDArray[np.uint64]] = {}

    def candidates(self, method: Parameters) -> CSR:
        """Each member's candidates with their weights, by ascending number."""
        key, population = candidates_key(method), self.population
        if key not in self._candidates:
            if key[0] not in self._correlations:
                self._correlations[key[0]] = correlate(
                    population.profiles_of(self._ratings, method),
                    self._numbers,
                    population.profiles[method.similarity, method.idf],
                    population.reach(self._ratings),
                    key[0][-1],
                    method.shrinkage and method.shrinkage / population.unit / population.unit,
                    self._workspace,
                )
            self._candidates[key] = weigh(self._correlations[key[0]], key[1])
        return self._candidates[key]

    def ranked(self, method: Parameters, depth: int) -> CSR:
        """The first `depth` candidates by rank. Asking for the deepest first ranks only once."""
        key = candidates_key(method)
        known_depth, known = self._ranked.get(key, (0, None))
        if known is None or known_depth < depth:
            known = rank(self.candidates(method), depth, self.population.ties, self._workspace)
            self._ranked[key] = depth, known
        elif known_depth > depth:
            return known.first(depth)
        return known

    @cached_property
    def _hashes(self) -> NDArray[np.uint64]:
        return hashes(self._ids)

    def streams(self, method: Parameters) -> NDArray[np.uint64]:
        """One per seed, distribution with its parameters as written, and member."""
        purpose = " ".join([method.select, *(f"{n}={text}" for n, text in method.parameters)])
        if purpose not in self._streams:
            self._streams[purpose] = streams(self.population.seed, purpose, self._hashes)
        return self._streams[purpose]

    def choose(self, method: Parameters, count: int) -> CSR:
        """Up to `count` neighbours of each member with their weights, in the order chosen."""
        depth = ranks_needed(method, count)
        eligible = self.ranked(method, depth) if depth else self.candidates(method)
        if not method.samples:
            return eligible
        if method.select == "uniform":
            return _picked(eligible, shuffle(eligible.sizes, count, self.streams(method)))
        if method.by_rank:
            weights = self.population.rank_weights(method, count).for_sizes(eligible.sizes)
        else:
            weights = SamplingWeights(
                eligible.starts[:-1], eligible.sizes, eligible.values, np.empty(0)
            )
        return _picked(eligible, draw(weights, count, self.streams(method)))


def candidates_key(method: Parameters) -> tuple[tuple[str, float, float, int], Weighting]:
    """Equal for methods that have the same candidates."""
    weighting = Weighting(method.furthest, method.weights == "shifted", method.significance)
    # Where nothing depends on the overlap, any r other than 0 shows that there is one.
    counts = method.min_overlap > 1 or method.significance > 1 or weighting.shifted
    overlap = method.min_overlap if counts else UNCOUNTED
    return (method.similarity, method.idf, method.shrinkage, overlap), weighting


def _picked(rows: CSR, draws: Draws) -> CSR:
    picked = CSR(draws.starts, np.empty_like(draws.positions), np.empty(len(draws.positions)))
    _pick(rows, draws.positions, picked)
    return picked


@kernel
def _pick(rows: CSR, positions: NDArray[np.uint32], picked: CSR) -> None:
    for member in range(len(rows.starts) - 1):
        columns, values = row(rows, member)
        for at in range(picked.starts[member], picked.starts[member + 1]):
            picked.columns[at], picked.values[at] = columns[positions[at]], values[positions[at]]

"""Choosing neighbours: the same code for users and, item-based, for items."""

import itertools
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.cells import row
from kpn_cli._kernels.compiling import kernel
from kpn_cli._kernels.csr import CSR, starts_of
from kpn_cli._kernels.workspace import own_workspace
from kpn_cli.config.methods import Method
from kpn_cli.data.randomness import hashes, streams
from kpn_cli.data.splits import Split
from kpn_cli.models.neighborhood.rank_weights import RankWeights
from kpn_cli.models.neighborhood.sampling import Draws, SamplingWeights, draw, shuffle
from kpn_cli.models.neighborhood.similarity import (
    UNCOUNTED,
    Correlations,
    Profiles,
    correlate,
    profiles_for,
    similarity_workspace,
)
from kpn_cli.models.neighborhood.weights import EVERYONE, Weighting, rank, weigh

_BATCH_LOAD = 250_000


class Population:
    """All the users, or all the items, among whom neighbours are chosen."""

    def __init__(
        self, ratings: CSR, width: int, ids: list[str], ties: NDArray[np.uint32], seed: int
    ) -> None:
        self.ratings, self.width, self.ties, self.seed = ratings, width, ties, seed
        self.hashes = hashes(ids)
        self._profiles: dict[str, Profiles] = {}
        self._rank_weights: dict[tuple[Method, int], RankWeights] = {}

    def profiles(self, similarity: str) -> Profiles:
        if similarity not in self._profiles:
            self._profiles[similarity] = profiles_for(similarity, self.ratings, self.width)
        return self._profiles[similarity]

    def rank_weights(self, method: Method, k: int) -> RankWeights:
        if (method, k) not in self._rank_weights:
            self._rank_weights[method, k] = RankWeights(method, k)
        return self._rank_weights[method, k]

    def over_others(self, amounts: NDArray[np.int64]) -> NDArray[np.int64]:
        """For each member, an upper bound on the sum of `amounts` over those that it meets."""
        ratings = self.ratings
        per_column = np.bincount(ratings.columns, np.repeat(amounts, ratings.sizes), self.width)
        totals = ratings.per_row(np.add, per_column[ratings.columns])
        return np.minimum(totals, amounts.sum()).astype(np.int64)

    @cached_property
    def reach(self) -> NDArray[np.int64]:
        """An upper bound on each member's number of candidates."""
        return self.over_others(np.ones(self.ratings.height, np.int64))

    def batches(
        self, members: NDArray[np.int64], loads: NDArray[np.int64] | None = None
    ) -> Iterator[tuple[int, "Batch"]]:
        """Runs of members whose `loads`, by default their reach, fit in a core's cache.

        Each comes with its start. How members are batched never affects a result.
        """
        own_loads = (self.reach if loads is None else loads)[members]
        starts = np.flatnonzero(np.diff(starts_of(own_loads)[:-1] // _BATCH_LOAD, prepend=-1))
        for start, stop in itertools.pairwise([*starts.tolist(), len(members)]):
            yield start, Batch(self, members[start:stop])


def users_of(split: Split) -> Population:
    ties = np.arange(split.train.height, dtype=np.uint32)
    return Population(split.scaled[0], len(split.item_ids), split.user_ids, ties, split.seed)


def items_of(split: Split) -> Population:
    ratings = split.scaled[0].transposed(len(split.item_ids))
    return Population(ratings, split.train.height, split.item_ids, split.item_ties, split.seed)


def ranks_needed(method: Method, count: int) -> int:
    """How far down its candidates must be ranked for a method to choose `count` of them."""
    if method.samples and not method.by_rank:
        return method.pool or 0
    return min(method.pool or EVERYONE, EVERYONE if method.by_rank else count)


class Batch:
    """Some members of a population, with the work that their methods share done once."""

    def __init__(self, population: Population, members: NDArray[np.int64]) -> None:
        self.population, self.members = population, members
        self._workspace = own_workspace(similarity_workspace, population.ratings.height)
        self._correlations: dict[tuple[str, int], Correlations] = {}
        self._candidates: dict[tuple[str, int, Weighting], CSR] = {}
        self._ranked: dict[tuple[str, int, Weighting], tuple[int, CSR]] = {}
        self._streams: dict[str, NDArray[np.uint64]] = {}

    def candidates(self, method: Method) -> CSR:
        """Each member's candidates with their weights, by ascending number."""
        key = candidates_key(method)
        if key not in self._candidates:
            if key[:2] not in self._correlations:
                profiles = self.population.profiles(method.similarity)
                reach = self.population.reach[self.members]
                self._correlations[key[:2]] = correlate(
                    profiles, self.members, reach, key[1], self._workspace
                )
            self._candidates[key] = weigh(self._correlations[key[:2]], key[2])
        return self._candidates[key]

    def ranked(self, method: Method, depth: int) -> CSR:
        """The first `depth` candidates by rank. Asking for the deepest first ranks only once."""
        key = candidates_key(method)
        known_depth, known = self._ranked.get(key, (0, None))
        if known is None or known_depth < depth:
            known = rank(self.candidates(method), depth, self.population.ties, self._workspace)
            self._ranked[key] = depth, known
        elif known_depth > depth:
            return known.first(depth)
        return known

    def streams(self, method: Method) -> NDArray[np.uint64]:
        """One per seed, distribution with its parameters as written, and member."""
        purpose = " ".join([str(method.select), *(f"{n}={text}" for n, text in method.parameters)])
        if purpose not in self._streams:
            own_hashes = self.population.hashes[self.members]
            self._streams[purpose] = streams(self.population.seed, purpose, own_hashes)
        return self._streams[purpose]

    def choose(self, method: Method, count: int) -> CSR:
        """Up to `count` neighbours of each member with their weights, in the order chosen."""
        depth = ranks_needed(method, count)
        eligible = self.ranked(method, depth) if depth else self.candidates(method)
        if not method.samples:
            return eligible
        if method.select == "uniform":
            return _picked(eligible, shuffle(eligible.sizes, count, self.streams(method)))
        if method.by_rank:
            urns = self.population.rank_weights(method, count).urns(eligible.sizes)
        else:
            urns = SamplingWeights(
                eligible.starts[:-1], eligible.sizes, eligible.values, np.empty(0)
            )
        return _picked(eligible, draw(urns, count, self.streams(method)))


def candidates_key(method: Method) -> tuple[str, int, Weighting]:
    """Equal for methods that have the same candidates."""
    weighting = Weighting(method.furthest, method.weights == "shifted", method.significance)
    # Where nothing depends on the overlap, any r other than 0 shows that there is one.
    counts = method.min_overlap > 1 or method.significance > 1 or weighting.shifted
    return method.similarity, method.min_overlap if counts else UNCOUNTED, weighting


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

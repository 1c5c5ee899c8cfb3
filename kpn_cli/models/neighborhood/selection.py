"""The paper's Algorithm 1, `Batch.choose`: take the k nearest candidates, or draw k of them.

The same code serves users and, item-based, items. The draws are Algorithm 2, in `sampling.py`.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.buckets import row
from kpn_cli._kernels.compiling import kernel
from kpn_cli._kernels.csr import CSR, starts_of
from kpn_cli._kernels.workspace import thread_workspace
from kpn_cli.data.randomness import hashes, streams
from kpn_cli.models.neighborhood.decorrelation import decorrelated
from kpn_cli.models.neighborhood.parameters import Parameters
from kpn_cli.models.neighborhood.population import Population, ProfileSpace, space_key
from kpn_cli.models.neighborhood.sampling import Draws, SamplingWeights, draw, shuffle
from kpn_cli.models.neighborhood.similarity import (
    UNCOUNTED,
    Correlations,
    Limits,
    Profiles,
    correlate,
    similarity_workspace,
)
from kpn_cli.models.neighborhood.weights import EVERYONE, Weighting, rank, weigh

_BATCH_LOAD = 250_000


Depths = Mapping[Any, int]


def batches_of(
    population: Population, members: NDArray[np.int64], depths: Depths | None = None
) -> Iterator["Batch"]:
    ratings, depths = population.ratings.select(members), depths or {}
    for rows in batch_slices(ratings, [population.column_loads], depths):
        ids = [population.ids[member] for member in members[rows].tolist()]
        batch = ratings.select(np.arange(rows.start, rows.stop))
        yield Batch(population, batch, members[rows], ids, depths)


def batch_slices(
    ratings: CSR, loads: Sequence[tuple[NDArray[Any], float]], depths: Depths
) -> Iterator[slice]:
    """Runs of rows whose work fits in a core's cache. How they are batched never affects a result.

    A row's load is the largest of several sums over its columns, each with an upper limit.
    """
    if ratings.height == 1 or (ratings.height and not loads):
        return iter([slice(0, ratings.height)])
    if not ratings.height:
        return iter([])
    sums = [
        ratings.per_row(np.add, by_column[ratings.columns]).clip(0, most)
        for by_column, most in loads
    ]
    before = starts_of(np.max(sums, axis=0).astype(np.int64))[:-1]
    # Where only the nearest are kept, most candidates are never written down.
    limit = _BATCH_LOAD * (8 if depths and all(depths.values()) else 1)
    starts = np.flatnonzero(np.diff(before // limit, prepend=-1))
    return itertools.starmap(slice, itertools.pairwise([*starts.tolist(), ratings.height]))


def ranks_needed(method: Parameters, count: int) -> int:
    """How far down its candidates must be ranked for a method to choose `count` of them."""
    if method.samples and not method.by_rank:
        return method.pool or 0
    return min(method.pool or EVERYONE, EVERYONE if method.by_rank else count)


def depths_of(choices: Iterable[tuple[Parameters, int]]) -> Depths:
    """For each kind of correlation, how many of the largest the methods need; 0 for all."""
    needs: dict[Any, list[int]] = {}
    for method, count in choices:
        key, weighting = candidates_key(method)
        rises_with_r = weighting == Weighting(furthest=False, shifted=False, significance=1)
        needs.setdefault(key, []).append(rises_with_r and ranks_needed(method, count) % EVERYONE)
    return {key: min(depths) and max(depths) for key, depths in needs.items()}


class Batch:
    """A few users or items that choose neighbours. Work that their methods share is done once.

    `numbers` are their places in the population, or -1. `selves` are the places that they must
    not choose, where those are not their `numbers`.
    """

    def __init__(
        self,
        population: Population,
        ratings: CSR,
        numbers: NDArray[np.int64],
        ids: list[str],
        depths: Depths,
        selves: NDArray[np.int64] | None = None,
    ) -> None:
        self._depths, self._selves = depths, numbers if selves is None else selves
        self.population, self._ratings, self._numbers, self._ids = population, ratings, numbers, ids
        self._workspace = thread_workspace(similarity_workspace, population.ratings.height)
        self._target_profiles: dict[Any, Profiles] = {}
        self._correlations: dict[Any, Correlations] = {}
        self._candidates: dict[Any, CSR] = {}
        self._ranked: dict[Any, tuple[int, CSR]] = {}
        self._decorrelated: dict[Any, CSR] = {}
        self._streams: dict[str, NDArray[np.uint64]] = {}

    def _profiles(self, method: Parameters) -> tuple[ProfileSpace, Profiles]:
        key = space_key(method)
        if key not in self._target_profiles:
            self._target_profiles[key] = self.population.spaces[key].of(
                self._ratings, self._numbers
            )
        return self.population.spaces[key], self._target_profiles[key]

    def _correlated(self, method: Parameters) -> Correlations:
        key, unit = candidates_key(method)[0], self.population.unit
        if key not in self._correlations:
            space, targets = self._profiles(method)
            limits = Limits(key[-1], method.shrinkage / unit / unit, self._depths.get(key, 0))
            self._correlations[key] = correlate(
                targets,
                self._selves,
                space.by_column,
                space.reach(targets.rows),
                limits,
                self._workspace,
            )
        return self._correlations[key]

    def candidates(self, method: Parameters) -> CSR:
        """Each member's candidates with their weights: all by ascending number, or the nearest."""
        key = candidates_key(method)
        if key not in self._candidates:
            self._candidates[key] = weigh(self._correlated(method), key[1])
        return self._candidates[key]

    def candidate_counts(self, method: Parameters) -> NDArray[np.int64]:
        if self._depths.get(candidates_key(method)[0]):
            return self._correlated(method).positive
        return self.candidates(method).sizes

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

    def neighbors(self, method: Parameters, count: int) -> CSR:
        """Those that `choose` gives, with their final weights."""
        if not method.decorrelate:
            return self.rescaled(method, self.choose(method, count))
        # A half-life changes no weight.
        key = method.model_copy(update={"half_life": None}), count
        if key not in self._decorrelated:
            chosen, space = self.choose(method, count), self._profiles(method)[0]
            solved = decorrelated(chosen, space.members.rows, space.width, method.decorrelate)
            self._decorrelated[key] = self.rescaled(method, solved)
        return self._decorrelated[key]

    def rescaled(self, method: Parameters, chosen: CSR) -> CSR:
        """With `rescale`, w x |the chooser's profile| / |the neighbour's profile|."""
        if not method.rescale:
            return chosen
        space, targets = self._profiles(method)
        ratios = np.repeat(targets.lengths, chosen.sizes) / space.members.lengths[chosen.columns]
        return chosen.with_values(chosen.values * ratios)


def candidates_key(method: Parameters) -> tuple[tuple[Any, float, int], Weighting]:
    """Equal for methods that have the same candidates."""
    weighting = Weighting(method.furthest, method.weights == "shifted", method.significance)
    # Where nothing depends on the overlap, any r other than 0 shows that there is one.
    counts = method.min_overlap > 1 or method.significance > 1 or weighting.shifted
    overlap = method.min_overlap if counts else UNCOUNTED
    return (space_key(method), method.shrinkage, overlap), weighting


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

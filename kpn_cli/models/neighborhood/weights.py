"""From correlations to candidates: their weights, and their ranks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.buckets import row
from kpn_cli._kernels.compiling import kernel
from kpn_cli._kernels.csr import CSR, blank_csr
from kpn_cli._kernels.shortlist import ABSENT, Shortlist, shortlist
from kpn_cli._kernels.sorting import Sorter, sort_best
from kpn_cli.models.neighborhood.similarity import UNITS, Correlations, SimilarityWorkspace

EVERYONE = 2**31


class Weighting(NamedTuple):
    furthest: bool
    shifted: bool
    significance: int


def weigh(correlations: Correlations, weighting: Weighting) -> CSR:
    """w = ((1 + r) / 2 or max(r, 0)) x min(c, significance) / significance, kept where above 0."""
    starts, others, _ = correlations.others
    weighed = CSR(starts, others[: starts[-1]], np.empty(starts[-1]))
    if _weigh(correlations, weighting, weighed.values) == len(weighed.values):
        return weighed
    candidates = CSR(np.zeros_like(starts), np.empty_like(weighed.columns), weighed.values)
    _keep_positive(weighed, candidates)
    total = candidates.starts[-1]
    return CSR(candidates.starts, candidates.columns[:total], candidates.values[:total])


@kernel
def _weigh(correlations: Correlations, weighting: Weighting, weights: NDArray[np.float64]) -> int:
    """Returns the number of weights above 0."""
    sign = -1.0 if weighting.furthest else 1.0
    shift = UNITS if weighting.shifted else 0.0
    significance = np.float64(weighting.significance)
    divisor = 2 * significance if weighting.shifted else significance
    positive = 0
    for at in range(len(weights)):
        overlap = np.float64(correlations.overlaps[at])
        support = overlap if overlap < significance else significance
        units = np.rint((shift + sign * correlations.others.values[at]) * support / divisor)
        weights[at] = units / UNITS
        positive += units > 0
    return positive


@kernel
def _keep_positive(weighed: CSR, kept: CSR) -> None:
    count = np.uint64(0)
    for profile in range(len(weighed.starts) - 1):
        others, weights = row(weighed, profile)
        for at in range(len(others)):
            weight = weights[at]
            kept.columns[count], kept.values[count] = others[at], weight
            count += np.uint64(weight > 0)
        kept.starts[profile + 1] = count


def rank(candidates: CSR, depth: int, ties: NDArray[np.uint32], work: SimilarityWorkspace) -> CSR:
    """Each row's first `depth` candidates, by falling weight and then in tie order."""
    ranked = blank_csr(np.minimum(candidates.sizes, depth))
    _rank(candidates, ties, work.short, work.sorter, ranked)
    return ranked


@kernel
def _rank(
    candidates: CSR, ties: NDArray[np.uint32], short: Shortlist, sorter: Sorter, ranked: CSR
) -> None:
    for profile in range(len(candidates.starts) - 1):
        others, weights = row(candidates, profile)
        best, best_weights = row(ranked, profile)
        for at in range(len(weights)):
            short.rough[at] = weights[at]
        places = short.places[
            : shortlist(short, short.rough[: len(weights)], len(best), 0.0, ABSENT)
        ]
        for at in range(len(places)):
            sorter.values[at] = np.rint(weights[places[at]] * UNITS)
            sorter.ties[at] = ties[others[places[at]]]
        sort_best(sorter, len(places), len(best))
        for at in range(len(best)):
            place = places[sorter.order[at]]
            best[at], best_weights[at] = others[place], weights[place]

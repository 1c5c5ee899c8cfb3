"""From correlations to candidates: their weights, and their ranks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.data.rows import Rows, blank_rows
from kpn_cli.kernels import kernel
from kpn_cli.neighbors.cells import row
from kpn_cli.neighbors.ordering import Sorter, index_in, shortlist, sort_best, tag_of
from kpn_cli.neighbors.similarity import UNITS, Correlations

EVERYONE = 2**31


class Weighting(NamedTuple):
    furthest: bool
    shifted: bool
    significance: int


def weigh(correlations: Correlations, weighting: Weighting) -> Rows:
    """w = ((1 + r) / 2 or max(r, 0)) x min(c, significance) / significance, kept where above 0."""
    candidates = blank_rows(correlations.others.sizes)
    _weigh(correlations, weighting, candidates)
    total = candidates.starts[-1]
    return Rows(candidates.starts, candidates.columns[:total], candidates.values[:total])


@kernel
def _weigh(correlations: Correlations, weighting: Weighting, candidates: Rows) -> None:
    others, weights = correlations.others, candidates.values
    sign = -1.0 if weighting.furthest else 1.0
    shift = UNITS if weighting.shifted else 0.0
    significance = np.float64(weighting.significance)
    divisor = 2 * significance if weighting.shifted else significance
    for at in range(len(weights)):
        overlap = np.float64(correlations.overlaps[at])
        support = overlap if overlap < significance else significance
        weights[at] = np.rint((shift + sign * others.values[at]) * support / divisor) / UNITS
    count = np.uint64(0)
    for profile in range(len(others.starts) - 1):
        for at in range(np.uint64(others.starts[profile]), np.uint64(others.starts[profile + 1])):
            weight = weights[at]
            candidates.columns[count], weights[count] = others.columns[at], weight
            count += np.uint64(weight > 0)
        candidates.starts[profile + 1] = count


def rank(candidates: Rows, depth: int, ties: NDArray[np.uint32], room: Sorter) -> Rows:
    """Each row's first `depth` candidates, by falling weight and then in tie order."""
    ranked = blank_rows(np.minimum(candidates.sizes, depth))
    _rank(candidates, ties, room, ranked)
    return ranked


@kernel
def _rank(candidates: Rows, ties: NDArray[np.uint32], room: Sorter, ranked: Rows) -> None:
    for profile in range(len(candidates.starts) - 1):
        others, weights = row(candidates, profile)
        best, best_weights = row(ranked, profile)
        for at in range(len(weights)):
            room.rough[at] = weights[at]
        contenders = room.shortlist[: shortlist(room, len(weights), len(best))]
        for at in range(len(contenders)):
            other = others[contenders[at]]
            room.values[at], room.tags[at] = weights[contenders[at]], tag_of(ties[other], other)
        sort_best(room, len(contenders), len(best))
        for at in range(len(best)):
            best[at], best_weights[at] = index_in(room.tags[at]), room.values[at]

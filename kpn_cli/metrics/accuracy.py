"""How well lists find the relevant items. A per-user metric is NaN for users that it leaves out."""

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import positions_in
from kpn_cli.metrics.tally import Tally, ratio

Values = NDArray[np.float64]


def _relevant(tally: Tally) -> Values:
    """[user, 1]: the number of relevant items, or NaN for a user without any."""
    return np.where(tally.relevant_counts > 0, tally.relevant_counts, np.nan)[:, None]


def _where_relevant(tally: Tally, values: Values) -> Values:
    return np.where(tally.relevant_counts[:, None] > 0, values, np.nan)


def _hit_numbers(tally: Tally) -> NDArray[np.int64]:
    """1 for a user's first hit, 2 for the second, and so on."""
    return positions_in(np.bincount(tally.hits.users)) + 1


def precision(tally: Tally) -> Values:
    """hits / l"""
    return _where_relevant(tally, tally.hit_counts / tally.lengths)


def recall(tally: Tally) -> Values:
    """hits / relevant"""
    return tally.hit_counts / _relevant(tally)


def f1(tally: Tally) -> Values:
    """2 hits / (l + relevant)"""
    return 2 * tally.hit_counts / (tally.lengths + _relevant(tally))


def hit_rate(tally: Tally) -> Values:
    """1 for a list with a hit."""
    return _where_relevant(tally, np.minimum(tally.hit_counts, 1))


def reciprocal_rank(tally: Tally) -> Values:
    """1 / the rank of the first hit, or 0."""
    users, positions, _ = tally.hits
    first_hits = (_hit_numbers(tally) == 1) / (positions + 1)
    return _where_relevant(tally, tally.truth.within_lengths(users, positions, first_hits))


def average_precision(tally: Tally) -> Values:
    """The sum of the precision at each hit / relevant."""
    users, positions, _ = tally.hits
    precisions = _hit_numbers(tally) / (positions + 1)
    return tally.truth.within_lengths(users, positions, precisions) / _relevant(tally)


def ndcg(tally: Tally) -> Values:
    """DCG / the DCG of the user's best l test ratings."""
    return ratio(tally.truth.dcg(*tally.hits), tally.truth.ideal_dcg * tally.evaluated[:, None])


def ndcg_of_third(third: int, tally: Tally) -> Values:
    """nDCG for the light (0), medium (1) or heavy (2) third of the users."""
    return np.where(tally.truth.activity[:, None] == third, ndcg(tally), np.nan)


def f1_pooled(tally: Tally) -> Values:
    """2 x all hits / (l x users + all relevant)"""
    relevant = tally.relevant_counts.sum()
    slots = tally.lengths * len(tally.users) + relevant
    return ratio(2 * tally.hit_counts.sum(axis=0), slots * (relevant > 0))


def ndcg_pooled(tally: Tally) -> Values:
    """The nDCG of one list that holds, at each position, the mean gain of all the hits there.

    With equal gains it would be 1 for any lists that have a hit at each position, so it is NaN.
    """
    if not tally.relevant_counts.any() or tally.truth.has_equal_gains:
        return np.full(len(tally.lengths), np.nan)
    _, positions, gains = tally.hits
    width = max(100, tally.lengths[-1])
    means = np.bincount(positions, gains, width) / np.bincount(positions, None, width).clip(1)
    discounts = 1 / np.log2(np.arange(1, width + 1).clip(2))
    values = []
    for l in tally.lengths:
        ideal = (np.sort(means[: max(100, l)])[::-1][:l] * discounts[:l]).sum()
        values.append((means[:l] * discounts[:l]).sum() / ideal if ideal > 0 else 0.0)
    return np.array(values)

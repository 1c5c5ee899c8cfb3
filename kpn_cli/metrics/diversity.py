"""How widely and how evenly lists spread over the catalogue."""

import numpy as np
from numpy.typing import NDArray

from kpn_cli.metrics.tally import Tally, ratio

Values = NDArray[np.float64]


def aggregate_diversity(tally: Tally) -> Values:
    """distinct listed items / N"""
    return np.array([len(keys) for keys, _ in tally.standings]) / len(tally.truth.popularity)


def gini(tally: Tally) -> Values:
    """The sum of (2j - N - 1) x count_j over the counts sorted upward, / (N x their total)."""
    items = len(tally.truth.popularity)
    factors = 2 * np.arange(1, items + 1) - items - 1
    # Items never listed come first, and add nothing.
    sums = [factors[items - len(keys) :] @ (keys >> 32) for keys, _ in tally.standings]
    return ratio(np.array(sums), items * tally.listed)


def novelty(tally: Tally) -> Values:
    """The mean of -log2(raters / users) over listed items."""
    surprise = np.log2(len(tally.truth.train) / tally.truth.popularity)
    return ratio(np.array([(counts * surprise).sum() for counts in tally.listings]), tally.listed)


def average_popularity(tally: Tally) -> Values:
    """The mean number of training ratings of a listed item."""
    return ratio(tally.listings @ tally.truth.popularity, tally.listed)


def entropy(tally: Tally) -> Values:
    """-the sum of p log2 p, where p is an item's share of the listings."""
    counts = [keys >> 32 for keys, _ in tally.standings]
    sums = [(listings * np.log2(listings.sum() / listings)).sum() for listings in counts]
    return ratio(np.array(sums), tally.listed)


def tail_share(tally: Tally) -> Values:
    """The share of listed items that are outside the most rated fifth."""
    return ratio(tally.listings[:, tally.truth.head_size :].sum(axis=1), tally.listed)


def list_fill(tally: Tally) -> Values:
    """listed / (l x users)"""
    return ratio(tally.listed, tally.lengths * len(tally.users))

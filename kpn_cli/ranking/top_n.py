"""From one user's scores to top lists, under each of several discounts and directions.

A model estimates all its scores in single precision, and gives exact ones only for the few items
that `shortlist_items` keeps. `write_list` then orders those.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.compiling import inlined, subkernel
from kpn_cli._kernels.csr import CSR, starts_of
from kpn_cli._kernels.shortlist import ABSENT, Shortlist, shortlist, shortlist_workspace
from kpn_cli._kernels.sorting import Sorter, sort_best, sorter
from kpn_cli.config.methods import Method, seconds_of
from kpn_cli.data.interactions import Interactions

NO_ITEM = -1
# Scores keep 30 of a double's 52 binary digits, so that those that are equal on paper tie exactly.
PRECISION = 2.0**-30
_DROPPED_BITS = 22


class Lists(NamedTuple):
    """`items[setting, user]`, padded with NO_ITEM, and their `scores`.

    A model that chooses neighbours adds `candidates[setting, user]`: how many there were.
    """

    items: NDArray[np.int32]
    scores: NDArray[np.float64]
    candidates: NDArray[np.int64]

    def as_csr(self, setting: int) -> CSR:
        listed = self.items[setting] >= 0
        items = self.items[setting][listed].astype(np.uint32)
        return CSR(starts_of(listed.sum(axis=1)), items, self.scores[setting][listed])


def list_type(items: int) -> np.dtype[Any]:
    """The narrowest type in which lists on so many items are stored."""
    return np.dtype("<i2" if items < 2**15 else "<i4")


def blank_lists(settings: int, users: int, n: int) -> Lists:
    shape = settings, users, n
    return Lists(np.empty(shape, np.int32), np.empty(shape), np.zeros(shape[:2], np.int64))


class Rankings(NamedTuple):
    """Ranking r lists by falling `signs[r]` x score x `factors[rows[r], item]`.

    A factor of NaN excludes an item. `plain[r]` says that sign and factors are all 1. Scores may be
    `predictions` of ratings. Those of 0 or less are listed only under `any_sign`.
    """

    signs: NDArray[np.float64]
    rows: NDArray[np.int64]
    plain: NDArray[np.bool_]
    factors: NDArray[np.float64]
    ties: NDArray[np.uint32]
    predictions: bool
    any_sign: bool

    def within(self, allowed: NDArray[np.bool_] | None) -> "Rankings":
        if allowed is None:
            return self
        factors = np.where(allowed, self.factors, np.nan)
        return self._replace(factors=factors, plain=np.zeros_like(self.plain))


def rankings_of(methods: Sequence[Method], train: Interactions, tables: dict[Any, Any]) -> Rankings:
    """`tables` keeps the factors for further calls."""
    keys = [(method.popularity_discount, method.trend) for method in methods]
    if (distinct := tuple(dict.fromkeys(keys))) not in tables:
        tables[distinct] = np.array([item_factors(train, *key) for key in distinct])
    signs, rows = (
        np.array([m.sign for m in methods]),
        np.array([distinct.index(key) for key in keys]),
    )
    plain = (signs > 0) & [not any(key) for key in keys]
    averages = methods[0].averages
    return Rankings(signs, rows, plain, tables[distinct], train.catalog.ties, averages, averages)


def item_factors(
    train: Interactions, discount: float, half_life: str | None
) -> NDArray[np.float64]:
    """popularity^-discount, times the item's trend."""
    factors = train.catalog.popularity.astype(np.float64) ** -discount
    return factors * train.trends(seconds_of(half_life)) if half_life else factors


class RankingWorkspace(NamedTuple):
    """A model fills `estimates` by bucket, with ABSENT for no score, and `scores` by shortlist."""

    estimates: NDArray[np.float32]
    scores: NDArray[np.float64]
    shortlist: Shortlist
    sorter: Sorter


def ranking_workspace(items: int) -> RankingWorkspace:
    estimates = np.empty(items, np.float32)
    return RankingWorkspace(estimates, np.empty(items), shortlist_workspace(items), sorter(items))


@inlined
def sort_key(score: float, predictions: bool) -> Any:
    """A whole number that rises with the score, in steps of 2^-30 x |score|.

    Deviations from a mean cancel, so a prediction is only as precise as the smallest rating, 1.
    """
    floor = np.float64(predictions)
    bits = np.float64(abs(score) + floor).view(np.int64) - np.float64(floor).view(np.int64)
    steps = np.float64((bits + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS)
    return -steps if score < 0 else steps


@subkernel
def shortlist_items(
    rankings: Rankings, r: int, items: NDArray[np.uint32], n: int, work: RankingWorkspace
) -> int:
    """Counts the buckets that may be among the best n, and notes them in `work.shortlist.places`.

    `items` has each bucket's item.
    """
    sign, estimates = rankings.signs[r], work.estimates[: len(items)]
    if not rankings.plain[r]:
        factors, adjusted = rankings.factors[rankings.rows[r]], work.shortlist.rough[: len(items)]
        for bucket in range(len(items)):
            # With a bucket for each item, the factors are in order, and the loop vectorises.
            factor = factors[bucket] if len(items) == len(factors) else factors[items[bucket]]
            value = np.float32(sign * estimates[bucket] * factor)
            adjusted[bucket] = value if (estimates[bucket] > ABSENT) & (value == value) else ABSENT
        estimates = adjusted
    least = ABSENT if rankings.any_sign or sign < 0 else np.float32(0)
    return shortlist(work.shortlist, estimates, n, 2 * PRECISION * rankings.predictions, least)


@subkernel
def write_list(
    rankings: Rankings,
    r: int,
    items: NDArray[np.uint32],
    buckets: NDArray[np.uint32],
    work: RankingWorkspace,
    listed: NDArray[np.int32],
    scores: NDArray[np.float64],
) -> None:
    """`work.scores` has the shortlisted `buckets`' exact scores. Tied items show one score."""
    sign, factors, order = rankings.signs[r], rankings.factors[rankings.rows[r]], work.sorter
    count = np.uint64(0)
    for at in range(len(buckets)):
        item = items[buckets[at]]
        score = work.scores[at] if rankings.plain[r] else work.scores[at] * factors[item]
        buckets[count], work.scores[count], order.ties[count] = item, score, rankings.ties[item]
        order.values[count] = sort_key(sign * score, rankings.predictions)
        # A score of 0 or less is no reason to recommend.
        count += np.uint64((score > 0) | (sign < 0) | rankings.any_sign)
    found: Any = np.int64(count)
    size = min(found, len(listed))
    sort_best(order, found, size)
    last_key = last_score = np.nan
    for at in range(size):
        entry = order.order[at]
        last_score = last_score if order.values[entry] == last_key else work.scores[entry]
        listed[at], scores[at], last_key = buckets[entry], last_score, order.values[entry]
    for at in range(size, len(listed)):
        listed[at], scores[at] = NO_ITEM, np.nan

"""The chance that an item is in a user's next orders: one logistic regression.

It is fitted on the last stretch of the training orders, from features as they stood before it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from kpn_cli._kernels.csr import CSR, blank_csr, pair_keys, positions_in, starts_of
from kpn_cli.config.methods import Setting
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.orders import Orders
from kpn_cli.errors import KpnError
from kpn_cli.models.favorites import OfOrders, Sales, best_sellers, by_pair, pair_sums
from kpn_cli.models.interface import Fitted, Model
from kpn_cli.models.neighborhood.model import Neighborhood
from kpn_cli.ranking.matrices import lists_of
from kpn_cli.ranking.top_n import Lists, rankings_of
from kpn_cli.workers import Threads, blocks_of, in_order

Values = NDArray[np.float64]

# A user's candidates, and the neighbours behind the second kind.
FAVORITES, OF_NEIGHBORS, BEST_SELLERS, NEIGHBORS = 100, 60, 40, 100
# The neighbours' score is known for so many of their best items.
SCORED = 200
FEATURES = 17
# In days, without a `half_life`; and in orders, for the second decay.
USUAL_HALF_LIFE, ORDERS_HALF_LIFE = 60, 3
# The share of the lines that the last stretch has, and the most of its users that are fitted on.
STRETCH, MOST_USERS = 0.2, 3000
PENALTY, _MOST_STEPS = 1.0, 50


class NextOrder(Model):
    """Learns the chance of a purchase from the user's orders, their neighbours' and the sales."""

    Parameters = OfOrders

    @classmethod
    def group_of(cls, setting: Setting) -> Any:
        return setting.parameters.scoring

    @classmethod
    def lacks(cls, train: Interactions) -> str:
        assert train.orders
        return "" if train.orders.lines.values.any() else "a user with a second order"

    def fit(self, train: Interactions, settings: Sequence[Setting]) -> Fitted:
        orders, method, threads = train.orders, settings[0].parameters, self.workers.local
        assert orders
        days = method.days if method.half_life else USUAL_HALF_LIFE
        weights = self.learned.dense(
            "weights", (FEATURES,), lambda: logistic(*examples(train, orders, days, threads))
        )
        return _Chances(Features(train, orders, days, threads), weights, train, settings)


class Features:
    """From everyone's `orders`. A purchase `days` old counts half."""

    def __init__(self, train: Interactions, orders: Orders, days: float, threads: Threads) -> None:
        size, self._days = len(train.catalog), days
        self.sales = sales = Sales(orders, size)
        self._sellers = best_sellers(sales, train.catalog.ties)[:BEST_SELLERS]
        had, firsts = by_pair(orders.lines)
        bought, buyers = (
            np.bincount(had.columns, had.values, size),
            np.bincount(had.columns, None, size),
        )
        self._recent, self._overall = (
            np.log((counts + 0.1) / (counts.mean() + 0.1)) for counts in (sales.recent, bought)
        )
        # How often its buyers buy it again, drawn towards the rate of all items.
        again = np.bincount(had.columns, had.values > 1, size)
        self._again = (again + 5 * again.sum() / max(buyers.sum(), 1)) / (buyers + 5)
        setting = Setting("", NEIGHBORS, Neighborhood.Parameters(select="nearest"))
        users = _as_ratings(train, had, pair_sums(sales.decay(orders, days), firsts))
        self._neighbors = Neighborhood(threads).fit(users, [setting])

    def __call__(self, histories: Interactions, orders: Orders) -> tuple[CSR, Values]:
        """Each user's candidates, ascending, and [feature, candidate]."""
        (had, firsts), lines, height = by_pair(orders.lines), orders.lines, len(histories)
        decay, by_orders = (
            self.sales.decay(orders, self._days),
            np.exp2(-lines.values / ORDERS_HALF_LIFE),
        )
        decayed, owners = pair_sums(decay, firsts), had.owners()
        users = _as_ratings(histories, had, decayed)
        near = self._neighbors.top_n(users, min(SCORED, len(users.catalog))).as_csr(0)
        own, theirs = pair_keys(owners, had.columns), pair_keys(near.owners(), near.columns)
        favorites = own[np.lexsort((-decayed, owners))][positions_in(had.sizes) < FAVORITES]
        sellers = (np.arange(height)[:, None] << 32 | self._sellers).ravel()
        keys = np.unique(
            np.concatenate([favorites, theirs[positions_in(near.sizes) < OF_NEIGHBORS], sellers])
        )
        rows, items = keys >> 32, (keys & 0xFFFFFFFF).astype(np.uint32)

        order_counts = lines.per_row(np.maximum, lines.values + 1)
        of_had = [
            np.ones(len(own)),
            np.log1p(had.values),
            np.log1p(decayed),
            np.log1p(pair_sums(by_orders, firsts)),
            had.values / order_counts[owners],
            decay[firsts],
            self._again[had.columns],
            self._recent[had.columns],
            np.log(order_counts[owners]),
            np.log(had.sizes[owners]),
        ]
        table = np.zeros((FEATURES, len(keys)))
        places, is_candidate = _places(keys, own)
        table[:10, places] = np.array(of_had)[:, is_candidate]
        places, is_candidate = _places(keys, theirs)
        best = near.values[near.starts[near.owners()]]
        table[10, places] = np.log1p(10 * near.values / best)[is_candidate]
        table[11], table[12] = self._recent[items], self._overall[items]
        table[13], table[14] = np.log1p(order_counts)[rows], np.log1p(had.sizes)[rows]
        table[15], table[16] = table[0] * table[10], 1
        return CSR(
            starts_of(np.bincount(rows, minlength=height)), items, np.empty(len(keys))
        ), table


def _as_ratings(users: Interactions, had: CSR, decayed: Values) -> Interactions:
    ratings, nothing = had.with_values(np.log1p(decayed)), blank_csr(0 * had.sizes)
    return replace(
        users,
        ratings=ratings,
        scaled=ratings,
        excluded=nothing,
        allowed=None,
        times=None,
        orders=None,
    )


def _places(keys: NDArray[np.int64], wanted: NDArray[np.int64]) -> tuple[Any, Any]:
    """Among ascending keys: the places of the wanted ones that are there, and which those are."""
    places = np.searchsorted(keys, wanted)
    is_there = np.append(keys, -1)[places] == wanted
    return places[is_there], is_there


def last_stretch(orders: Orders) -> NDArray[np.bool_]:
    """Which lines are the latest share of all.

    Without dates, or where few users return in that time, they are each user's last order.
    """
    lines, times = orders
    last_orders = (lines.values == 0) & (lines.per_row(np.maximum, lines.values) > 0)[
        lines.owners()
    ]
    if not orders.has_dates:
        return last_orders
    is_late = times >= np.sort(times)[int((1 - STRETCH) * len(times))]
    returning = lines.per_row(np.maximum, is_late) & lines.per_row(np.maximum, ~is_late)
    return (
        is_late
        if returning.sum() >= min(50, len(np.unique(lines.owners()[last_orders])))
        else last_orders
    )


def examples(
    train: Interactions, orders: Orders, days: float, threads: Threads
) -> tuple[Values, Values]:
    """[feature, candidate] before the last stretch, and whether each was bought in it."""
    is_late = last_stretch(orders)
    before, after = orders.only(~is_late), orders.lines.only(is_late)
    users = np.flatnonzero((before.lines.sizes > 0) & (after.sizes > 0))[:MOST_USERS]
    if not len(users):
        raise KpnError(
            "`next_order` learns from users who ordered again, and in the training rows none did. "
            "Leave it out, or use `task: new`."
        )
    features = Features(train, before, days, threads)

    def of_block(_: None, block: NDArray[np.int64]) -> tuple[Values, Values]:
        rows = users[block]
        candidates, table = features(train.select(rows), before.select(rows))
        return table, (after.select(rows).find(candidates) >= 0).astype(float)

    tables, labels = zip(*in_order(threads, of_block, None, blocks_of(len(users))), strict=True)
    return np.hstack(tables), np.concatenate(labels, dtype=float)


def logistic(table: Values, labels: Values) -> Values:
    """The weights that minimise the log loss + PENALTY / 2 x their squares, by Newton's method."""
    weights, penalty = np.zeros(len(table)), PENALTY * np.eye(len(table))
    with threadpool_limits(1):
        for _ in range(_MOST_STEPS):
            chances = _sigmoid(weights @ table)
            scaled = table * np.sqrt(chances * (1 - chances))
            slopes = table @ (chances - labels) + penalty @ weights
            weights -= (step := np.linalg.solve(scaled @ scaled.T + penalty, slopes))
            if np.abs(step).max() < 1e-5:
                break
    return weights


def _sigmoid(odds: Any) -> Values:
    return 1 / (1 + np.exp(-odds.clip(-60, 60)))


class _Chances:
    def __init__(
        self, features: Features, weights: Values, train: Interactions, settings: Sequence[Setting]
    ) -> None:
        self._features, self._weights = features, weights
        self._rankings = rankings_of([one.parameters for one in settings], train, {})

    def top_n(self, histories: Interactions, n: int) -> Lists:
        candidates, table = self._features(histories, self._features.sales.orders_of(histories))
        # Not BLAS, whose last bits would depend on who else is in the block.
        odds = sum(weight * values for weight, values in zip(self._weights, table, strict=True))
        return lists_of(candidates.with_values(_sigmoid(odds)), histories, self._rankings, n)

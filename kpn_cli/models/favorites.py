"""A user's own most bought items, and after them what sells now."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, pair_keys, positions_in, starts_of
from kpn_cli._kernels.digits import significant
from kpn_cli.config.methods import SVD_KEYS, Method, Setting, seconds_of
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.orders import Orders
from kpn_cli.data.outliers import latest_time, seconds_between
from kpn_cli.models.baselines import by_rank
from kpn_cli.models.interface import Fitted, Model
from kpn_cli.ranking.matrices import lists_of
from kpn_cli.ranking.top_n import Lists, rankings_of

_DAY = 86_400
# The half-life of what sells now: in days, and without dates in orders.
_RECENT_DAYS, _RECENT_ORDERS = 7, 1


class OfOrders(Method):
    """Its `half_life` weighs each order. Where times give only an order, a day is one order."""

    reads_orders: ClassVar = True

    @classmethod
    def inherited_keys(cls) -> set[str]:
        return super().inherited_keys() - {"popularity_discount", *SVD_KEYS}

    @classmethod
    def unused_keys(cls, keys: Mapping[str, Any]) -> set[str]:
        return super().unused_keys(keys) | set(SVD_KEYS)

    @property
    def trend(self) -> None:
        """Its orders decay one by one."""

    @property
    def days(self) -> float:
        return seconds_of(self.half_life) / _DAY if self.half_life else np.inf


class Sales:
    """The training orders as they stand at the latest of them, and what sells then."""

    def __init__(self, orders: Orders, items: int) -> None:
        lines, times = orders
        self._has_dates, self.now = orders.has_dates, np.datetime64(0, "us")
        if len(times):
            self.now = latest_time(lines.owners(), times, _RECENT_DAYS * _DAY)
        decay = self.decay(orders, _RECENT_DAYS if self._has_dates else _RECENT_ORDERS)
        self.recent = np.bincount(lines.columns, decay, items).astype(float)

    def decay(self, orders: Orders, half_life: float) -> NDArray[np.float64]:
        """2^(-age / half_life) for each line. An age is in days, or else in later orders."""
        ages = orders.lines.values
        if self._has_dates:
            ages = seconds_between(orders.times, self.now) / _DAY
        return np.exp2(-np.clip(ages / half_life, 0, 80))

    def orders_of(self, histories: Interactions) -> Orders:
        """A visitor's items count as one order, made now."""
        if histories.orders:
            return histories.orders
        liked = histories.ratings.only(histories.ratings.values > 0)
        return Orders(liked.with_values(0 * liked.values), np.full(len(liked.values), self.now))


def by_pair(lines: CSR) -> tuple[CSR, NDArray[np.int64]]:
    """Each user's items with their numbers of orders, and the first of each pair's lines."""
    is_first = np.diff(pair_keys(lines.owners(), lines.columns), prepend=-1) > 0
    firsts = np.flatnonzero(is_first)
    return lines.only(is_first).with_values(np.diff(firsts, append=len(is_first)) * 1.0), firsts


def pair_sums(of_lines: NDArray[np.float64], firsts: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.add.reduceat(of_lines, firsts)


class Favorites(Model):
    """A user's items by the number of their orders that held each, and then what sells now."""

    class Parameters(OfOrders):
        @classmethod
        def unused_keys(cls, keys: Mapping[str, Any]) -> set[str]:
            """Its score is 1 / rank, which no factor would suit."""
            return super().unused_keys(keys) | {"popularity_discount"}

    @classmethod
    def group_of(cls, setting: Setting) -> Any:
        return setting.parameters.scoring

    def fit(self, train: Interactions, settings: Sequence[Setting]) -> Fitted:
        return _MostBought(train, settings)


def best_sellers(sales: Sales, ties: NDArray[np.uint32]) -> NDArray[np.uint32]:
    order = np.lexsort((ties, -significant(sales.recent)))
    return order[: np.count_nonzero(sales.recent)].astype(np.uint32)


class _MostBought:
    def __init__(self, train: Interactions, settings: Sequence[Setting]) -> None:
        assert train.orders
        self._sales, self._days = (
            Sales(train.orders, len(train.catalog)),
            settings[0].parameters.days,
        )
        self._sellers = best_sellers(self._sales, train.catalog.ties)
        self._places = np.full(len(train.catalog), len(train.catalog))
        self._places[self._sellers] = np.arange(len(self._sellers))
        self._rankings = rankings_of([one.parameters for one in settings], train, {})

    def top_n(self, histories: Interactions, n: int) -> Lists:
        orders = self._sales.orders_of(histories)
        had, firsts = by_pair(orders.lines)
        counts = significant(pair_sums(self._sales.decay(orders, self._days), firsts))
        allowed = histories.allowed
        sellers = self._sellers if allowed is None else self._sellers[allowed[self._sellers]]
        sizes = np.minimum(n + histories.excluded.sizes + had.sizes, len(sellers))
        rest = CSR(starts_of(sizes), sellers[positions_in(sizes)], np.zeros(sizes.sum()))
        rest = rest.only(had.find(rest) < 0)
        items = np.append(had.columns, rest.columns)
        keys = -np.append(counts, rest.values), np.append(had.owners(), rest.owners())
        ranked = by_rank(had.starts + rest.starts, items[np.lexsort((self._places[items], *keys))])
        return lists_of(ranked, histories, self._rankings, n)

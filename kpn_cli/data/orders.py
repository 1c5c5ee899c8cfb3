"""Users' orders: which items were bought together, and when."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, pair_keys, starts_of
from kpn_cli.data.ratings import Ratings, Rows, numbered_by


def are_dates(times: NDArray[np.datetime64]) -> bool:
    """Small numbers, which read as the first months of 1970, give only an order."""
    return bool(np.median(np.abs(times.astype("M8[s]").view(np.int64))) >= 1e7)


def has_orders(guests: Rows) -> bool:
    """Without a column of orders, guests are told apart by their times, if those have a clock."""
    if guests.orders is not None or guests.times is None:
        return guests.orders is not None
    return are_dates(guests.times) and bool((guests.times != guests.times.astype("M8[D]")).any())


def by_order(rows: Ratings) -> Ratings:
    """With each order as a user. `c-104 #2` is that user's second here, and `#2` a guest's."""
    orders = rows.order_numbers()
    owners = rows.users[np.unique(orders, return_index=True)[1]]
    counts = np.arange(len(owners)) - np.searchsorted(owners, owners) + 1
    pairs = zip(owners.tolist(), counts.tolist(), strict=True)
    ids = [f"{rows.user_ids[user]} #{count}".lstrip() for user, count in pairs]
    users = orders.astype(np.int32)
    return Rows(ids, rows.item_ids, users, rows.items, rows.values, rows.times).in_order()


class Orders(NamedTuple):
    """`lines` has a row for each user, with an item once for each of their orders that held it.

    Its values are the numbers of the user's later orders. Items ascend, each from its latest order.
    """

    lines: CSR
    times: NDArray[Any]

    @classmethod
    def of(cls, users: Any, items: Any, times: Any, ids: Any, height: int) -> "Orders":
        """From rows in any order. `ids` tell a user's orders of one time apart."""
        orders = numbered_by(users, times.view(np.int64), ids)
        latest = np.zeros(height, np.int64)
        np.maximum.at(latest, users, orders)
        later = latest[users] - orders
        _, kept = np.unique(numbered_by(users, items, later), return_index=True)
        starts = starts_of(np.bincount(users[kept], minlength=height))
        lines = CSR(starts, items[kept].astype(np.uint32), later[kept].astype(float))
        return cls(lines, times[kept].astype("M8[us]"))

    @property
    def has_dates(self) -> bool:
        """By a sample, since a request asks."""
        return len(self.times) > 0 and are_dates(self.times[:: len(self.times) // 100 + 1])

    def counts(self, pairs: CSR) -> NDArray[np.int64]:
        """For each user and item, the number of their orders that held it."""
        lines, wanted = (pair_keys(one.owners(), one.columns) for one in (self.lines, pairs))
        return np.searchsorted(lines, wanted, "right") - np.searchsorted(lines, wanted)

    def as_arrays(self) -> dict[str, NDArray[Any]]:
        return self.lines._asdict() | {"times": self.times}

    @classmethod
    def stored(cls, array: Callable[[str], NDArray[Any]], users: int, items: int) -> "Orders":
        """From a file's arrays by name. Kernels check no bounds, so this raises ValueError."""
        lines, times = CSR(*map(array, CSR._fields)).checked(users, items), array("times")
        pairs = pair_keys(lines.owners(), lines.columns)
        if (times.shape, times.dtype) != (pairs.shape, "M8[us]") or (pairs[1:] < pairs[:-1]).any():
            raise ValueError("the orders are out of order, or lack their times")
        return cls(lines, times)

    def select(self, rows: NDArray[np.int64]) -> "Orders":
        starts, entries = self.lines.entries_of(rows)
        lines = CSR(starts, self.lines.columns[entries], self.lines.values[entries])
        return Orders(lines, self.times[entries])

    def only(self, keep: NDArray[np.bool_]) -> "Orders":
        """As if the other lines had never been."""
        lines = self.lines.only(keep)
        return self.of(lines.owners(), lines.columns, self.times[keep], -lines.values, lines.height)

    def with_lines(self, users: Any, items: Any, times: Any, ids: Any) -> "Orders":
        """A line whose user, item and time are here already is not added again."""
        lines, count = self.lines, len(self.times)
        users, items = np.append(lines.owners(), users), np.append(lines.columns, items)
        times = np.append(self.times, times.astype("M8[us]"))
        keys = numbered_by(users, items, times.view(np.int64))
        kept = (np.arange(len(keys)) < count) | ~np.isin(keys, keys[:count])
        ids = np.append(-lines.values, 1.0 + ids)
        return self.of(users[kept], items[kept], times[kept], ids[kept], lines.height)

"""What lists are for. Only here is it decided what they may hold, and what counts as a hit.

task    a list is for               it may hold            a hit is
new     a training user             what they never had    a later item that they never had
next    a training user             anything               any later item of theirs
basket  a part of any later order   what is not shown      another item of that order
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, blank_csr, pair_keys, positions_in, sorted_csr
from kpn_cli.data.ids import Ids
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.orders import Orders
from kpn_cli.data.randomness import hashes, mix, streams
from kpn_cli.data.ratings import Ratings, numbers_in
from kpn_cli.errors import KpnError

BASKET_SIZES = (1, 2, 5, 10)
# Each order makes up to four lists. So many give a mean to about a hundredth of itself.
MOST_ORDERS = 10_000


@dataclass(frozen=True, eq=False)
class Split:
    """`test` has a row for each of the `histories`. `dropped` counts the other test ratings.

    The histories are the training users, unless there are `others`: baskets, or a sample.
    """

    train: Interactions
    test: CSR
    test_times: NDArray[Any] | None = None
    dropped: Mapping[str, int] = field(default_factory=dict)
    others: Interactions | None = None

    @property
    def histories(self) -> Interactions:
        return self.train if self.others is None else self.others

    @property
    def user_ids(self) -> list[str]:
        return self.histories.user_ids

    @property
    def item_ids(self) -> list[str]:
        return self.train.catalog.ids

    @property
    def subjects(self) -> list[str]:
        """Whom each list is for: a user, or the order that a basket was taken from."""
        return (
            self.user_ids
            if self.others is None
            else [one.rpartition(":")[0] for one in self.user_ids]
        )

    def select(self, rows: NDArray[np.int64]) -> "Split":
        return Split(self.train, self.test.select(rows), others=self.histories.select(rows))


def may_repeat(task: str) -> bool:
    """Whether a list may hold an item that its user has had."""
    return task == "next"


def for_task(users: Interactions, task: str, orders: Orders | None) -> Interactions:
    if not may_repeat(task):
        return users
    return replace(users, excluded=blank_csr(np.zeros(len(users), np.int64)), orders=orders)


def only_repeats(users: Interactions) -> Interactions:
    """For a few users at a time: their lists may hold only what each has had, and liked."""
    had, allowed = (
        users.ratings.only(users.ratings.values > 0),
        np.zeros(len(users.catalog), np.bool_),
    )
    items, places = np.unique(had.columns, return_inverse=True)
    allowed[items] = True if users.allowed is None else users.allowed[items]
    lacks = np.ones((len(users), len(items)), np.bool_)
    lacks[had.owners(), places] = False
    rows, columns = np.nonzero(lacks)
    return users.excluding([pair_keys(rows, items[columns])], allowed)


def orders_of(train: Interactions, rows: Ratings) -> Orders:
    """The rows above 0, of the pairs that have a training rating above 0."""
    times = rows.order_times()
    assert times is not None
    users = numbers_in(train.user_ids, rows.user_ids)[rows.users]
    items = numbers_in(train.catalog.ids, rows.item_ids)[rows.items]
    liked = pair_keys(train.ratings.owners(), train.ratings.columns)[train.ratings.values > 0]
    kept = (rows.values > 0) & (items >= 0) & np.isin(pair_keys(users, items), liked)
    ids = np.zeros(len(rows)) if rows.orders is None else rows.orders
    return Orders.of(users[kept], items[kept], times[kept], ids[kept], len(train))


def as_csr(part: Ratings, users: Any, items: Any, rows: Any, height: int) -> tuple[CSR, Any]:
    """These rows of a part under new numbers, with their times."""
    matrix, order = sorted_csr(users, items, part.values[rows], height)
    return matrix, None if part.times is None else part.times[rows][order]


def tested(train: Interactions, earlier: Ratings, test: Ratings, task: str) -> Split:
    """`earlier` are the rows behind `train`. For `basket`, the users of `test` are orders."""
    if not len(test):
        raise KpnError("the split holds out no rating. Use more ratings, or a larger fraction.")
    if task == "basket":
        return _baskets(train, test)
    # By the rows, so that a pair which `min_rating` or `core` dropped is still no news to its user.
    repeated = earlier.has_pairs_of(test) & (not may_repeat(task))
    users = numbers_in(train.user_ids, test.user_ids)[test.users]
    items = numbers_in(train.catalog.ids, test.item_ids)[test.items]
    known = np.flatnonzero((users >= 0) & (items >= 0) & ~repeated)
    if not len(known):
        raise KpnError(
            f"none of the {len(test):,} test ratings can be evaluated: {repeated.sum():,} are also "
            f"in the training part, and {(~repeated).sum():,} are of users or items that it lacks."
        )
    reasons = {"repeated": repeated, "new_user": ~repeated & (users < 0)}
    reasons["new_item"] = ~repeated & (users >= 0) & (items < 0)
    dropped = {key: int(rows.sum()) for key, rows in reasons.items()}
    return Split(train, *as_csr(test, users[known], items[known], known, len(train)), dropped)


def _baskets(train: Interactions, orders: Ratings) -> Split:
    """For each order and size, its first items in a seeded shuffle are shown, and the rest sought.

    A shown item counts as liked, whatever its rating, as that of a served basket does.
    """
    items = Ids(train.catalog.ids).numbers_of(orders.item_ids)[orders.items]
    is_usable = (items >= 0) & (orders.values > 0)
    sizes = np.bincount(orders.users, is_usable, len(orders.user_ids)).astype(np.int64)
    draws = streams(train.catalog.seed, "baskets", hashes(orders.user_ids))
    chosen = np.flatnonzero(sizes > 1)
    chosen = chosen[np.argsort(draws[chosen], kind="stable")][:MOST_ORDERS]
    if not len(chosen):
        raise KpnError(
            f"none of the {len(sizes):,} held-out orders has two training items. Name the orders "
            "with `columns: {order: NAME}`, or hold out whole users with `split: {kind: holdout}`."
        )
    places = np.full(len(sizes), -1)
    places[chosen] = np.arange(len(chosen))
    rows = np.flatnonzero(is_usable & (places[orders.users] >= 0))
    keys = mix(draws[orders.users[rows]] + hashes(orders.item_ids)[orders.items[rows]])
    rows = rows[np.lexsort((keys, places[orders.users[rows]]))]
    order_rows = CSR(np.append(0, sizes[chosen].cumsum()), rows, rows)  # type: ignore[arg-type]

    owners, steps = np.nonzero(sizes[chosen, None] > BASKET_SIZES)
    shown, whole = np.array(BASKET_SIZES)[steps], order_rows.select(owners)
    is_shown = positions_in(whole.sizes) < np.repeat(shown, whole.sizes)
    (given, _), (sought, times) = (
        as_csr(orders, part.owners(), items[part.columns], part.columns, len(owners))
        for part in (whole.only(is_shown), whole.only(~is_shown))
    )
    ids = [f"{orders.user_ids[o]}:{n}" for o, n in zip(chosen[owners], shown, strict=True)]
    baskets = train.visitors(ids, given.with_values(np.full(len(given.values), train.liked_rating)))
    dropped = {
        "new_item": int((items < 0).sum()),
        "alone": int((sizes == 1).sum()),
        "unsampled": int(sizes[sizes > 1].sum() - len(rows)),
    }
    return Split(train, sought, times, dropped, baskets)

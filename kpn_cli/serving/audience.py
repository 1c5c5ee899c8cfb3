"""Who is served: a model's users, a visitor's basket, or histories, each as the model sees them."""

import logging
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import pair_keys
from kpn_cli.data.ids import Ids
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.tasks import for_task, may_repeat
from kpn_cli.errors import Argument, KpnError, quoted
from kpn_cli.serving import arguments, histories
from kpn_cli.serving.model_file import SavedModel

log = logging.getLogger(__name__)

FALLBACK = Argument("fallback", "popular")


class Audience:
    """With a `fallback`, what is unknown gets an empty history in place of an error."""

    def __init__(self, contents: SavedModel) -> None:
        self._contents, self._train = contents, contents.train
        self.items = Ids(self._train.catalog.ids, self._train.catalog.names)

    @cached_property
    def users(self) -> Ids:
        """The training users, and then those whom the training part lacks."""
        return Ids([*self._train.user_ids, *self._contents.other_users])

    @cached_property
    def _basket_rating(self) -> float:
        """1 serves where only the ratings' proportions matter. Elsewhere it must be a like."""
        method = self._contents.setting.parameters
        is_liked = method.averages or method.balance or self._contents.task == "basket"
        return self._train.liked_rating if is_liked else 1.0

    def basket_ratings(self, basket: Any) -> dict[str, float]:
        items, ratings = arguments.basket_of(basket)
        if ratings is None:
            return dict.fromkeys(items, self._basket_rating)
        prepared = histories.prepared(self._contents.dataset, np.array(ratings, float))
        return dict(zip(items, prepared.tolist(), strict=True))

    def _visitor(self, ratings: Mapping[str, float], fallback: str | None) -> Interactions:
        if not fallback:
            self.items.refuse_misspelt(list(ratings), "items of the basket")
        visitor = histories.of_basket(self._train, self.items, ratings)
        if not len(visitor.ratings.values) and not fallback:
            raise self._unusable("the basket has", list(ratings))
        return visitor

    def visitors(self, given: histories.Histories, fallback: str | None) -> Interactions:
        ids, item_ids = given.rows.user_ids, given.rows.item_ids
        rows = np.full(len(ids), -1) if given.are_anonymous else self._rows_of(ids, fallback)
        if not fallback:
            self.items.refuse_misspelt(item_ids, "items of the histories")
        known = np.where(rows < len(self._train), rows, -1)
        # Beside stored ratings, a 1 could be a dislike.
        unrated = np.where(known >= 0, self._train.liked_rating, self._basket_rating)
        served = histories.with_stored(self._train, self.items, given, known, unrated)
        if not len(served.ratings.values) and not fallback:
            raise self._unusable("the histories have", item_ids)
        if self._train.orders:
            served = histories.with_orders(self._train, self.items, given, served)
        served = for_task(served, self._contents.task, served.orders)
        return self._without_dropped(served, rows)

    def one(self, user: str | None, basket: Any, fallback: str | None) -> Interactions:
        """A visitor, or a user whose history the basket adds to. No task lists its own items."""
        if user is None:
            return self._visitor(self.basket_ratings(basket), fallback)
        ids, ratings = arguments.basket_of(basket)
        if not (given := self.basket_ratings(basket)):
            return self.known([user], fallback)
        items, values = sorted(given), np.array([given[item] for item in sorted(given)])
        numbers = np.arange(len(items), dtype=np.int32)
        rows = Ratings([user], items, 0 * numbers, numbers, values)
        are_totals = self._contents.dataset.get("repeats", "last") != "last"
        history = histories.Histories(
            rows, ratings is not None, False, are_totals, frozenset(), rows
        )
        shown = self.items.numbers_of(ids)
        return self.visitors(history, fallback).excluding([shown[shown >= 0]])

    def known(self, given: list[str] | None, fallback: str | None) -> Interactions:
        """Everyone by default. A user of whom the model knows nothing has an empty history."""
        users = self.users
        if given:
            spelt = (users.ids[users.number(one)] if one in users else one for one in given)
            rows = self._rows_of(ids := list(dict.fromkeys(spelt)), fallback)
        else:
            order = sorted(range(len(users.ids)), key=users.ids.__getitem__)
            rows, ids = np.array(order), [users.ids[row] for row in order]
        is_trained = (rows >= 0) & (rows < len(self._train))
        if not is_trained.any() and not fallback:
            raise KpnError(
                f"{self._contents.dataset['name']} has no user {quoted(ids[0])}"
                f"{' after condensing' if rows[0] >= 0 else ''}. "
                "Check the id, or serve unknown users with ",
                FALLBACK,
                ".",
            )
        served = self._train.select(rows[is_trained]).among(ids, is_trained)
        return self._without_dropped(served, rows)

    def _rows_of(self, ids: list[str], fallback: str | None) -> NDArray[np.int64]:
        if (rows := self.users.numbers_of(ids)).min() < 0 and not fallback:
            self.users.refuse_misspelt(ids, "users")
        return rows

    def _without_dropped(self, served: Interactions, rows: NDArray[np.int64]) -> Interactions:
        """What a user has had takes in the items whose rows were not trained on."""
        if (empty := served.ratings.sizes == 0).any():
            first = served.user_ids[empty.argmax()]
            log.warning(
                f"{empty.sum():,} user(s), such as {quoted(first)}, have no ratings in the data "
                f"that the model is trained on.{self.users.hint([first])}"
            )
        if may_repeat(self._contents.task):
            return served
        dropped = self._contents.dropped.select(rows[rows >= 0])
        owners = np.flatnonzero(rows >= 0)[dropped.owners()]
        return served.excluding([pair_keys(owners, dropped.columns)])

    def _unusable(self, subject: str, items: list[str]) -> KpnError:
        if not items:
            problem = "no items."
        elif any(item in self.items for item in items):
            least = self._contents.dataset["min_rating"]
            problem = f"no rating that reaches the model's `min_rating: {least:g}`."
        else:
            problem = "no item that the model knows."
        return KpnError(f"{subject} {problem} ", FALLBACK, " gives a list all the same.")

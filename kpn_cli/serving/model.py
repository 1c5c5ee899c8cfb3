"""A fitted model: who is served, what is left out of their lists, and what fills the gaps."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, blank_csr, pair_keys, positions_in, stacked, starts_of
from kpn_cli.config.methods import Setting
from kpn_cli.data.ids import Ids
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.writing import Columns, named
from kpn_cli.errors import Argument, KpnError, Note, quoted
from kpn_cli.files import expanded
from kpn_cli.memory import check_memory
from kpn_cli.models.baselines import Popular
from kpn_cli.models.fitting import fit_setting, no_lists, obstacle
from kpn_cli.models.interface import Explainer, Fitted, ItemRelater
from kpn_cli.models.neighborhood.model import Neighborhood
from kpn_cli.serving import arguments, columns, histories, model_file
from kpn_cli.serving.exclusions import Exclusions, exclusions_of, restricted
from kpn_cli.workers import Threads, block_size, blocks_of, in_order

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

Fallback = Literal["popular"] | None
_FALLBACK = Argument("fallback", "popular")


class FittedModel:
    """What `api.fit` and `api.load` give. Several threads may call one at once.

    Ids that were integers in a DataFrame come back as integers, and all others as text. `exclude`
    and `only` hold items, or are a DataFrame or a file's path.
    """

    def __init__(self, contents: model_file.SavedModel, threads: Threads) -> None:
        self.contents, self.setting, self.train = contents, contents.setting, contents.train
        self._threads, catalog = threads, contents.train.catalog
        fits = fit_setting(self.setting, self.train, threads, contents.learned)
        self._fitted, self._blended, self._plain = fits
        self._items = Ids(catalog.ids, catalog.names)
        are_integers = "item" in contents.integer_ids
        self._item_ids: list[Any] = [*map(int, catalog.ids)] if are_integers else catalog.ids

    def __repr__(self) -> str:
        name, k, method = self.setting
        size = f"{len(self.train):,} users and {len(self.train.catalog):,} items"
        return f"<kpn model {name}{f', k = {k}' * method.uses_k}, on {size}>"

    @property
    def item_names(self) -> dict[Any, str]:
        """Empty where the data has none."""
        return dict(zip(self._item_ids, self.train.catalog.names or (), strict=False))

    def save(self, path: str | Path) -> None:
        """Replaces the file atomically. It holds every user's ratings."""
        model_file.save(self.contents, expanded(path))

    def recommend(
        self,
        users: Iterable[Any] | None = None,
        l: int = 10,
        *,
        histories: Any = None,
        exclude: Any = None,
        only: Any = None,
        fallback: Fallback = None,
        explain: bool = False,
    ) -> "pd.DataFrame":
        """`user, rank, item, score` for these users, everyone, or visitors' `histories`."""
        excluded = [] if exclude is None else [exclude]
        table, integers = self.table(l, users, None, histories, excluded, only, fallback, explain)
        return columns.as_frame(table, integers)

    def recommend_for(
        self,
        basket: Iterable[Any] | Mapping[Any, float],
        l: int = 10,
        *,
        exclude: Any = None,
        only: Any = None,
        fallback: Fallback = None,
    ) -> list[tuple[Any, float]]:
        """(item, score) for a new visitor. A mapping gives ratings. A fallback's score is NaN."""
        arguments.check_request(l, fallback)
        ratings = self._basket_ratings(basket)
        excluded, allowed = self._limits([] if exclude is None else [exclude], only)
        if not allowed and (found := self._usual_list(ratings, excluded, l, fallback)):
            return found
        visitor = self._limited(self._visitor(ratings, fallback), excluded, allowed)
        lists, _ = self._lists(visitor, l, fallback)
        return self._pairs(lists.columns, lists.values)

    def similar(self, item: Any, l: int = 10) -> list[tuple[Any, float]]:
        """(item, score) for an item's nearest items."""
        nearest = self._nearest(item, l)
        return self._pairs(nearest.columns, nearest.values)

    def similar_table(self, item: Any, l: int) -> Columns:
        nearest = self._nearest(item, l)
        ranks = np.arange(1, len(nearest.values) + 1)
        return {"rank": ranks} | columns.of_items(self.train.catalog, nearest)

    def table(
        self,
        l: int,
        users: Iterable[Any] | None = None,
        basket: Iterable[Any] | None = None,
        visitors: Any = None,
        exclude: Sequence[Any] = (),
        only: Any = None,
        fallback: str | None = None,
        explain: bool = False,
    ) -> tuple[Columns, frozenset[str]]:
        """The columns of `kpn recommend`, and which of "user" and "item" came as integers."""
        arguments.check_request(l, fallback)
        if explain and not isinstance(self._plain, Explainer):
            problem = f"{self.setting.method} cannot explain its lists. Leave out "
            raise KpnError(problem, Argument("explain"), ".")
        limits, integers = self._limits(exclude, only), self.contents.integer_ids
        if basket is not None:
            served = self._visitor(self._basket_ratings(basket), fallback)
        elif visitors is not None:
            if users is not None:
                raise KpnError("give either `users` or `histories`, not both.")
            given = histories.read_histories(self.contents.dataset, visitors)
            served = self._visitors(given, fallback)
            integers = integers - {"user"} | given.integer_ids & {"user"}
        else:
            served = self._known(arguments.user_ids(users), fallback)
        served = self._limited(served, *limits)
        is_everyone = users is None and basket is None and visitors is None
        lists, scored = self._lists(served, l, fallback, must_list=is_everyone and not fallback)

        owners, positions = lists.owners(), positions_in(lists.sizes)
        table = {"user": named(owners, served.user_ids), "rank": positions + 1}
        table |= columns.of_items(self.train.catalog, lists)
        is_filler = positions >= scored.sizes[owners]
        if fallback:
            table["source"] = named(is_filler.astype(np.int32), [self.setting.method, fallback])
        if explain and isinstance(self._blended, Explainer):
            sign = self.setting.parameters.sign
            table |= columns.explanations(self._blended, sign, served, scored, is_filler)
        return table, integers

    def why_no_lists(self) -> str:
        """Empty if some user gets a list. Raises if no user could."""
        for rows in blocks_of(len(self.train), 16):
            if self._fitted.top_n(self.train.select(rows), 1).items.max() >= 0:
                return ""
        return no_lists(self.setting.method, obstacle(self._plain, 0, self.train))

    # Who is served.

    @cached_property
    def _users(self) -> Ids:
        """The training users, and then those whom the training part lacks."""
        return Ids([*self.train.user_ids, *self.contents.other_users])

    @cached_property
    def _liked_rating(self) -> float:
        """The upper quartile of the ratings above 0."""
        liked = self.train.ratings.values[self.train.ratings.values > 0]
        return float(np.quantile(liked, 0.75, method="higher")) if len(liked) else 1.0

    @cached_property
    def _basket_rating(self) -> float:
        """1 serves where only the ratings' proportions matter. Elsewhere it must be a like."""
        method = self.setting.parameters
        return self._liked_rating if method.averages or method.balance else 1.0

    def _basket_ratings(self, basket: Any) -> dict[str, float]:
        items, ratings = arguments.basket_of(basket)
        if ratings is None:
            return dict.fromkeys(items, self._basket_rating)
        prepared = histories.prepared(self.contents.dataset, np.array(ratings, float))
        return dict(zip(items, prepared.tolist(), strict=True))

    def _visitor(self, ratings: Mapping[str, float], fallback: str | None) -> Interactions:
        if not fallback:
            self._items.refuse_misspelt(list(ratings), "items of the basket")
        visitor = histories.of_basket(self.train, self._items, ratings)
        if not len(visitor.ratings.values) and not fallback:
            raise self._unusable("the basket has", list(ratings))
        return visitor

    def _visitors(self, given: histories.Histories, fallback: str | None) -> Interactions:
        ids, item_ids = given.rows.user_ids, given.rows.item_ids
        rows = np.full(len(ids), -1) if given.are_anonymous else self._rows_of(ids, fallback)
        if not fallback:
            self._items.refuse_misspelt(item_ids, "items of the histories")
        known = np.where(rows < len(self.train), rows, -1)
        # Beside stored ratings, a 1 could be a dislike.
        unrated = np.where(known >= 0, self._liked_rating, self._basket_rating)
        served = histories.with_stored(self.train, self._items, given, known, unrated)
        if not len(served.ratings.values) and not fallback:
            raise self._unusable("the histories have", item_ids)
        return self._without_dropped(served, rows)

    def _known(self, given: list[str] | None, fallback: str | None) -> Interactions:
        """Everyone by default. A user of whom the model knows nothing has an empty history."""
        users = self._users
        spelt = (users.ids[users.number(one)] if one in users else one for one in given or ())
        ids = list(dict.fromkeys(spelt)) or sorted(users.ids)
        rows = self._rows_of(ids, fallback)
        is_trained = (rows >= 0) & (rows < len(self.train))
        if not is_trained.any() and not fallback:
            raise KpnError(
                f"{self.contents.dataset['name']} has no user {quoted(ids[0])}"
                f"{' after condensing' if rows[0] >= 0 else ''}. "
                "Check the id, or serve unknown users with ",
                _FALLBACK,
                ".",
            )
        served = self.train.select(rows[is_trained]).among(ids, is_trained)
        return self._without_dropped(served, rows)

    def _rows_of(self, ids: list[str], fallback: str | None) -> NDArray[np.int64]:
        if (rows := self._users.numbers_of(ids)).min() < 0 and not fallback:
            self._users.refuse_misspelt(ids, "users")
        return rows

    def _without_dropped(self, served: Interactions, rows: NDArray[np.int64]) -> Interactions:
        """A user never gets an item that they have a row for, even one that was not trained on."""
        if (empty := served.ratings.sizes == 0).any():
            first = served.user_ids[empty.argmax()]
            log.warning(
                f"{empty.sum():,} user(s), such as {quoted(first)}, have no ratings in the data "
                f"that the model is trained on.{self._users.hint([first])}"
            )
        dropped = self.contents.dropped.select(rows[rows >= 0])
        owners = np.flatnonzero(rows >= 0)[dropped.owners()]
        return served.excluding([pair_keys(owners, dropped.columns)])

    def _unusable(self, subject: str, items: list[str]) -> KpnError:
        if not items:
            problem = "no items."
        elif any(item in self._items for item in items):
            least = self.contents.dataset["min_rating"]
            problem = f"no rating that reaches the model's `min_rating: {least:g}`."
        else:
            problem = "no item that the model knows."
        return KpnError(f"{subject} {problem} ", _FALLBACK, " gives a list all the same.")

    # What is left out.

    def _limits(self, exclude: Sequence[Any], only: Any) -> tuple[list[Exclusions], Any]:
        excluded = [exclusions_of("exclude", one, self._users, self._items) for one in exclude]
        allowed = None if only is None else exclusions_of("only", only, self._users, self._items)
        if allowed and allowed.users is not None:
            raise KpnError(Argument("only"), " takes items alone, and no column of users.")
        return excluded, allowed

    def _limited(
        self, served: Interactions, excluded: list[Exclusions], allowed: Exclusions | None
    ) -> Interactions:
        if not excluded and not allowed:
            return served
        return restricted(served, excluded, allowed, self._users, self._items)

    # The lists.

    def _usual_list(
        self, ratings: dict[str, float], excluded: list[Exclusions], l: int, fallback: str | None
    ) -> list[tuple[Any, float]]:
        """A basket's list where every id is known and no fallback is needed; else nothing.

        Such a request needs no message and no table, which take longer than its list.
        """
        if any(one.users is not None for one in excluded):
            return []
        # An item without a rating is only kept out of the list.
        for one in excluded:
            ratings = dict.fromkeys(one.item_ids, math.nan) | ratings
        if not ratings.keys() <= self._items.numbers.keys():
            return []
        visitor = histories.of_basket(self.train, self._items, ratings)
        if not len(visitor.ratings.values):
            return []
        listed, scores, _ = self._fitted.top_n(visitor, min(l, len(self._item_ids)))
        return [] if fallback and listed.min() < 0 else self._pairs(listed[0, 0], scores[0, 0])

    def _lists(
        self, served: Interactions, l: int, fallback: str | None, must_list: bool = False
    ) -> tuple[CSR, CSR]:
        """The whole lists, and the model's part of them."""
        length, has_ratings = min(l, len(self.train.catalog)), served.ratings.sizes > 0
        self._check_memory(len(served), length)
        rated = served if has_ratings.all() else served.select(np.flatnonzero(has_ratings))
        scored = self._top(self._fitted, rated, length)
        if not len(scored.values) and (explanation := self.why_no_lists()):
            if must_list:
                raise KpnError(explanation)
            log.warning(explanation)
        sizes = np.zeros(len(served), np.int64)
        sizes[has_ratings] = scored.sizes
        lists = scored = scored._replace(starts=starts_of(sizes))
        if fallback and sizes.min() < length:
            lists = _filled(scored, self._top(self._popular, served, length), length)
        _log_shortfall(lists.sizes, sizes, l, fallback)
        return lists, scored

    def _top(self, fitted: Fitted, served: Interactions, n: int) -> CSR:
        def of_block(_: None, rows: NDArray[np.int64]) -> CSR:
            return fitted.top_n(served.select(rows), n).as_csr(0) if len(rows) else blank_csr(rows)

        blocks = blocks_of(len(served), block_size(len(served), n))
        return stacked(in_order(self._threads, of_block, None, blocks))

    def _check_memory(self, users: int, length: int) -> None:
        if users * length < 10**6:
            return
        if self.setting.parameters.scope == "fixed":
            # A neighbour is met through a rating, so larger profiles are met more often.
            ratings, popularity = self.train.ratings, self.train.catalog.popularity
            squares = max((ratings.sizes**2).sum(), (popularity**2).sum())
            length = min(length, self.setting.k * int(squares / len(ratings.values) + 1))
        check_memory(60 * users * length, "this", "a smaller l, or fewer users")

    @cached_property
    def _popular(self) -> Fitted:
        """For the fallback. It is as recent as the model."""
        method = Popular.Parameters(half_life=self.setting.parameters.half_life)
        return Popular(self._threads).fit(self.train, [Setting("popular", 0, method)])

    def _nearest(self, item: Any, l: int) -> CSR:
        (given,), length = arguments.ids_of("item", [item]), arguments.checked_count("l", l)
        if (number := self._items.number(given)) < 0:
            raise KpnError(f"the model has no item {quoted(given)}.{self._items.hint([given])}")
        return self._relater.similar(number, min(length, len(self._item_ids)))

    @cached_property
    def _relater(self) -> ItemRelater:
        """The cosine of the items' ratings serves a model that has no notion of its own."""
        if isinstance(self._plain, ItemRelater):
            return self._plain
        cosine = Setting("cosine", 1, Neighborhood.Parameters(select="nearest"))
        return Neighborhood(self._threads).fit(self.train, [cosine])  # type: ignore[return-value]

    def _pairs(self, items: Any, scores: Any) -> list[tuple[Any, float]]:
        ids = [self._item_ids[item] for item in items.tolist() if item >= 0]
        # For a short list, text is the quickest way to ten digits.
        texts = ("%.9e " * len(scores) % tuple(scores.tolist())).split()
        return list(zip(ids, map(float, texts), strict=False))


def _filled(lists: CSR, fillers: CSR, length: int) -> CSR:
    """Each list followed by the fillers that it lacks, without a score, up to `length`."""
    fillers = fillers.only(lists.find(fillers) < 0)
    fillers = fillers.only(positions_in(fillers.sizes) < (length - lists.sizes)[fillers.owners()])
    order = np.argsort(np.append(lists.owners(), fillers.owners()), kind="stable")
    scores = np.append(lists.values, np.full(len(fillers.values), np.nan))
    items = np.append(lists.columns, fillers.columns)
    return CSR(lists.starts + fillers.starts, items[order], scores[order])


def _log_shortfall(
    sizes: NDArray[np.int64], scored: NDArray[np.int64], l: int, fallback: str | None
) -> None:
    if filled := np.count_nonzero(sizes > scored):
        log.info(f"Popular items fill the lists of {filled:,} of {len(sizes):,} users.")
    empty = np.count_nonzero(sizes == 0)
    if (short := np.count_nonzero(sizes < l) - empty) or empty:
        counts = f"{short:,} got a list shorter than {l} and {empty:,} got none."
        advice = () if fallback else (" ", _FALLBACK, " fills them.")
        log.warning(Note(f"Of {len(sizes):,} users, {counts}", *advice))

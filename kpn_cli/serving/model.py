"""A fitted model: lists for whoever is asked for, within the limits that are given."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.digits import significant
from kpn_cli.config.methods import Setting
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.tasks import may_repeat, only_repeats
from kpn_cli.data.writing import Columns
from kpn_cli.errors import Argument, KpnError
from kpn_cli.files import expanded
from kpn_cli.memory import check_memory
from kpn_cli.models.baselines import Popular
from kpn_cli.models.fitting import fit_setting, no_lists, obstacle
from kpn_cli.models.interface import Explainer, Fitted, ItemRelater
from kpn_cli.serving import arguments, columns, histories, model_file, similar
from kpn_cli.serving.audience import Audience
from kpn_cli.serving.exclusions import Limits
from kpn_cli.serving.lists import Listed, filled, in_blocks, log_shortfall
from kpn_cli.workers import Threads, block_size, blocks_of

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

Fallback = Literal["popular"] | None
# A block's lists of repeats take time with the square of its users.
_BLOCK_OF_REPEATS = 16


class FittedModel:
    """What `api.fit` and `api.load` give. Several threads may call one at once.

    Ids that were integers in a DataFrame come back as integers, and all others as text. `exclude`
    and `only` hold items, or are a DataFrame or a file's path.
    """

    def __init__(self, contents: model_file.SavedModel, threads: Threads) -> None:
        self.contents, self.setting, self.train = contents, contents.setting, contents.train
        self._threads = threads
        fits = fit_setting(self.setting, self.train, threads, contents.learned)
        self._fitted, self._blended, self._plain = fits
        self.audience = Audience(contents)

    def __repr__(self) -> str:
        name, k, method = self.setting
        size = f"{len(self.train):,} users and {len(self.train.catalog):,} items"
        return f"<kpn model {name}{f', k = {k}' * method.uses_k}, on {size}>"

    @property
    def task(self) -> str:
        """What its lists are for: new, next or basket."""
        return self.contents.task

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
        bought_before: bool = False,
        fallback: Fallback = None,
        explain: bool = False,
    ) -> "pd.DataFrame":
        """`user, rank, item, score` for these users, everyone, or visitors' `histories`."""
        limits = self.limits([] if exclude is None else [exclude], only, bought_before)
        return columns.as_frame(*self.table(l, users, None, histories, limits, fallback, explain))

    def recommend_for(
        self,
        basket: Iterable[Any] | Mapping[Any, float] = (),
        l: int = 10,
        *,
        user: Any = None,
        exclude: Any = None,
        only: Any = None,
        bought_before: bool = False,
        fallback: Fallback = None,
    ) -> list[tuple[Any, float]]:
        """(item, score) for a basket, a `user`, or both.

        A mapping gives the basket's ratings. A fallback's score is NaN.
        """
        arguments.check_request(l, fallback)
        # It is read twice.
        basket = list(basket) if isinstance(basket, Iterator) else basket
        limits = self.limits([] if exclude is None else [exclude], only, bought_before)
        if user is not None:
            (user,) = arguments.ids_of("user", [user])
        elif found := self._usual_list(self.audience.basket_ratings(basket), limits, l, fallback):
            return found
        served = self.audience.one(user, basket, fallback)
        return self._pairs(*self.listed(served, l, limits, fallback).lists[1:])

    def similar(
        self,
        item: Any,
        l: int = 10,
        *,
        exclude: Any = None,
        only: Any = None,
        fallback: Fallback = None,
    ) -> list[tuple[Any, float]]:
        """(item, score) for an item's nearest items."""
        limits = self.limits([] if exclude is None else [exclude], only)
        return self._pairs(*self.nearest([item], l, limits, fallback).lists[1:])

    def similar_items(
        self,
        items: Iterable[Any] | None = None,
        l: int = 10,
        *,
        exclude: Any = None,
        only: Any = None,
        fallback: Fallback = None,
    ) -> "pd.DataFrame":
        """`of, rank, item, score` for these items, or for all."""
        limits = self.limits([] if exclude is None else [exclude], only)
        table = columns.of_lists(
            self.nearest(items, l, limits, fallback), "of", self._sources(fallback)
        )
        return columns.as_frame(
            table, frozenset({"of", "item"} if "item" in self.contents.integer_ids else ())
        )

    # What the commands and the server call.

    def limits(self, exclude: Sequence[Any], only: Any, bought_before: bool = False) -> Limits:
        if bought_before and not may_repeat(self.task):
            raise KpnError(
                Argument("bought_before"),
                f" needs a model for `task: next`, and this one is for `{self.task}`.",
            )
        return Limits(exclude, only, bought_before, self.audience)

    def table(
        self,
        l: int,
        users: Iterable[Any] | None,
        basket: Iterable[Any] | None,
        visitors: Any,
        limits: Limits,
        fallback: str | None,
        explain: bool,
    ) -> tuple[Columns, frozenset[str]]:
        """The columns of `kpn recommend`, and which of "user" and "item" came as integers."""
        arguments.check_request(l, fallback)
        if explain and not self.explainer:
            problem = f"{self.setting.method} cannot explain its lists. Leave out "
            raise KpnError(problem, Argument("explain"), ".")
        ids, integers, audience = (
            arguments.user_ids(users),
            self.contents.integer_ids,
            self.audience,
        )
        if visitors is not None:
            if ids:
                raise KpnError("give either `users` or `histories`, not both.")
            given = histories.read_histories(self.contents.dataset, visitors)
            served = audience.visitors(given, fallback)
            integers = integers - {"user"} | given.integer_ids & {"user"}
        elif basket is None:
            served = audience.known(ids, fallback)
        else:
            served = audience.one(ids[0] if ids else None, basket, fallback)
        is_everyone = ids is None and basket is None and visitors is None
        listed = self.listed(served, l, limits, fallback, must_list=is_everyone and not fallback)
        table = columns.of_lists(listed, "user", self._sources(fallback))
        if may_repeat(self.task):
            table["bought_before"] = listed.bought_before
        if explain and self.explainer:
            table |= columns.explanations(self.explainer, self.setting.parameters.sign, listed)
        return table, integers

    def similar_table(
        self, items: Sequence[str], l: int, limits: Limits, fallback: str | None
    ) -> Columns:
        """The columns of `kpn similar`. No items stand for all."""
        listed = self.nearest(items or None, l, limits, fallback)
        table = columns.of_lists(listed, "of", self._sources(fallback))
        return {name: table[name] for name in table if name != "of" or len(items) != 1}

    @cached_property
    def explainer(self) -> Explainer | None:
        can_explain = isinstance(self._plain, Explainer) and isinstance(self._blended, Explainer)
        return self._blended if can_explain else None  # type: ignore[return-value]

    def listed(
        self,
        served: Interactions,
        l: int,
        limits: Limits,
        fallback: str | None,
        must_list: bool = False,
    ) -> Listed:
        def lister(fitted: Fitted) -> Callable[[Interactions, int], CSR]:
            limited = only_repeats if limits.bought_before else lambda users: users
            return lambda users, n: fitted.top_n(limited(users), n).as_csr(0)

        size = _BLOCK_OF_REPEATS if limits.bought_before else 0
        filler = lister(self._popular) if fallback else None
        found = self._listed(limits.applied(served), l, lister(self._fitted), filler, size)
        if not len(found.scored.values) and (explanation := self._no_lists):
            if must_list:
                raise KpnError(explanation)
            log.warning(explanation)
        log_shortfall(found.lists.sizes, found.scored.sizes, l, fallback)
        return found

    def nearest(
        self, items: Iterable[Any] | None, l: int, limits: Limits, fallback: str | None
    ) -> Listed:
        """Each item is served as a visitor who has only it."""
        arguments.check_request(l, fallback)
        if limits.names_users:
            raise KpnError("similar items are the same for all users: exclude items alone.")
        ids = None if items is None else arguments.ids_of("item", items)
        served = limits.applied(
            similar.as_histories(self.train, self.audience.items, ids, fallback)
        )
        if (selling := self.contents.selling) is not None:
            served = replace(
                served, allowed=selling if served.allowed is None else selling & served.allowed
            )
        filler = (lambda users, n: self._popular.top_n(users, n).as_csr(0)) if fallback else None
        return self._listed(
            served, l, self._relater.similar, filler, block_size(len(served), len(served.catalog))
        )

    def why_no_lists(self) -> str:
        """Empty if some user gets a list. Raises if no user could."""
        for rows in blocks_of(len(self.train), 16):
            if self._fitted.top_n(self.train.select(rows), 1).items.max() >= 0:
                return ""
        return no_lists(self.setting.method, obstacle(self._plain, 0, self.train))

    # The lists.

    @cached_property
    def _item_ids(self) -> list[Any]:
        ids = self.train.catalog.ids
        return [*map(int, ids)] if "item" in self.contents.integer_ids else ids

    @cached_property
    def _no_lists(self) -> str:
        return self.why_no_lists()

    def _sources(self, fallback: str | None) -> list[str] | None:
        return [self.setting.method, fallback] if fallback else None

    def _usual_list(
        self, ratings: dict[str, float], limits: Limits, l: int, fallback: str | None
    ) -> list[tuple[Any, float]]:
        """A basket's list where every id is known and no fallback is needed; else nothing.

        Such a request needs no message and no table, which take longer than its list.
        """
        if limits.only or limits.bought_before or limits.names_users:
            return []
        # An item without a rating is only kept out of the list.
        for one in limits.excluded:
            ratings = dict.fromkeys(one.item_ids, math.nan) | ratings
        if not ratings.keys() <= self.audience.items.numbers.keys():
            return []
        visitor = histories.of_basket(self.train, self.audience.items, ratings)
        if not len(visitor.ratings.values):
            return []
        listed, scores, _ = self._fitted.top_n(visitor, min(l, len(self._item_ids)))
        return [] if fallback and listed.min() < 0 else self._pairs(listed[0, 0], scores[0, 0])

    def _listed(
        self,
        served: Interactions,
        l: int,
        lister: Callable[[Interactions, int], CSR],
        filler: Callable[[Interactions, int], CSR] | None,
        block: int,
    ) -> Listed:
        """`lister` gets the users with a rating, in blocks of at most any given size."""
        length, has_ratings = min(l, len(self.train.catalog)), served.ratings.sizes > 0
        self._check_memory(len(served), length)
        size = min(block or len(served), block_size(len(served), length))
        rated = served if has_ratings.all() else served.select(np.flatnonzero(has_ratings))
        scored = in_blocks(lambda users: lister(users, length), rated, size, self._threads)
        lists = scored = scored if rated is served else scored.spread(has_ratings)
        if filler and len(scored.values) < length * len(served):
            fillers = in_blocks(lambda users: filler(users, length), served, size, self._threads)
            lists = filled(scored, fillers, length)
        return Listed(served, lists, scored)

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
        half_life = self.setting.parameters.half_life
        method = Popular.Parameters(
            half_life=half_life if self.contents.selling is not None else None
        )
        return Popular(self._threads).fit(self.train, [Setting("popular", 0, method)])

    @cached_property
    def _relater(self) -> ItemRelater:
        return similar.relater(self._plain, self.train, self._threads)

    def _pairs(self, items: Any, scores: Any) -> list[tuple[Any, float]]:
        ids = [self._item_ids[item] for item in items.tolist() if item >= 0]
        return list(zip(ids, significant(scores).tolist(), strict=False))

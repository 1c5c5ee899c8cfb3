"""One setting, fitted on all the ratings by the code that runs evaluate."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, blank_csr, csr_of, pair_keys, stacked
from kpn_cli.config.experiment import Config
from kpn_cli.config.load import setting_named
from kpn_cli.config.methods import Setting
from kpn_cli.data.ids import Ids
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.ratings import Dataset, Ratings
from kpn_cli.data.splits import all_ratings, numbered, numbers_in
from kpn_cli.errors import KpnError, quoted
from kpn_cli.experiment.capacity import check_fit
from kpn_cli.experiment.inputs import Inputs, note_stray_times
from kpn_cli.experiment.listing import no_lists, obstacle
from kpn_cli.models.balanced import fit_setting
from kpn_cli.models.baselines import Popular
from kpn_cli.models.interface import Fitted, ItemRelater
from kpn_cli.models.learned import Learned
from kpn_cli.models.neighborhood.model import Neighborhood
from kpn_cli.workers import Threads, block_size, blocks_of, in_order

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Recommender:
    """Threads may share one.

    `others` are the users whom the training part lacks, and `dropped` has a row for each training
    user and then each of them: the items that they have a row for, but no training rating.
    `dataset` has the keys by which the ratings were read, and histories will be.
    """

    setting: Setting
    train: Interactions
    others: list[str]
    dropped: CSR
    dataset: dict[str, Any]
    integer_ids: frozenset[str]
    threads: Threads
    learned: Learned = field(default_factory=Learned)

    def __post_init__(self) -> None:
        self.fitted, self.plain = fit_setting(self.setting, self.train, self.threads, self.learned)

    @cached_property
    def users(self) -> Ids:
        return Ids([*self.train.user_ids, *self.others])

    @cached_property
    def items(self) -> Ids:
        return Ids(self.train.catalog.ids, self.train.catalog.names)

    @cached_property
    def popular(self) -> Fitted:
        """For the fallback. It is as recent as the model."""
        method = Popular.Parameters(half_life=self.setting.parameters.half_life)
        return Popular(self.threads).fit(self.train, [Setting("popular", 0, method)])

    @cached_property
    def basket_rating(self) -> float:
        """1 serves where only the ratings' proportions matter. Elsewhere it must be a like."""
        method = self.setting.parameters
        return self.liked_rating if method.averages or method.balance else 1.0

    @cached_property
    def liked_rating(self) -> float:
        """The upper quartile of the ratings above 0."""
        liked = self.train.ratings.values[self.train.ratings.values > 0]
        return float(np.quantile(liked, 0.75, method="higher")) if len(liked) else 1.0

    def lists(self, histories: Interactions, n: int, fitted: Fitted | None = None) -> CSR:
        def of_block(model: Fitted, rows: NDArray[np.int64]) -> CSR:
            return (
                model.top_n(histories.select(rows), n).as_csr(0) if len(rows) else blank_csr(rows)
            )

        blocks = blocks_of(len(histories), block_size(len(histories), n))
        return stacked(in_order(self.threads, of_block, fitted or self.fitted, blocks))

    def why_no_lists(self) -> str:
        """Empty if some user gets a list. Raises if no user could."""
        for rows in blocks_of(len(self.train), 16):
            if self.fitted.top_n(self.train.select(rows), 1).items.max() >= 0:
                return ""
        return no_lists(self.setting.method, obstacle(self.plain, 0, self.train))

    def basket(self, ratings: Mapping[str, float], name: str = "") -> Interactions:
        """A visitor's history. Unknown items are counted, and passed over."""
        known = {self.items.number(item): rating for item, rating in ratings.items()}
        if known.pop(-1, None) is not None:
            unknown = [item for item in ratings if item not in self.items]
            log.warning(
                f"{len(unknown):,} of the basket's {len(ratings):,} items, such as "
                f"{quoted(unknown[0])}, have no ratings and are passed over."
                f"{self.items.hint(unknown)}"
            )
        items = sorted(known)
        row = CSR(
            np.array([0, len(items)]),
            np.array(items, np.uint32),
            np.array([known[i] for i in items], float),
        )
        return self.visitors([name], row)

    def visitors(self, user_ids: list[str], rows: CSR) -> Interactions:
        """An item with NaN in place of a rating is only kept out of the visitor's list."""
        if not (dropped := np.isnan(rows.values)).any():
            return self.train.visitors(user_ids, rows)
        return replace(self.train.visitors(user_ids, rows.only(~dropped)), excluded=rows)

    def similar(self, item: str, n: int) -> CSR:
        if (number := self.items.number(item.strip())) < 0:
            raise KpnError(f"the model has no item {quoted(item)}.{self.items.hint([item])}")
        return self._relater.similar(number, min(n, len(self.train.catalog)))

    @cached_property
    def _relater(self) -> ItemRelater:
        """The cosine of the items' ratings serves a model that has no notion of its own."""
        if isinstance(self.plain, ItemRelater):
            return self.plain
        cosine = Setting("cosine", 1, Neighborhood.Parameters(select="nearest"))
        return Neighborhood(self.threads).fit(self.train, [cosine])  # type: ignore[return-value]


def checked_count(name: str, value: Any) -> int:
    if not isinstance(value, int | np.integer) or not 1 <= value <= 10**9:
        raise KpnError(f"{name} must be a whole number from 1 to 10^9, not {quoted(value)}.")
    return int(value)


def setting_to_fit(config: Config, name: str, k: int | None) -> Setting:
    """Refuses what it can before any ratings are read."""
    setting = setting_named(config, name, 0 if k is None else checked_count("k", k))
    if setting.parameters.role == "given":
        raise KpnError(f"{quoted(name)} only scores another tool's lists, and cannot recommend.")
    if len(config.datasets) > 1:
        names = ", ".join(spec.name for spec in config.datasets)
        raise KpnError(f"a model is trained on one dataset. Choose with --dataset from: {names}.")
    if k is None and setting.parameters.uses_k:
        if len(ks := setting.parameters.k or config.k) > 1:
            raise KpnError(f"{quoted(name)} needs --k, its number of neighbours.")
        return setting._replace(k=ks[0])
    if k and not setting.parameters.uses_k:
        log.warning(f"{name} has no neighbours, so k changes nothing.")
    return setting


def fit_recommender(inputs: Inputs, setting: Setting, threads: Threads) -> Recommender:
    dataset, spec = inputs.datasets[0], inputs.config.datasets[0]
    train = numbered(all_ratings(dataset), None, inputs.config.seeds[0], dataset.item_names).train
    check_fit(train, setting)
    note_stray_times(dataset, [setting.parameters])
    keys = spec.model_dump(
        mode="json", exclude_defaults=True, exclude={"path", "train", "test", "items"}
    )
    is_unrated = not (spec.events or spec.decimal or spec.columns.given().get("rating"))
    if spec.repeats == "sum" and is_unrated and (dataset.ratings.values == 1).all():
        # Histories without ratings are then to be counted too, and not taken as baskets.
        keys["repeats"] = "count"
    return Recommender(
        setting, train, *_dropped(dataset, train), keys, dataset.integer_ids, threads
    )


def _dropped(dataset: Dataset, train: Interactions) -> tuple[list[str], CSR]:
    """Nobody gets an item that they have a row for, even if that row was not trained on."""
    parts: list[Ratings] = [part for part in (dataset.rows, dataset.test) if part]
    if sum(part.counts()["ratings"] for part in parts) == len(train.ratings.values):
        return [], blank_csr(np.zeros(len(train), np.int64))
    others = sorted({user for part in parts for user in part.user_ids} - set(train.user_ids))
    keys = []
    for part in parts:
        users = numbers_in([*train.user_ids, *others], part.user_ids)[part.users]
        items = numbers_in(train.catalog.ids, part.item_ids)[part.items]
        keys.append(pair_keys(users, items)[items >= 0])
    pairs = np.setdiff1d(
        np.concatenate(keys), pair_keys(train.ratings.owners(), train.ratings.columns)
    )
    return others, csr_of(
        pairs >> 32, pairs & 0xFFFFFFFF, np.zeros(len(pairs)), len(train) + len(others)
    )

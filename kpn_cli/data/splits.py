"""Training and test parts, numbered the way that the kernels read them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, blank_csr, csr_of, starts_of
from kpn_cli.config.splits import SplitSpec
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.randomness import hashes, mix, streams
from kpn_cli.data.ratings import Dataset, Ratings
from kpn_cli.errors import KpnError


@dataclass(frozen=True, eq=False)
class Split:
    """`test` has a row per training user. `unusable` counts the test ratings that were dropped."""

    train: Interactions
    test: CSR
    test_times: NDArray[Any] | None = None
    unusable: int = 0

    @property
    def user_ids(self) -> list[str]:
        return self.train.user_ids

    @property
    def item_ids(self) -> list[str]:
        return self.train.catalog.ids


def train_and_test(
    dataset: Dataset, spec: SplitSpec, seed: int, fold: int = 0
) -> tuple[Ratings, Ratings]:
    """`fold` counts from the one seed that all the folds of a k-fold split share."""
    if dataset.test is not None:
        return dataset.ratings, dataset.test
    if spec.kind != "kfold":
        return _divided(dataset.ratings, spec, spec.test_fraction, seed, "holdout")
    ratings = dataset.ratings.merged()
    start, stop = (len(ratings) * edge // spec.folds for edge in (fold, fold + 1))
    keys = _rating_keys(ratings, seed - fold, "holdout")
    held_out = _smallest(keys, stop) & ~_smallest(keys, start)
    return ratings.subset(~held_out), ratings.subset(held_out)


def train_and_validation(train: Ratings, spec: SplitSpec, seed: int) -> tuple[Ratings, Ratings]:
    """The training part split again in the outer split's way; at random, for folds."""
    parts = _divided(train, spec, spec.validation_fraction or 0, seed, "validation")
    for name, part in zip(("training", "validation"), parts, strict=True):
        if not len(part):
            raise KpnError(
                f"`validation_fraction: {spec.validation_fraction}` leaves none of the "
                f"{len(train):,} training ratings for {name}. Change it, or use more ratings."
            )
    return parts


def _divided(
    ratings: Ratings, spec: SplitSpec, fraction: float, seed: int, purpose: str
) -> tuple[Ratings, Ratings]:
    """A temporal split cuts the rows, repeats included. A random one draws among the pairs."""
    if spec.kind != "temporal":
        ratings = ratings.merged()
    groups = ratings.users if spec.by == "user" else np.zeros(len(ratings), np.int32)
    if spec.kind == "temporal":
        held_out = _latest(ratings, groups, fraction)
    elif spec.by == "user":
        held_out = _last_share(groups, _rating_keys(ratings, seed, purpose), fraction)
    else:
        held_out = _smallest(_rating_keys(ratings, seed, purpose), round(fraction * len(ratings)))
    return ratings.subset(~held_out), ratings.subset(held_out)


def check_times(dataset: Dataset, spec: SplitSpec) -> None:
    is_cut = dataset.test is None or spec.validation_fraction
    if spec.kind == "temporal" and is_cut and dataset.ratings.times is None:
        raise KpnError(
            f"{dataset.name}: a temporal split needs a time column, and none was found. "
            "Name it with `columns: {time: NAME}`."
        )


def _latest(ratings: Ratings, groups: NDArray[np.int32], fraction: float) -> NDArray[np.bool_]:
    assert ratings.times is not None
    if len(ratings) > 1 and (ratings.times == ratings.times[0]).all():
        raise KpnError("all its rows have the same time, so a temporal split has nowhere to cut.")
    return _last_share(groups, ratings.times, fraction)


def _last_share(
    groups: NDArray[np.int32], keys: NDArray[Any], fraction: float
) -> NDArray[np.bool_]:
    """In each group, that share of the rows with the largest keys, rounded down.

    A cut falls only between different keys. It moves back to the start of a run of equal ones or,
    where that would leave the group nothing before it, forward to their end.
    """
    sizes = np.bincount(groups)
    starts, ascending = starts_of(sizes), keys[np.lexsort((keys, groups))]
    # The small addition keeps 0.29 x 100 from being rounded down to 28.
    quotas = np.floor(fraction * sizes + 1e-7).astype(np.int64)
    first, cut = ascending[starts[:-1]], ascending[starts[1:] - quotas.clip(1)]
    return (quotas > 0)[groups] & (keys >= cut[groups]) & (keys > first[groups])


def _rating_keys(ratings: Ratings, seed: int, purpose: str) -> NDArray[np.uint64]:
    of_users = streams(seed, purpose, hashes(ratings.user_ids))
    return mix(of_users[ratings.users] + hashes(ratings.item_ids)[ratings.items])


def _smallest(keys: NDArray[np.uint64], count: int) -> NDArray[np.bool_]:
    if count >= len(keys):
        return np.ones(len(keys), np.bool_)
    return keys < np.partition(keys, count)[count]


def numbered(
    train: Ratings, test: Ratings | None, seed: int, item_names: Mapping[str, str] | None = None
) -> Split:
    """Merges the repeats within each part. Tie orders come from the seed and the training ids."""
    train, test = train.merged(), None if test is None else test.merged()
    user_order = np.argsort(streams(seed, "user ties", hashes(train.user_ids)), kind="stable")
    tie_order = np.argsort(streams(seed, "item ties", hashes(train.item_ids)), kind="stable")
    popularity = np.bincount(train.items, minlength=len(train.item_ids))
    item_ties = np.argsort(-popularity[tie_order], kind="stable")
    user_ids = [train.user_ids[user] for user in user_order.tolist()]
    item_ids = [train.item_ids[item] for item in tie_order[item_ties].tolist()]

    def usable(part: Ratings, seen: CSR | None) -> tuple[CSR, NDArray[Any] | None, int]:
        """The rows of known users and items with their times, and the number already `seen`."""
        users = numbers_in(user_ids, part.user_ids)[part.users]
        items = numbers_in(item_ids, part.item_ids)[part.items]
        known = np.flatnonzero((users >= 0) & (items >= 0))
        rows = csr_of(users[known], items[known], known, len(user_ids))
        if seen:
            rows = rows.only(seen.find(rows) < 0)
        kept = rows.values.astype(np.int64)
        times = None if part.times is None else part.times[kept]
        return rows.with_values(part.values[kept]), times, len(known) - len(kept)

    names = [item_names.get(item, "") for item in item_ids] if item_names else None
    ratings, times, _ = usable(train, None)
    training = Interactions.for_training(
        user_ids, item_ids, item_ties.astype(np.uint32), ratings, times, seed, names
    )
    if test is None:
        return Split(training, blank_csr(np.zeros(len(user_ids), np.int64)))
    tested, times, repeated = usable(test, ratings)
    if not len(tested.values):
        raise KpnError(_why_nothing_to_test(len(test), repeated))
    return Split(training, tested, times, len(test) - len(tested.values))


def numbers_in(ids: list[str], wanted: list[str]) -> NDArray[np.int32]:
    """The position in `ids` of each wanted id, or -1."""
    numbers = {name: number for number, name in enumerate(ids)}
    return np.array([numbers.get(name, -1) for name in wanted], np.int32)


def _why_nothing_to_test(total: int, repeated: int) -> str:
    if not total:
        return "the split holds out no rating. Use more ratings, or a larger fraction."
    return (
        f"none of the {total:,} test ratings can be evaluated: {repeated:,} are also in the "
        f"training part, and {total - repeated:,} are of users or items that it lacks."
    )

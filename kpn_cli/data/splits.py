"""Training and test parts, numbered the way that the kernels read them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, blank_csr, csr_of, starts_of
from kpn_cli.config.splits import SplitSpec
from kpn_cli.data.ids import Ids
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.outliers import outsized_users
from kpn_cli.data.preparing.dataset import Dataset
from kpn_cli.data.preparing.steps import condensed, core_of, prepared
from kpn_cli.data.randomness import hashes, mix, streams
from kpn_cli.data.ratings import Ratings, Rows
from kpn_cli.data.ratings import numbers_in as numbers_in
from kpn_cli.errors import KpnError

# The standard error of a mean nDCG over this many users is about a tenth of it.
ENOUGH_USERS = 200


@dataclass(frozen=True, eq=False)
class Split:
    """`test` has a row per training user. `dropped` counts the other test ratings, by reason."""

    train: Interactions
    test: CSR
    test_times: NDArray[Any] | None = None
    dropped: Mapping[str, int] = field(default_factory=dict)

    @property
    def user_ids(self) -> list[str]:
        return self.train.user_ids

    @property
    def item_ids(self) -> list[str]:
        return self.train.catalog.ids


@dataclass(frozen=True, eq=False)
class _TrainingPart(Ratings):
    """Prepared ratings with the rows that they came from, which a further cut by time needs."""

    rows: Ratings | None = None
    dataset: Dataset | None = None


def _prepared_apart(early: Ratings, late: Ratings, dataset: Dataset) -> tuple[Ratings, Ratings]:
    """No later row decides what is trained on."""
    steps = dataset.steps
    train = prepared(condensed(early, dataset.minimums), steps)
    if len(early) and not len(train):
        limits = zip(("min_item_ratings", "min_user_ratings"), dataset.minimums, strict=True)
        used = {key: n for key, n in limits if n > 1} | {"min_rating": steps.min_rating}
        keys = " and ".join(
            f"`{k}: {v:g}`" for k, v in (used | {"core": steps.core}).items() if v is not None
        )
        raise KpnError(f"nothing is left of the {len(early):,} training rows after {keys}.")
    return _TrainingPart(**vars(train), rows=early, dataset=dataset), prepared(late, steps, False)


def train_and_test(
    dataset: Dataset, spec: SplitSpec, seed: int, fold: int = 0
) -> tuple[Ratings, Ratings]:
    """Both prepared. `fold` counts from the one seed that all the folds of a split share."""
    assert spec.kind != "auto", "resolved_split comes first"
    if dataset.test is not None:
        Ids(dataset.rows.user_ids).refuse_misspelt(dataset.test.user_ids, "users of the test part")
        Ids(dataset.rows.item_ids).refuse_misspelt(dataset.test.item_ids, "items of the test part")
        return _prepared_apart(dataset.rows, dataset.test, dataset)
    if spec.cuts_by_time:
        return _prepared_apart(*_cut(dataset.rows, spec, spec.test_fraction), dataset)
    ratings = dataset.prepared
    if spec.kind != "kfold":
        return _drawn(ratings, spec, spec.test_fraction, seed, "holdout")
    start, stop = (len(ratings) * edge // spec.folds for edge in (fold, fold + 1))
    keys = _rating_keys(ratings, seed - fold, "holdout")
    held_out = _smallest(keys, stop) & ~_smallest(keys, start)
    return ratings.subset(~held_out), ratings.subset(held_out)


def train_and_validation(
    train: Ratings, spec: SplitSpec, seed: int, cut: int = 0
) -> tuple[Ratings, Ratings]:
    """The training part split again in the outer split's way; at random, for folds.

    Each `cut` at random is another draw.
    """
    assert spec.kind != "auto", "resolved_split comes first"
    fraction = spec.validation_fraction or 0
    if spec.cuts_by_time:
        dataset = train.dataset if isinstance(train, _TrainingPart) else None
        parts = _prepared_apart(*_cut(_rows(train), spec, fraction), dataset or Dataset("", train))
    else:
        parts = _drawn(
            train.merged(), spec, fraction, seed, f"validation {cut}" if cut else "validation"
        )
    key = "kind: last" if spec.kind == "last" else f"validation_fraction: {fraction}"
    for name, part in zip(("training", "validation"), parts, strict=True):
        if not len(part):
            raise KpnError(
                f"`{key}` leaves none of the {len(train):,} training ratings for {name}. "
                "Change it, or use more ratings."
            )
    return parts


def all_ratings(dataset: Dataset) -> Ratings:
    """What a model for use is trained on: everything, prepared.

    Of a pair that is in both parts of a given split, the training rating counts, unless the
    repeats add up.
    """
    train, test = dataset.ratings, dataset.test
    if test is None:
        return dataset.prepared
    if dataset.steps.repeats == "last":
        # Merged first, since joining forgets the times if a part has none.
        train, test = train.merged(), test.subset(~train.has_pairs_of(test)).merged()
    return prepared(
        Rows.concatenated([train, test] if len(test) else [train]).in_order(), dataset.steps
    )


def _rows(train: Ratings) -> Ratings:
    return (train.rows if isinstance(train, _TrainingPart) else None) or train


def _drawn(
    ratings: Ratings, spec: SplitSpec, fraction: float, seed: int, purpose: str
) -> tuple[Ratings, Ratings]:
    keys = _rating_keys(ratings, seed, purpose)
    if spec.by == "user":
        held_out = _last_share(ratings.users, keys, fraction)
    else:
        held_out = _smallest(keys, round(fraction * len(ratings)))
    return ratings.subset(~held_out), ratings.subset(held_out)


def _cut(rows: Ratings, spec: SplitSpec, fraction: float) -> tuple[Ratings, Ratings]:
    """The earlier and the later rows, repeats included."""
    assert rows.times is not None
    if len(rows) > 1 and (rows.times == rows.times[0]).all():
        raise KpnError("all its rows have the same time, so a temporal split has nowhere to cut.")
    if spec.kind == "last":
        late = _last_share(rows.users, rows.times, None)
    elif spec.by == "user":
        late = _last_share(rows.users, rows.times, fraction)
    else:
        counted = rows.times[_count_for_a_cut(rows)]
        later = counted[_last_share(np.zeros(len(counted), np.int32), counted, fraction)]
        late = rows.times >= later.min() if len(later) else np.zeros(len(rows), np.bool_)
    return rows.subset(~late), rows.subset(late)


def _count_for_a_cut(rows: Ratings) -> NDArray[np.bool_]:
    """One user's rows, however many, must not move a cut that is everyone's."""
    return ~outsized_users(rows.users)[rows.users]


def check_times(dataset: Dataset, spec: SplitSpec) -> None:
    is_cut = dataset.test is None or spec.validates
    if spec.cuts_by_time and is_cut and dataset.ratings.times is None:
        split = "`kind: last`" if spec.kind == "last" else "a temporal split"
        raise KpnError(
            f"{dataset.name}: {split} needs a time column, and none was found. "
            "Name it with `columns: {time: NAME}`."
        )


def resolved_split(dataset: Dataset, spec: SplitSpec) -> tuple[SplitSpec, str]:
    """What `kind: auto` means for this dataset, and why. Any other spec stays, with no sentence."""
    if spec.kind != "auto":
        return spec, ""
    keys: dict[str, Any] = {
        "test_fraction": spec.test_fraction,
        "validation_fraction": spec.validation_fraction,
    }
    fractions = [spec.test_fraction] if dataset.test is None else []
    fractions += [spec.validation_fraction] if spec.validation_fraction else []
    start = "Split" if dataset.test is None else "The validation part is split off"
    rows, at_random = dataset.rows, SplitSpec(**keys)
    if not fractions:
        return at_random, "The split is given."
    if rows.times is None:
        return at_random, f"{start} at random, since the data has no times."
    at_once, by_user = (SplitSpec(kind="temporal", by=by, **keys) for by in ("global", "user"))
    judged = _judged_users(dataset, at_once, fractions)
    users = len(dataset.ratings.user_ids)
    if min(judged) >= min(ENOUGH_USERS, users / 2):
        return (
            at_once,
            f"{start} at one moment, with later rows of {judged[0]:,} users to judge by.",
        )
    # Users with too few rows to hold one out say nothing about how fine the times are.
    active = np.count_nonzero(np.bincount(dataset.ratings.users) * min(fractions) >= 1)
    if min(_judged_users(dataset, by_user, fractions)) >= max(1, min(ENOUGH_USERS, active / 4)):
        return by_user, (
            f"{start} by time within each user, since a cut at one moment leaves only "
            f"{min(judged):,} of {users:,} users to judge by."
        )
    return at_random, f"{start} at random, since the times are too coarse or too few to cut."


def _judged_users(dataset: Dataset, spec: SplitSpec, fractions: list[float]) -> list[int]:
    """After each cut in turn, the users with a later row that a list could hit, at any rating."""
    rows = dataset.rows
    counts: list[int] = []
    for fraction in fractions:
        assert rows.times is not None
        if (rows.times == rows.times[0]).all():
            return [*counts, 0]
        early, late = _cut(rows, spec, fraction)
        # Coarse times can move a cut so far back that little is left to train on.
        if _count_for_a_cut(early).sum() < (1 - fraction) * _count_for_a_cut(rows).sum() / 2:
            return [*counts, 0]
        train = core_of(condensed(early, dataset.minimums).merged(), dataset.steps.core)
        is_known = (numbers_in(train.user_ids, late.user_ids) >= 0)[late.users]
        is_known &= (numbers_in(train.item_ids, late.item_ids) >= 0)[late.items]
        counts.append(len(np.unique(late.users[is_known & ~early.has_pairs_of(late)])))
        rows = early
    return counts


def _last_share(
    groups: NDArray[np.int32], keys: NDArray[Any], fraction: float | None
) -> NDArray[np.bool_]:
    """In each group, that share of the rows with the largest keys, rounded down, or else one row.

    A cut falls only between different keys. It moves back to the start of a run of equal ones or,
    where that would leave the group nothing before it, forward to their end.
    """
    sizes = np.bincount(groups)
    starts = starts_of(sizes)
    # NumPy sorts plain integers many times as fast as times, or as pairs of keys.
    keys = keys.view(np.int64) if keys.dtype.kind == "M" else keys
    ascending = np.sort(keys) if len(sizes) == 1 else keys[np.lexsort((keys, groups))]
    # The small addition keeps 0.29 x 100 from being rounded down to 28.
    quotas = (
        np.floor(fraction * sizes + 1e-7).astype(np.int64)
        if fraction is not None
        else np.ones_like(sizes)
    )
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
    earlier = _rows(train)
    train, test = train.merged(), None if test is None else test.merged()
    user_order = np.argsort(streams(seed, "user ties", hashes(train.user_ids)), kind="stable")
    tie_order = np.argsort(streams(seed, "item ties", hashes(train.item_ids)), kind="stable")
    popularity = np.bincount(train.items, minlength=len(train.item_ids))
    item_ties = np.argsort(-popularity[tie_order], kind="stable")
    item_order = tie_order[item_ties]
    user_ids = [train.user_ids[user] for user in user_order.tolist()]
    item_ids = [train.item_ids[item] for item in item_order.tolist()]

    def as_csr(part: Ratings, users: Any, items: Any, rows: Any) -> tuple[CSR, NDArray[Any] | None]:
        """These rows of a part, with their times."""
        matrix = csr_of(users, items, rows, len(user_ids))
        kept = matrix.values.astype(np.int64)
        times = None if part.times is None else part.times[kept]
        return matrix.with_values(part.values[kept]), times

    names = [item_names.get(item, "") for item in item_ids] if item_names else None
    pairs = np.argsort(user_order)[train.users], np.argsort(item_order)[train.items]
    ratings, times = as_csr(train, *pairs, np.arange(len(train)))
    training = Interactions.for_training(
        user_ids, item_ids, item_ties.astype(np.uint32), ratings, times, seed, names
    )
    if test is None:
        return Split(training, blank_csr(np.zeros(len(user_ids), np.int64)))
    # By the rows, so that a pair which `min_rating` or `core` dropped is still no news to its user.
    repeated = earlier.has_pairs_of(test)
    users = numbers_in(user_ids, test.user_ids)[test.users]
    items = numbers_in(item_ids, test.item_ids)[test.items]
    known = np.flatnonzero((users >= 0) & (items >= 0) & ~repeated)
    tested, times = as_csr(test, users[known], items[known], known)
    if not len(tested.values):
        raise KpnError(_why_nothing_to_test(len(test), int(repeated.sum())))
    reasons = {"repeated": repeated, "new_user": ~repeated & (users < 0)}
    reasons["new_item"] = ~repeated & (users >= 0) & (items < 0)
    return Split(training, tested, times, {key: int(rows.sum()) for key, rows in reasons.items()})


def _why_nothing_to_test(total: int, repeated: int) -> str:
    if not total:
        return "the split holds out no rating. Use more ratings, or a larger fraction."
    return (
        f"none of the {total:,} test ratings can be evaluated: {repeated:,} are also in the "
        f"training part, and {total - repeated:,} are of users or items that it lacks."
    )

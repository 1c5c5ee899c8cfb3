"""Training and test parts, numbered the way that the kernels read them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kpn_cli._kernels.csr import blank_csr
from kpn_cli.config.splits import SplitSpec
from kpn_cli.data import cuts, tasks
from kpn_cli.data.coverage import coverage
from kpn_cli.data.ids import Ids
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.orders import are_dates, by_order, has_orders
from kpn_cli.data.preparing.dataset import Dataset
from kpn_cli.data.preparing.steps import condensed, prepared
from kpn_cli.data.randomness import hashes, streams
from kpn_cli.data.ratings import Ratings, Rows
from kpn_cli.data.tasks import Split
from kpn_cli.errors import KpnError


class _Log(NamedTuple):
    """Rows as they were read: of users, and of guests."""

    rows: Ratings
    guests: Ratings | None


@dataclass(frozen=True, eq=False)
class TrainingPart(Ratings):
    """Prepared ratings, with the `log` that they came from, which a further cut needs.

    Under `horizon`, `window` is the number of the one that follows. `coverage` counts the test
    part's rows, if they are later.
    """

    log: _Log | None = None
    dataset: Dataset | None = None
    window: int = 0
    coverage: Mapping[str, int] | None = None


def train_and_test(
    dataset: Dataset, spec: SplitSpec, seed: int, fold: int = 0, task: str = "new"
) -> tuple[Ratings, Ratings]:
    """Both prepared. `fold` is a backtest's window, or counts from the seed that folds share."""
    assert spec.kind != "auto", "resolved_split comes first"
    log = _Log(dataset.rows, dataset.guests)
    if dataset.test is not None:
        if task != "basket":
            Ids(log.rows.user_ids).refuse_misspelt(dataset.test.user_ids, "users of the test part")
        Ids(log.rows.item_ids).refuse_misspelt(dataset.test.item_ids, "items of the test part")
        return _prepared_apart(log, _Log(dataset.test, dataset.test_guests), dataset, task)
    if spec.cuts_by_time:
        early, late = _cut(log, dataset, spec, spec.test_fraction, fold)
        train, test = _prepared_apart(early, late, dataset, task)
        return replace(train, window=fold, coverage=coverage(early.rows, *late)), test
    if task == "basket":
        return _users_apart(log, dataset, spec, spec.test_fraction, seed - fold, "holdout", fold)
    ratings = dataset.prepared
    if spec.kind != "kfold":
        return cuts.drawn(ratings, spec, spec.test_fraction, seed, "holdout")
    held_out = cuts.in_fold(cuts.rating_keys(ratings, seed - fold, "holdout"), fold, spec.folds)
    return ratings.subset(~held_out), ratings.subset(held_out)


def train_and_validation(
    train: Ratings, spec: SplitSpec, seed: int, cut: int = 0, task: str = "new"
) -> tuple[Ratings, Ratings]:
    """The training part split again in the outer split's way; at random, for folds.

    Each `cut` at random is another draw.
    """
    assert spec.kind != "auto", "resolved_split comes first"
    fraction, purpose = spec.validation_fraction or 0, f"validation {cut}" if cut else "validation"
    log, dataset = _log(train), getattr(train, "dataset", None) or Dataset("", train)
    parts: tuple[Ratings, Ratings]
    if spec.cuts_by_time:
        window = getattr(train, "window", 0) - 1
        earlier, later = _prepared_apart(*_cut(log, dataset, spec, fraction, window), dataset, task)
        parts = replace(earlier, window=window), later
    elif task == "basket":
        parts = _users_apart(log, dataset, spec, fraction, seed, purpose, None)
    else:
        parts = cuts.drawn(train.merged(), spec, fraction, seed, purpose)
    key = "kind: last" if spec.kind == "last" else f"validation_fraction: {fraction}"
    for name, part in zip(("training", "validation"), parts, strict=True):
        if not len(part):
            raise KpnError(
                f"`{key}` leaves none of the {len(train):,} training ratings for {name}. "
                "Change it, or use more ratings."
            )
    return parts


def latest_coverage(dataset: Dataset) -> Mapping[str, int] | None:
    """The `coverage` of the latest fifth or, without dates, of each user's last order."""
    times = dataset.rows.times
    if times is None or times.min() == times.max():
        return None
    spec = SplitSpec(kind="temporal", by="global") if are_dates(times) else SplitSpec(kind="last")
    early, late = _cut(_Log(dataset.rows, dataset.guests), dataset, spec, spec.test_fraction, 0)
    return coverage(early.rows, *late) if late.rows else None


def _log(train: Ratings) -> _Log:
    return getattr(train, "log", None) or _Log(train, None)


def _cut(
    log: _Log, dataset: Dataset, spec: SplitSpec, fraction: float, window: int
) -> tuple[_Log, _Log]:
    """Guests have a place only in a cut at one moment."""
    if spec.horizon:
        start, end = cuts.window_of(dataset.rows, spec, window)
        early, late = cuts.between(log.rows, start, end)
        if not len(early):
            raise KpnError(
                f"there is no row before the window from {np.datetime_as_string(start, 'auto')}. "
                "Change `windows` or `horizon`."
            )
    else:
        early, late = cuts.cut(log.rows, spec, fraction)
        is_at_once = (spec.kind, spec.by) == ("temporal", "global")
        start, end = (
            late.times.min() if is_at_once and late and late.times is not None else None,
            None,
        )
    guests = (
        cuts.between(log.guests, start, end) if log.guests and start is not None else (None, None)
    )
    return _Log(early, guests[0]), _Log(late, guests[1])


def _users_apart(
    log: _Log,
    dataset: Dataset,
    spec: SplitSpec,
    fraction: float,
    seed: int,
    purpose: str,
    fold: int | None,
) -> tuple[Ratings, Ratings]:
    """Whole users are held out, and guests' orders. Without a column of orders, a user has one."""

    def divided(rows: Ratings, owners: Any, ids: list[str]) -> tuple[Ratings, Ratings]:
        keys = streams(seed, purpose, hashes(ids))
        if spec.kind == "kfold" and fold is not None:
            held_out = cuts.in_fold(keys, fold, spec.folds)[owners]
        else:
            held_out = cuts.smallest(keys, round(fraction * len(keys)))[owners]
        return rows.subset(~held_out), rows.subset(held_out)

    kept, held = divided(log.rows, log.rows.users, log.rows.user_ids)
    guests: tuple[Any, Any] = None, None
    if held.orders is None:
        held = replace(held, times=None)
    elif log.guests:
        orders = log.guests.order_numbers()
        guests = divided(log.guests, orders, [*map(str, range(orders.max() + 1))])
    return _prepared_apart(_Log(kept, guests[0]), _Log(held, guests[1]), dataset, "basket")


def _prepared_apart(
    early: _Log, late: _Log, dataset: Dataset, task: str
) -> tuple[TrainingPart, Ratings]:
    """No later row decides what is trained on."""
    steps, test = dataset.steps, late.rows
    train = prepared(condensed(early.rows, dataset.minimums), steps)
    if len(early.rows) and not len(train):
        limits = zip(("min_item_ratings", "min_user_ratings"), dataset.minimums, strict=True)
        used = {key: n for key, n in limits if n > 1} | {"min_rating": steps.min_rating}
        keys = " and ".join(
            f"`{k}: {v:g}`" for k, v in (used | {"core": steps.core}).items() if v is not None
        )
        raise KpnError(f"nothing is left of the {len(early.rows):,} training rows after {keys}.")
    if task == "basket" and test:
        if late.guests and has_orders(late.guests):
            test = Rows.concatenated([test, late.guests]).in_order()
        test = by_order(test)
    return _part(train, early, dataset), prepared(test, steps, False)


def _part(ratings: Ratings, log: _Log, dataset: Dataset) -> TrainingPart:
    return TrainingPart(**vars(ratings), log=log, dataset=dataset)


def all_ratings(dataset: Dataset) -> Ratings:
    """What a model for use is trained on: everything, prepared.

    Of a pair that is in both parts of a given split, the training rating counts, unless the
    repeats add up.
    """
    train, test = dataset.ratings, dataset.test
    if not test:
        return _part(dataset.prepared, _Log(train, None), dataset)
    rows = whole = Rows.concatenated([train, test]).in_order()
    if dataset.steps.repeats == "last":
        # Merged first, since joining forgets the times if a part has none.
        parts = train.merged(), test.subset(~train.has_pairs_of(test)).merged()
        rows = Rows.concatenated([*filter(None, parts)]).in_order()
    return _part(prepared(rows, dataset.steps), _Log(whole, None), dataset)


def numbered(
    train: Ratings,
    test: Ratings | None,
    seed: int,
    item_names: Mapping[str, str] | None = None,
    task: str = "new",
) -> Split:
    """Merges the repeats within each part. Tie orders come from the seed and the training ids."""
    earlier, train = _log(train).rows, train.merged()
    user_order = np.argsort(streams(seed, "user ties", hashes(train.user_ids)), kind="stable")
    tie_order = np.argsort(streams(seed, "item ties", hashes(train.item_ids)), kind="stable")
    popularity = np.bincount(train.items, minlength=len(train.item_ids))
    item_ties = np.argsort(-popularity[tie_order], kind="stable")
    item_order = tie_order[item_ties]
    user_ids = [train.user_ids[user] for user in user_order.tolist()]
    item_ids = [train.item_ids[item] for item in item_order.tolist()]
    names = [item_names.get(item, "") for item in item_ids] if item_names else None
    pairs = np.argsort(user_order)[train.users], np.argsort(item_order)[train.items]
    ratings, times = tasks.as_csr(train, *pairs, slice(None), len(user_ids))
    training = Interactions.for_training(
        user_ids, item_ids, item_ties.astype(np.uint32), ratings, times, seed, names
    )
    orders = tasks.orders_of(training, earlier) if tasks.may_repeat(task) else None
    training = tasks.for_task(training, task, orders)
    if test is None:
        return Split(training, blank_csr(np.zeros(len(user_ids), np.int64)))
    return tasks.tested(training, earlier, test.merged(), task)

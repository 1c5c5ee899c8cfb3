"""Which splits a dataset allows, and what `kind: auto` comes to."""

from typing import Any

import numpy as np

from kpn_cli.config.splits import SplitSpec
from kpn_cli.data.cuts import count_for_a_cut, cut
from kpn_cli.data.orders import are_dates
from kpn_cli.data.preparing.dataset import Dataset
from kpn_cli.data.preparing.steps import condensed, core_of
from kpn_cli.data.ratings import Ratings, numbers_in
from kpn_cli.data.tasks import may_repeat
from kpn_cli.errors import KpnError

# The standard error of a mean nDCG over this many users is about a tenth of it.
ENOUGH_USERS = 200


def check_has_times(name: str, rows: Ratings, what: str) -> None:
    if rows.times is None:
        raise KpnError(
            f"{name}: {what} needs a time column, and none was found. "
            "Name it with `columns: {time: NAME}`."
        )


def check_split(dataset: Dataset, spec: SplitSpec, task: str = "new") -> None:
    is_cut = dataset.test is None or spec.validates
    if spec.cuts_by_time and is_cut:
        split = "`kind: last`" if spec.kind == "last" else "a temporal split"
        check_has_times(dataset.name, dataset.ratings, split)
    if may_repeat(task):
        check_has_times(dataset.name, dataset.ratings, "`task: next`")
    if task == "basket" and dataset.unread_guests:
        raise KpnError("`task: basket` tests guests' orders too. ", dataset.unread_guests[0])
    times = dataset.ratings.times
    if spec.horizon and times is not None and not are_dates(times):
        raise KpnError(f"{dataset.name}: `horizon` needs dates. For orders, use `kind: last`.")
    if may_repeat(task) and is_cut and spec.kind in ("holdout", "kfold"):
        raise KpnError(
            f"{dataset.name}: `task: next` tests later rows, which a split at random has none of. "
            "Use `split: {kind: auto}`."
        )


def resolved_split(dataset: Dataset, spec: SplitSpec, task: str = "new") -> tuple[SplitSpec, str]:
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
    if task != "new" and not are_dates(rows.times):
        return SplitSpec(
            kind="last"
        ), f"{start} at each user's last order, since there are no dates."
    at_once, by_user = (SplitSpec(kind="temporal", by=by, **keys) for by in ("global", "user"))
    judged = _judged_users(dataset, at_once, fractions, task)
    users, whom = len(dataset.ratings.user_ids), "orders" if task == "basket" else "users"
    if min(judged) >= min(ENOUGH_USERS, users / 2):
        return (
            at_once,
            f"{start} at one moment, with later rows of {judged[0]:,} {whom} to judge by.",
        )
    few = f"since a cut at one moment leaves only {min(judged):,} {whom} to judge by."
    if task == "next":
        return SplitSpec(kind="last"), f"{start} at each user's last order, {few}"
    if task == "basket":
        return at_random, f"{start} by holding out whole users, {few}"
    # Users with too few rows to hold one out say nothing about how fine the times are.
    active = np.count_nonzero(np.bincount(dataset.ratings.users) * min(fractions) >= 1)
    if min(_judged_users(dataset, by_user, fractions, task)) >= max(
        1, min(ENOUGH_USERS, active / 4)
    ):
        return by_user, (
            f"{start} by time within each user, since a cut at one moment leaves only "
            f"{min(judged):,} of {users:,} users to judge by."
        )
    return at_random, f"{start} at random, since the times are too coarse or too few to cut."


def _judged_users(
    dataset: Dataset, spec: SplitSpec, fractions: list[float], task: str
) -> list[int]:
    """After each cut in turn, the users or orders with a later row that a list could hit."""
    rows = dataset.rows
    counts: list[int] = []
    for fraction in fractions:
        assert rows.times is not None
        if (rows.times == rows.times[0]).all():
            return [*counts, 0]
        early, late = cut(rows, spec, fraction)
        # Coarse times can move a cut so far back that little is left to train on.
        if count_for_a_cut(early).sum() < (1 - fraction) * count_for_a_cut(rows).sum() / 2:
            return [*counts, 0]
        train = core_of(condensed(early, dataset.minimums).merged(), dataset.steps.core)
        is_known = (numbers_in(train.item_ids, late.item_ids) >= 0)[late.items]
        if task == "basket":
            counts.append(int((np.bincount(late.order_numbers(), is_known) > 1).sum()))
        else:
            is_known &= (numbers_in(train.user_ids, late.user_ids) >= 0)[late.users]
            is_known &= may_repeat(task) or ~early.has_pairs_of(late)
            counts.append(len(np.unique(late.users[is_known])))
        rows = early
    return counts

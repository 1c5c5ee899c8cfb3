"""Refusing work whose time a few users would decide, such as a crawler; or else a single item."""

import json
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.methods import Setting
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.preparing.dataset import Dataset
from kpn_cli.errors import KpnError, quoted

# A user is heavy with more items than this, and than so many times the median. The pairs of
# 10,000 items take about a second.
_MOST_ITEMS, _MOST_MEDIANS = 10_000, 100
# An item is heavy with more users than this. Only the largest counts, so bestsellers pass.
_MOST_USERS = 30_000
# What is heavy may add so many times the work of all the others.
_MOST_ADDED = 10


def check_dataset(dataset: Dataset, settings: Sequence[Setting]) -> None:
    rows = dataset.ratings
    if np.bincount(rows.users).max() > _MOST_ITEMS or np.bincount(rows.items).max() > _MOST_USERS:
        ratings = dataset.prepared
        pairs = ratings.last_of_pair()
        _check_users(ratings.user_ids, ratings.users[pairs], ratings.items[pairs], settings)
        _check_items(ratings.item_ids, ratings.items[pairs], settings)


def check_training(train: Interactions, setting: Setting) -> None:
    if train.ratings.sizes.max() > _MOST_ITEMS:
        _check_users(train.user_ids, train.ratings.owners(), train.ratings.columns, [setting])


def _check_users(
    user_ids: list[str], users: NDArray, items: NDArray, settings: Sequence[Setting]
) -> None:
    """`users` and `items` have an entry for each distinct pair."""
    sizes = np.bincount(users).astype(float)
    is_heavy = sizes > max(_MOST_ITEMS, _MOST_MEDIANS * np.median(sizes))
    if not is_heavy.any():
        return
    # Item neighbours and walks go through every pair of a user's items.
    slow_pairs = (sizes[is_heavy] ** 2).sum() > _MOST_ADDED * (sizes[~is_heavy] ** 2).sum()
    # EASE inverts a matrix of the users or of the items, which items that nobody else has enlarge.
    side, side_without = (
        min(len(sizes), int(np.count_nonzero(np.bincount(rated))))
        for rated in (items, items[~is_heavy[users]])
    )
    slow_inverse = side > _MOST_ITEMS and side**3 > (1 + _MOST_ADDED) * side_without**3
    for name, _, method in settings:
        by_pairs = method.algorithm == "rp3beta" or getattr(method, "orientation", "") == "item"
        if (by_pairs and slow_pairs) or (method.algorithm == "ease" and slow_inverse):
            heavy = [user_ids[at] for at in np.flatnonzero(is_heavy)]
            who = "That user" if len(heavy) == 1 else f"The {len(heavy):,} heaviest users"
            raise KpnError(
                f"the user {quoted(user_ids[sizes.argmax()])} has {sizes.max():,.0f} different "
                f"items, where the median is {np.median(sizes):,.0f}. {who} would make "
                f"{method.variant_of or name} over {_MOST_ADDED} times as slow. Add this key to "
                f"the dataset:\n  drop_users: {json.dumps(heavy, ensure_ascii=False)}"
            )


def _check_items(item_ids: list[str], items: NDArray, settings: Sequence[Setting]) -> None:
    """Finding everyone's neighbours, as a run does, goes through every pair of an item's users."""
    sizes = np.bincount(items).astype(float)
    most = sizes.max()
    if most <= _MOST_USERS or most**2 <= _MOST_ADDED * ((sizes**2).sum() - most**2):
        return
    for name, _, method in settings:
        if method.counts_candidates:
            item = item_ids[sizes.argmax()]
            raise KpnError(
                f"the item {quoted(item)} has {most:,.0f} users, far more than "
                "any other, as postage or a free bag would. It would make "
                f"{method.variant_of or name} over {_MOST_ADDED} times as slow. Leave out the "
                "methods with `orientation: user`, which is the default, or add this key to the "
                f"dataset:\n  drop_items: {json.dumps([item], ensure_ascii=False)}"
            )

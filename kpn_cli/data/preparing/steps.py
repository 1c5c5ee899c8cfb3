"""From rows to one rating for each user and item: `repeats`, `min_rating`, `transform`, `core`."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.datasets import Preparation
from kpn_cli.data.ratings import Ratings


def prepared(rows: Ratings, steps: Preparation, for_training: bool = True) -> Ratings:
    """It sees no other rows than these, and may leave none. `core` is for training only."""
    ratings = combined(rows, steps.repeats)
    if steps.min_rating is not None:
        ratings = ratings.subset(ratings.values >= steps.min_rating)
    if steps.transform != "none":
        ratings = replace(ratings, values=transformed(ratings.values, steps.transform))
    return core_of(ratings, steps.core) if for_training else ratings


def condensed(rows: Ratings, minimums: tuple[int, int]) -> Ratings:
    """Without the rare items, and then without the inactive users, in one pass each."""
    return without_rare(without_rare(rows, "item", minimums[0]), "user", minimums[1])


def without_rare(rows: Ratings, side: str, minimum: int) -> Ratings:
    """Drops the items, or the users, with fewer ratings. Repeats count once."""
    if minimum == 1:
        return rows
    codes = rows.side(side)[1]
    keep = (np.bincount(codes[rows.last_of_pair()]) >= minimum)[codes]
    return rows if keep.all() else rows.subset(keep)


def transformed(values: NDArray[np.float64], transform: str) -> NDArray[np.float64]:
    if transform == "binary":
        return (values > 0).astype(np.float64)
    return np.log1p(values) if transform == "log" else values


def combined(rows: Ratings, repeats: str) -> Ratings:
    """One row for each pair, at the time of its latest."""
    latest = rows.merged()
    if repeats == "last" or not len(rows):
        return latest
    ends = np.flatnonzero(rows.last_of_pair()) + 1
    sizes = np.diff(ends, prepend=0)
    if repeats == "count":
        return replace(latest, values=sizes.astype(np.float64))
    values, starts = rows.values, ends - sizes
    if (values == np.rint(values)).all():
        return replace(latest, values=np.add.reduceat(values, starts))
    # Fractions are added in one order, and rounded: 0.1 + 0.2 - 0.3 is a purchase fully returned.
    values = values[np.lexsort((values, np.repeat(starts, sizes)))]
    sums = np.add.reduceat(values, starts)
    sums[np.abs(sums) < 1e-12 * np.add.reduceat(np.abs(values), starts)] = 0
    if (inexact := (sizes > 1) & (sums % 1 != 0)).any():
        # Reading needs no other kernel, and Numba is slow to import.
        from kpn_cli._kernels.digits import significant

        sums[inexact] = significant(sums[inexact])
    return replace(latest, values=sums)


def core_of(ratings: Ratings, minimum: int | None) -> Ratings:
    """The largest part in which every user and every item has that many ratings."""
    if minimum is None:
        return ratings
    rows, users, items = np.arange(len(ratings)), ratings.users, ratings.items
    while True:
        stays = (np.bincount(users) >= minimum)[users] & (np.bincount(items) >= minimum)[items]
        if stays.all():
            return ratings.subset(np.bincount(rows, minlength=len(ratings)) > 0)
        rows, users, items = rows[stays], users[stays], items[stays]

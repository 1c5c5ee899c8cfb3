"""Dropping rare items and then inactive users, in one pass each."""

import numpy as np

from kpn_cli.data.ratings import Ratings
from kpn_cli.errors import KpnError


def condense(
    ratings: Ratings, name: str, min_item_ratings: int, min_user_ratings: int
) -> tuple[Ratings, list[str]]:
    """The ratings that are left, and a note for each threshold that dropped some."""
    notes: list[str] = []
    for side, minimum in (("item", min_item_ratings), ("user", min_user_ratings)):
        if minimum == 1:
            continue
        codes = ratings.items if side == "item" else ratings.users
        last = ratings.last_of_pair()
        counts = np.bincount(codes[last])
        keep = (counts >= minimum)[codes]
        if not keep.any():
            raise KpnError(
                f"Condensing leaves nothing of {name}: min_{side}_ratings is {minimum}, but no "
                f"{side} has more than {counts.max()} ratings{' left' if notes else ''}. Lower it."
            )
        if not keep.all():
            notes.append(
                f"{(last & ~keep).sum():,} dropped as ratings of {side}s with fewer than {minimum}."
            )
            ratings = ratings.subset(keep)
    return ratings, notes

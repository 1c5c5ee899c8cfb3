"""Finding the ids of users and items, as options and exclusions spell them, in the ratings."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from kpn_cli.data.list_files import Exclusions
from kpn_cli.data.splits import numbers_in
from kpn_cli.errors import KpnError, quoted

log = logging.getLogger(__name__)

_WHOLE = re.compile(r"-?\d+(\.0)?")


def as_spelt_in(known: Sequence[str], ids: Sequence[str]) -> list[str]:
    """12 and 12.0 are one id, unless the ratings have both."""
    present = set(known)

    def spelt(name: str) -> str:
        if name in present or not _WHOLE.fullmatch(name):
            return name
        other = name.removesuffix(".0") if name.endswith(".0") else f"{name}.0"
        return other if other in present else name

    return [spelt(name.strip()) for name in ids]


def near_miss(known: Sequence[str], unknown: Sequence[str]) -> str:
    """A sentence on the first id that differs from a known one in case, zeros or spaces alone."""
    by_key = {_loosely(name): name for name in known} if unknown else {}
    for name in unknown:
        if match := by_key.get(_loosely(name)):
            return f" {quoted(name)} is spelt {quoted(match)} in the ratings."
    return ""


def _loosely(name: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)|\.0*$", "", "".join(name.casefold().split()))


def matched(excluded: Exclusions, user_ids: list[str], item_ids: list[str]) -> Exclusions:
    """The exclusions with the ratings' spelling. Counts those that match nothing."""
    excluded = excluded._replace(
        user_ids=as_spelt_in(user_ids, excluded.user_ids),
        item_ids=as_spelt_in(item_ids, excluded.item_ids),
    )
    missed, counts, hint = np.zeros(len(excluded.items), np.bool_), [], ""
    for role, known, own, rows in (
        ("a user", user_ids, excluded.user_ids, excluded.users),
        ("an item", item_ids, excluded.item_ids, excluded.items),
    ):
        absent = numbers_in(known, own) < 0
        if rows is not None and (unknown := absent[rows]).any():
            missed |= unknown
            counts.append(f"{unknown.sum():,} of {len(rows):,} exclusions name {role}")
            hint += near_miss(known, [own[at] for at in np.flatnonzero(absent).tolist()])
    if hint and missed.all():
        raise KpnError(f"no exclusion matches the ratings.{hint} Spell the ids alike.")
    if counts:
        log.warning(f"{' and '.join(counts)} without ratings.{hint}")
    return excluded

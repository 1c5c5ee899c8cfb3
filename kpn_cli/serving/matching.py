"""Finding the ids of users and items, as options and exclusions spell them, in the ratings."""

import logging
import re
from collections.abc import Collection, Container, Iterable, Sequence

import numpy as np

from kpn_cli.data.list_files import Exclusions
from kpn_cli.errors import KpnError, quoted

log = logging.getLogger(__name__)

_WHOLE = re.compile(r"-?\d+(\.0)?")


def as_spelt_in(present: Container[str], ids: Sequence[str]) -> list[str]:
    """12 and 12.0 are one id, unless the ratings have both."""

    def spelt(name: str) -> str:
        if name in present or not _WHOLE.fullmatch(name):
            return name
        other = name.removesuffix(".0") if name.endswith(".0") else f"{name}.0"
        return other if other in present else name

    return [spelt(name.strip()) for name in ids]


def near_miss(known: Iterable[str], unknown: Sequence[str]) -> str:
    """A sentence on the first id that differs from a known one in case, zeros or spaces alone."""
    by_key = {_loosely(name): name for name in known} if unknown else {}
    for name in unknown:
        if match := by_key.get(_loosely(name)):
            return f" {quoted(name)} is spelt {quoted(match)} in the ratings."
    return ""


def _loosely(name: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)|\.0*$", "", "".join(name.casefold().split()))


def matched(
    excluded: Exclusions, user_ids: Collection[str], item_ids: Collection[str], what: str
) -> Exclusions:
    """With the ratings' spelling. Counts the rows that match nothing, and calls each `what`."""
    excluded = excluded._replace(
        user_ids=as_spelt_in(user_ids, excluded.user_ids),
        item_ids=as_spelt_in(item_ids, excluded.item_ids),
    )
    missed, counts, hint = np.zeros(len(excluded.items), np.bool_), [], ""
    for role, known, own, rows in (
        ("a user", user_ids, excluded.user_ids, excluded.users),
        ("an item", item_ids, excluded.item_ids, excluded.items),
    ):
        absent = np.array([name not in known for name in own], np.bool_)
        if rows is not None and (unknown := absent[rows]).any():
            missed |= unknown
            counts.append(f"{unknown.sum():,} of {len(rows):,} {what}s name {role}")
            hint += near_miss(known, [own[at] for at in np.flatnonzero(absent).tolist()])
    if hint and missed.all():
        raise KpnError(f"no {what} matches the ratings.{hint} Spell the ids alike.")
    if counts:
        log.warning(f"{' and '.join(counts)} without ratings.{hint}")
    return excluded

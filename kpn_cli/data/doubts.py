"""Rows that are read without a fault, and yet would give wrong lists under the default keys."""

from typing import NamedTuple

import numpy as np

from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.data.preparation import combined, has_long_tail
from kpn_cli.data.rating_files import Reading, Spare
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.reading.names import event_weight, plain, strength
from kpn_cli.data.reading.table import UnsettledError
from kpn_cli.errors import quoted

MAX_EVENTS = 50

_PLACEHOLDERS = {"0", "-1", "guest", "gast", "anonymous", "anon", "unknown", "undefined"}
_PLACEHOLDERS |= {"null", "none", "nan", "na", "n/a", "#n/a", "\\n", "-", "(not set)"}
_PLACEHOLDERS |= {"00000000-0000-0000-0000-000000000000"}
_ALL_LIKES = "To count every row as a like"


class Placeholder(NamedTuple):
    """An id that may stand for all guests, its rows, and the most that another user has."""

    id: str
    rows: int
    most_of_others: int


def doubts_about(spec: DatasetSpec, reading: Reading) -> list[UnsettledError]:
    """A key that is typed, even with its default value, answers its doubt."""
    rows, typed, doubts = reading.ratings, spec.model_fields_set, []
    guest = None if "drop_users" in typed else placeholder_user(rows)
    if guest and guest.rows > 2 * guest.most_of_others:
        problem = (
            f"The user {quoted(guest.id)} has {guest.rows:,} rows, and no other has more than "
            f"{guest.most_of_others:,}. If it stands for all guests, it makes unrelated "
            "items similar."
        )
        doubts.append(UnsettledError(problem, "If it is one customer", drop_users="[]"))
    if reading.is_rated and not rows.values.any():
        problem = f"Every rating in {reading.how['rating column']} is 0, so none is a like."
        doubts.append(UnsettledError(problem, _ALL_LIKES, rating="null"))
    if not (reading.is_rated or spec.events or spec.columns.rating is None):
        if events := mixed_events(reading):
            kinds = sorted(events.values, key=lambda event: (event_weight(event), event))
            problem = (
                f"{quoted(events.title)} holds different events, such as {quoted(kinds[0])} and "
                f"{quoted(kinds[-1])}, which would all count alike."
            )
            doubts.append(UnsettledError(problem, _ALL_LIKES, rating="null"))
        if (counts := reading.spare.get("count")) and not counts.is_positive:
            problem = (
                f"{quoted(counts.title)} holds counts of 0 or less, as returns are, which would "
                "count as likes."
            )
            doubts.append(UnsettledError(problem, _ALL_LIKES, rating="null"))
    if "transform" not in typed:
        values = rows.values if spec.repeats == "last" else combined(rows, spec.repeats).values
        if has_long_tail(values):
            problem = (
                f"The ratings have a long tail, up to {values.max():,.10g}, so a few would decide "
                "the lists. They need a `transform`."
            )
            doubts.append(UnsettledError(problem, "To keep them as they are", transform="none"))
    return [doubt.as_routine() for doubt in doubts]


def mixed_events(reading: Reading) -> Spare | None:
    """The unused column of events, unless they all mean the same."""
    events = reading.spare.get("event")
    if not events or not 1 < len(events.values) <= MAX_EVENTS:
        return None
    # A column that is known only by its values may hold states such as paid and shipped.
    is_named = strength(plain(events.title.rpartition(".")[2]), "event")
    return events if is_named or len(set(map(event_weight, events.values))) > 1 else None


def placeholder_user(rows: Ratings) -> Placeholder | None:
    """The user with the most rows, if their id is such as 0, -1 or `guest`."""
    if len(rows.user_ids) < 4:
        return None
    # The rows are sorted by user.
    sizes = np.diff(np.searchsorted(rows.users, np.arange(len(rows.user_ids) + 1, dtype=np.int32)))
    user, (second, first) = rows.user_ids[sizes.argmax()], np.partition(sizes, -2)[-2:].tolist()
    return (
        Placeholder(user, first, second)
        if user.lower() in _PLACEHOLDERS and first > second
        else None
    )

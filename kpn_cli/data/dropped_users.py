"""Users who are no one customer: a bot, or the id that a shop gives to all its guests."""

import numpy as np

from kpn_cli.data.rating_files import Reading
from kpn_cli.errors import KpnError, quoted


def without_users(parts: list[Reading], ids: tuple[str, ...]) -> list[Reading]:
    """An id that is in none of the parts is an error, since a mistyped one would drop nobody."""
    if not ids:
        return parts
    present = {user for part in parts for user in part.ratings.user_ids}
    for absent in (user for user in ids if user not in present):
        raise KpnError(
            f"`drop_users` names {quoted(absent)}, who has no row. The users have ids such as "
            f"{quoted(min(present))}. Correct or remove it."
        )
    return [_without(part, set(ids)) for part in parts]


def _without(reading: Reading, ids: set[str]) -> Reading:
    rows = reading.ratings
    dropped = np.array([user in ids for user in rows.user_ids])[rows.users]
    if dropped.all():
        raise KpnError("`drop_users` leaves no user. Remove some of its ids.")
    if not dropped.any():
        return reading
    note = f"{dropped.sum():,} dropped as rows of the users in `drop_users`."
    return reading._replace(ratings=rows.subset(~dropped), notes=(*reading.notes, note))

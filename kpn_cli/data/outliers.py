"""The few users or rows that would decide a result by themselves: a bot, or a mistyped date."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.methods import Method, seconds_of
from kpn_cli.data.ratings import Ratings
from kpn_cli.errors import quoted

log = logging.getLogger(__name__)


def _beyond_a_handful(by_user: NDArray[Any]) -> Any:
    """The largest value once a handful of users is left out.

    A handful is 10 users, or one in 200 if that is more, but never over a tenth of them.
    """
    handful = min(max(10, len(by_user) // 200), len(by_user) // 10)
    return np.partition(by_user, -handful - 1)[-handful - 1]


def outsized_users(users: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Whether each user has over 1% of the rows, and ten times as many as all but a handful."""
    rows = np.bincount(users)
    return rows > max(len(users) / 100, 10 * _beyond_a_handful(rows))


def stray_times(
    users: NDArray[np.integer], times: NDArray[np.datetime64], seconds: float
) -> NDArray[np.bool_]:
    """Whether each row is more than `seconds` later than the rows of all but a handful of users.

    The rows are sorted by user.
    """
    firsts = np.flatnonzero(np.append(True, users[1:] != users[:-1]))
    end = _beyond_a_handful(np.maximum.reduceat(times, firsts))
    return seconds_between(end, times) > seconds


def latest_time(users: NDArray[np.integer], times: NDArray[np.datetime64], seconds: float) -> Any:
    """The latest that is not stray."""
    return times[~stray_times(users, times, seconds)].max()


def seconds_between(start: Any, end: Any) -> NDArray[np.float64]:
    # In nanoseconds, a difference of over 292 years would overflow.
    return (end.astype("M8[us]") - start.astype("M8[us]")) / np.timedelta64(1, "s")


def note_stray_times(name: str, rows: Ratings, methods: Iterable[Method]) -> None:
    half_lives = {method.half_life or "" for method in methods if method.needs_dates}
    if rows.times is None or not half_lives:
        return
    shortest = min(half_lives, key=seconds_of)
    if len(stray := np.flatnonzero(stray_times(rows.users, rows.times, seconds_of(shortest)))):
        last = stray[rows.times[stray].argmax()]
        log.warning(
            f"{name}: {len(stray):,} row(s) are over {shortest} later than those of nearly "
            f"all users, so `half_life` takes their age as unknown. The latest is "
            f"{quoted(rows.user_ids[rows.users[last]])} with "
            f"{quoted(rows.item_ids[rows.items[last]])} on {rows.times[last].astype('M8[D]')}."
        )

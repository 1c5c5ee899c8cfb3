"""Dividing rows in two: at random, or by time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import starts_of
from kpn_cli.config.methods import seconds_of
from kpn_cli.config.splits import SplitSpec
from kpn_cli.data.outliers import latest_time, outsized_users
from kpn_cli.data.randomness import hashes, mix, streams
from kpn_cli.data.ratings import Ratings
from kpn_cli.errors import KpnError

_DAY = np.timedelta64(1, "D")


def drawn(
    ratings: Ratings, spec: SplitSpec, fraction: float, seed: int, purpose: str
) -> tuple[Ratings, Ratings]:
    keys = rating_keys(ratings, seed, purpose)
    if spec.by == "user":
        held_out = _last_share(ratings.users, keys, fraction)
    else:
        held_out = smallest(keys, round(fraction * len(ratings)))
    return ratings.subset(~held_out), ratings.subset(held_out)


def cut(rows: Ratings, spec: SplitSpec, fraction: float) -> tuple[Ratings, Ratings]:
    """The earlier and the later rows, repeats included."""
    assert rows.times is not None
    if len(rows) > 1 and (rows.times == rows.times[0]).all():
        raise KpnError("all its rows have the same time, so a temporal split has nowhere to cut.")
    if spec.kind == "last":
        late = _last_share(rows.users, rows.order_times(), None)
    elif spec.by == "user":
        late = _last_share(rows.users, rows.order_times(), fraction)
    else:
        counted = rows.times[count_for_a_cut(rows)]
        later = counted[_last_share(np.zeros(len(counted), np.int32), counted, fraction)]
        late = rows.times >= later.min() if len(later) else np.zeros(len(rows), np.bool_)
    return rows.subset(~late), rows.subset(late)


def count_for_a_cut(rows: Ratings) -> NDArray[np.bool_]:
    """One user's rows, however many, must not move a cut that is everyone's."""
    return ~outsized_users(rows.users)[rows.users]


def window_of(rows: Ratings, spec: SplitSpec, number: int) -> tuple[Any, Any]:
    """The start and the end of a backtest's window. The first is 0, and validation's are below.

    The last ends with the latest row that is not stray: with its day, if the horizon is whole days.
    A window without a row is skipped, and not counted.
    """
    assert spec.horizon and rows.times is not None
    seconds = seconds_of(spec.horizon)
    # A longer one would overflow, and no data is as old.
    horizon = np.timedelta64(round(min(seconds, 5e10) * 1e6), "us")
    last = latest_time(rows.users, rows.times, seconds).astype(
        "M8[us]" if horizon % _DAY else "M8[D]"
    )
    ages = np.unique((last - rows.times.astype(last.dtype)) // horizon)
    ages = ages[ages >= 0]
    end = last + 1 - ages[min(spec.windows - 1 - number, len(ages) - 1)] * horizon
    return end - horizon, end


def between(rows: Ratings, start: Any, end: Any = None) -> tuple[Ratings, Ratings]:
    """The rows before `start`, and those from then until before any `end`."""
    assert rows.times is not None
    times = rows.times.astype(np.asarray(start).dtype)
    is_early = times < start
    return rows.subset(is_early), rows.subset(
        ~is_early if end is None else ~is_early & (times < end)
    )


def in_fold(keys: NDArray[np.uint64], fold: int, folds: int) -> NDArray[np.bool_]:
    start, stop = (len(keys) * edge // folds for edge in (fold, fold + 1))
    return smallest(keys, stop) & ~smallest(keys, start)


def _last_share(groups: NDArray[np.int32], keys: Any, fraction: float | None) -> NDArray[np.bool_]:
    """In each group, that share of the rows with the largest keys, rounded down, or else one row.

    A cut falls only between different keys. It moves back to the start of a run of equal ones or,
    where that would leave the group nothing before it, forward to their end.
    """
    sizes = np.bincount(groups)
    starts = starts_of(sizes)
    # NumPy sorts plain integers many times as fast as times, or as pairs of keys.
    keys = keys.view(np.int64) if keys.dtype.kind == "M" else keys
    ascending = np.sort(keys) if len(sizes) == 1 else keys[np.lexsort((keys, groups))]
    # The small addition keeps 0.29 x 100 from being rounded down to 28.
    quotas = (
        np.floor(fraction * sizes + 1e-7).astype(np.int64)
        if fraction is not None
        else np.ones_like(sizes)
    )
    first, cut = ascending[starts[:-1]], ascending[starts[1:] - quotas.clip(1)]
    return (quotas > 0)[groups] & (keys >= cut[groups]) & (keys > first[groups])


def rating_keys(ratings: Ratings, seed: int, purpose: str) -> NDArray[np.uint64]:
    of_users = streams(seed, purpose, hashes(ratings.user_ids))
    return mix(of_users[ratings.users] + hashes(ratings.item_ids)[ratings.items])


def smallest(keys: NDArray[np.uint64], count: int) -> NDArray[np.bool_]:
    if count >= len(keys):
        return np.ones(len(keys), np.bool_)
    return keys < np.partition(keys, count)[count]

"""Made-up ratings with tastes and a long tail, for the demo and for benchmarks.

Only integer hashes and the four arithmetic operations are used, so a seed gives the same ratings
on every machine and with every version of NumPy.
"""

import numpy as np
from numpy.typing import NDArray

from kpn_cli.data.randomness import GAMMA, mix, uniforms
from kpn_cli.data.ratings import Ratings

GENRES = 8
SHARE_IN_FAVOURITE_GENRE = 0.55
FIRST_TIME = np.datetime64("2020-01-01", "us")
TIME_SPAN = 3 * 365 * 86_400


def demo_ratings() -> Ratings:
    return synthetic_ratings(users=600, items=1200, ratings=36_000, seed=0)


def synthetic_ratings(users: int, items: int, ratings: int, seed: int) -> Ratings:
    """Exactly `ratings` ratings from 1 to 5. A user or item that draws none is left out.

    User u favours genre u mod 8, and item i belongs to genre i mod 8.
    """
    if not 0 < 2 * ratings <= users * items:
        raise ValueError("ratings must be at least 1, and at most half of users x items")
    draws = _Draws(seed)
    user_of, item_of = (
        part.astype(np.int32) for part in np.divmod(_pairs(users, items, ratings, draws), items)
    )
    liking = draws(GENRES * GENRES).reshape(GENRES, GENRES) * 1.6 - 1 + np.eye(GENRES)
    values = liking[user_of % GENRES, item_of % GENRES]
    values += draws(users)[user_of]
    values += 1.5 * draws(items)[item_of]
    values += draws(ratings) + draws(ratings) + 1
    values = np.clip(np.rint(values), 1, 5)
    times = FIRST_TIME + (draws(ratings) * TIME_SPAN).astype("m8[s]")
    everything = Ratings(_ids("u", users), _ids("i", items), user_of, item_of, values, times)
    return everything.subset(np.ones(ratings, np.bool_))


class _Draws:
    """Uniform numbers, from a new stream at each call."""

    def __init__(self, seed: int) -> None:
        self._state = np.array([seed % 2**64], np.uint64)

    def __call__(self, count: int) -> NDArray[np.float64]:
        self._state = mix(self._state + GAMMA)
        return uniforms(int(self._state[0]), count)


def _pairs(users: int, items: int, count: int, draws: _Draws) -> NDArray[np.int64]:
    """Sorted distinct values of user x items + item. Repeats are drawn again."""
    pairs = np.empty(0, np.int64)
    while missing := count - len(pairs):
        # Powers of a uniform number crowd towards 0: low numbers are the active and the popular.
        x = draws(missing)
        user = (users * x * (0.2 + 0.8 * x)).astype(np.int64)
        x = draws(missing)
        item = (items * x * (0.03 + 0.97 * x * x)).astype(np.int64)
        favoured = item - item % GENRES + user % GENRES
        in_genre = (draws(missing) < SHARE_IN_FAVOURITE_GENRE) & (favoured < items)
        drawn = np.sort(user * items + np.where(in_genre, favoured, item))
        pairs = np.sort(np.concatenate([pairs, drawn]), kind="stable")
        pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
    return pairs


def _ids(prefix: str, count: int) -> list[str]:
    """Padded with zeros, so that their order as text is their order as numbers."""
    return [f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1)]

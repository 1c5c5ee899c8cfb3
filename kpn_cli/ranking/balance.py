"""`balance: b` chooses everyone's first n items together, to maximise

    the sum of score / unit over all the lists  +  b x the sum of log(1 + times listed) over items

where the unit is the mean score in the plain lists. An item's price is what one more listing adds
to the second sum. Users take turns to choose their best n at the prices that the others leave.

Prices are sized for scores near the unit. A list that is made later, from a small basket or among
few allowed items, has lower scores, so its prices shrink in proportion.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.compiling import inlined, kernel
from kpn_cli.errors import KpnError

Items = NDArray[np.int32]
Scores = NDArray[np.float64]

# b rises over the first sweeps, so that rare items go to those who lose least by them.
_RISING_SWEEPS, _MOST_SWEEPS = 16, 32


def candidates_needed(top: int) -> int:
    return max(200, 4 * top)


class Balance(NamedTuple):
    """Each training user's `chosen` items, padded with -1; and each item's price, as a score."""

    chosen: Items
    prices: Scores
    unit: float

    @classmethod
    def of(cls, chosen: Items, prices: Scores, b: float) -> "Balance":
        """With the unit that follows from the price of the least chosen item."""
        fewest = np.bincount(chosen[chosen >= 0], minlength=len(prices)).min()
        return cls(chosen, prices, float(prices.max() / (b * np.log1p(1 / (1 + fewest)))))


def solve(items: Items, scores: Scores, b: float, top: int, catalog_size: int) -> Balance:
    """From everyone's plain lists, which are their candidates."""
    depth = candidates_needed(top)
    items, scores = np.ascontiguousarray(items[:, :depth]), np.ascontiguousarray(scores[:, :depth])
    top, sizes = min(top, items.shape[1]), (items >= 0).sum(axis=1)
    plain = scores[:, :top][items[:, :top] >= 0]
    if (plain < 0).any():
        raise KpnError(
            "`balance` weighs prices against the mean score, and some listed scores are below 0. "
            "Make the model's scores 0 or more, as exp() does."
        )
    scale = b * (plain.mean() if len(plain) else 0)
    worth = np.log1p(1 / np.arange(1.0, len(items) + 2))
    counts = np.bincount(items[:, :top][items[:, :top] >= 0], minlength=catalog_size)
    places, prices = np.tile(np.arange(top, dtype=np.int32), (len(items), 1)), worth[counts]
    work = np.empty(items.shape[1] + 1), np.empty(items.shape[1] + 1, np.int32)
    for sweep in range(1, _MOST_SWEEPS + 1):
        weight = scale * min(sweep / _RISING_SWEEPS, 1)
        changes = _sweep(items, scores, sizes, weight, worth, counts, prices, places, work)
        if not changes and sweep >= _RISING_SWEEPS:
            break
    return Balance.of(np.take_along_axis(items, places, axis=1), scale * prices, b)


@inlined
def _keep_best(gains: Scores, places: Items, count: Any, top: int) -> None:
    """Moves the best `top` of `count` to the front, in their order. The earlier wins a tie."""
    kept = 0
    for at in range(count):
        gain, ahead = gains[at], 0
        for other in range(count):
            ahead += (gains[other] > gain) | ((gains[other] == gain) & (other < at))
        places[kept] = places[at]
        kept += ahead < top


@kernel
def _sweep(
    items: Items,
    scores: Scores,
    sizes: NDArray[np.int64],
    weight: float,
    worth: Scores,
    counts: NDArray[np.int64],
    prices: Scores,
    places: Items,
    work: tuple[Scores, Items],
) -> int:
    """Returns a number that is 0 if nobody's choice changed."""
    changes, top, (gains, rivals) = 0, places.shape[1], work
    for user in range(len(items)):
        if sizes[user] <= top:
            continue
        candidates, user_scores, chosen, least = items[user], scores[user], places[user], np.inf
        for at in range(top):
            place = np.uint32(chosen[at])
            item = np.uint32(candidates[place])
            counts[item] -= 1
            prices[item] = worth[np.uint64(counts[item])]
            least = min(least, user_scores[place] + weight * prices[item])
        # Only a candidate that reaches the worst of the present choice can be in the next.
        count = np.uint64(0)
        for first in range(0, sizes[user], 16):
            # Scores fall, so no later candidate can reach it either.
            if user_scores[first] + weight * worth[0] < least:
                break
            for place in range(np.uint32(first), np.uint32(min(first + 16, sizes[user]))):  # type: ignore[assignment]
                gain = user_scores[place] + weight * prices[np.uint32(candidates[place])]
                gains[count], rivals[count] = gain, place
                count += np.uint64(gain >= least)
        if np.int64(count) > top:
            _keep_best(gains, rivals, np.int64(count), top)
            for at in range(top):
                changes += chosen[at] != rivals[at]
                chosen[at] = rivals[at]
        for at in range(top):
            item = np.uint32(candidates[np.uint32(chosen[at])])
            counts[item] += 1
            prices[item] = worth[np.uint64(counts[item])]
    return changes


def reordered(
    items: Items, scores: Scores, numbers: NDArray[np.int64], balance: Balance, n: int
) -> tuple[Items, Scores]:
    """Plain lists with the balanced items first, in their order, and cut at n.

    A training user keeps those of their chosen items that are not excluded. The other places, and
    all of a visitor's, go to the best at the final prices.
    """
    new_items, new_scores = np.empty((len(items), n), np.int32), np.empty((len(items), n))
    top = balance.chosen.shape[1]
    work = np.empty(top), np.empty(top, np.int32), np.zeros(items.shape[1], np.bool_)
    _reorder(items, scores, numbers, balance, candidates_needed(top), work, new_items, new_scores)
    return new_items, new_scores


@inlined
def _offer(gain: float, place: int, gains: Scores, places: Items) -> None:
    """Puts a candidate among the best so far, which are in falling order, and drops the last."""
    at = len(gains) - 1
    while at > 0 and gains[at - 1] < gain:
        gains[at], places[at] = gains[at - 1], places[at - 1]
        at -= 1
    gains[at], places[at] = gain, place


@inlined
def _price_share(top: Items, scores: Scores, unit: float) -> float:
    """min(1, the mean score of the plain top / the unit)"""
    total, count = 0.0, 0
    for place in range(len(top)):
        if top[place] >= 0:
            total, count = total + scores[place], count + 1
    return 1.0 if total >= count * unit else max(total, 0.0) / (count * unit)


@kernel
def _reorder(
    items: Items,
    scores: Scores,
    numbers: NDArray[np.int64],
    balance: Balance,
    depth: int,
    work: tuple[Scores, Items, NDArray[np.bool_]],
    new_items: Items,
    new_scores: Scores,
) -> None:
    gains, places, is_first = work
    for user in range(len(items)):
        candidates, size, marked = items[user], min(depth, items.shape[1]), 0
        for place in range(len(candidates)):
            is_first[place] = False
        if numbers[user] >= 0:
            for item in balance.chosen[numbers[user]]:
                for place in range(size):
                    is_first[place] |= (candidates[place] == item) & (item >= 0)
        for place in range(size):
            marked += is_first[place]
        if marked < len(gains):
            best, found = gains[marked:], 0
            for at in range(len(best)):
                best[at] = -np.inf
            share = _price_share(candidates[: len(gains)], scores[user], balance.unit)
            for place in range(size):
                if candidates[place] >= 0 and not is_first[place]:
                    gain = scores[user, place] + share * balance.prices[candidates[place]]
                    found += 1
                    if gain > best[-1]:
                        _offer(gain, place, best, places)
            for at in range(min(found, len(best))):
                is_first[places[at]] = True
        filled = 0
        for wanted in (True, False):
            for place in range(len(candidates)):
                if filled == new_items.shape[1]:
                    break
                new_items[user, filled], new_scores[user, filled] = (
                    candidates[place],
                    scores[user, place],
                )
                filled += is_first[place] == wanted

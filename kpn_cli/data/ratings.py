"""Ratings in memory, in one canonical form that the order of a file's rows cannot affect."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import sort_with_order

# No real id is empty.
GUEST = ""


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of a user, an item, a value and perhaps a time, in any order.

    `users` and `items` index `user_ids` and `item_ids`, which are sorted and all in use. `times`
    are in microseconds, or in nanoseconds where the data has them. `orders` are the hashes of
    the ids in a column of orders.
    """

    user_ids: list[str]
    item_ids: list[str]
    users: NDArray[np.int32]
    items: NDArray[np.int32]
    values: NDArray[np.float64]
    times: NDArray[np.datetime64] | None = None
    orders: NDArray[np.uint64] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def subset(self, keep: NDArray[np.bool_]) -> Self:
        """The rows that `keep` marks, without the ids that only other rows used."""
        user_ids, users = _renumbered(self.user_ids, self.users[keep])
        item_ids, items = _renumbered(self.item_ids, self.items[keep])
        return type(self)(user_ids, item_ids, users, items, *self._at(keep))

    def _at(self, rows: NDArray[Any]) -> list[Any]:
        return [
            None if one is None else one[rows] for one in (self.values, self.times, self.orders)
        ]

    def order_times(self) -> NDArray[np.datetime64] | None:
        """For each row, the first time of its order among these rows."""
        if self.orders is None or self.times is None:
            return self.times
        orders = numbered_by(self.users, self.orders)
        firsts = np.full(len(self), np.iinfo(np.int64).max)
        np.minimum.at(firsts, orders, self.times.view(np.int64))
        return firsts[orders].view(self.times.dtype)

    def order_numbers(self) -> NDArray[np.int64]:
        """Each row's order, numbered by user and then time. Without either column, its user."""
        times = None if (starts := self.order_times()) is None else starts.view(np.int64)
        return numbered_by(*(one for one in (self.users, times, self.orders) if one is not None))

    def side(self, name: str) -> tuple[list[str], NDArray[np.int32]]:
        """The ids of the users or of the items, and each row's index among them."""
        return (self.user_ids, self.users) if name == "user" else (self.item_ids, self.items)

    @staticmethod
    def concatenated(parts: Sequence["Rows"]) -> "Rows":
        """Each part's rows after those of the part before. With times if all have them."""
        user_ids, users = _recoded([part.side("user") for part in parts])
        item_ids, items = _recoded([part.side("item") for part in parts])
        values = np.concatenate([part.values for part in parts])
        timed = [part.times for part in parts if part.times is not None]
        years = [end.astype("M8[Y]").astype(int) for t in timed for end in (t.min(), t.max())]
        if max(map(abs, years), default=0) > 290:
            # Nanoseconds reach only 292 years from 1970.
            timed = [times.astype("M8[us]") for times in timed]
        times = np.concatenate(timed) if len(timed) == len(parts) else None
        ordered = [part.orders for part in parts if part.orders is not None]
        orders = np.concatenate(ordered) if len(ordered) == len(parts) else None
        return Rows(user_ids, item_ids, users, items, values, times, orders)

    def in_order(self) -> "Ratings":
        pairs = self.users.astype(np.int64) * len(self.item_ids) + self.items
        order = sort_with_order(pairs)
        if self.times is not None:
            repeats = pairs[1:] == pairs[:-1]
            tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
            rows = order[tied]
            order[tied] = rows[np.lexsort((self.times[rows], pairs[tied]))]
        del pairs
        return Ratings(
            self.user_ids, self.item_ids, self.users[order], self.items[order], *self._at(order)
        )


@dataclass(frozen=True, eq=False)
class Ratings(Rows):
    """Rows sorted by user and item. A pair's repeats follow by time, then in the file's order."""

    def in_order(self) -> "Ratings":
        return self

    def has_pairs_of(self, other: "Ratings") -> NDArray[np.bool_]:
        """For each row of `other`, whether its user and item have a row here."""
        users = numbers_in(self.user_ids, other.user_ids)[other.users].astype(np.int64)
        items = numbers_in(self.item_ids, other.item_ids)[other.items]
        present = self.users.astype(np.int64) * len(self.item_ids) + self.items
        wanted = users * len(self.item_ids) + items
        found = np.append(present, -1)[np.searchsorted(present, wanted)] == wanted
        return found & (users >= 0) & (items >= 0)

    def last_of_pair(self) -> NDArray[np.bool_]:
        changes = (self.items[1:] != self.items[:-1]) | (self.users[1:] != self.users[:-1])
        return np.append(changes, True)[: len(self)]

    def merged(self) -> Self:
        """One row for each user and item: the latest."""
        last = self.last_of_pair()
        return self if last.all() else self.subset(last)

    def counts(self) -> dict[str, int]:
        """A pair counts once, however often it was rated."""
        pairs = int(np.count_nonzero(self.last_of_pair()))
        return {"ratings": pairs, "users": len(self.user_ids), "items": len(self.item_ids)}

    def digest(self, with_times: bool) -> str:
        """A hash of the content, equal for every form and row order of the same ratings."""
        digest = hashlib.sha256(json.dumps([self.user_ids, self.item_ids]).encode())
        columns: list[np.ndarray] = [self.users, self.items, self.values]
        if with_times and self.times is not None:
            # Whole seconds and the rest are the same in either unit.
            seconds = self.times.astype("M8[s]")
            rest = (self.times - seconds).astype("m8[ns]").view(np.int64)
            columns += [seconds.astype(np.float64), *([rest] if rest.any() else [])]
        for column in columns:
            digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()


def numbered_by(*keys: NDArray[Any]) -> NDArray[np.int64]:
    """0, 1, ... for the distinct combinations of these columns, ascending by the first."""
    order = np.lexsort(keys[::-1])
    is_new = np.logical_or.reduce([key[order[1:]] != key[order[:-1]] for key in keys])
    numbers = np.zeros(len(order), np.int64)
    numbers[order[1:]] = np.cumsum(is_new)
    return numbers


def numbers_in(ids: list[str], wanted: list[str]) -> NDArray[np.int32]:
    """The position in `ids` of each wanted id, or -1."""
    numbers = {name: number for number, name in enumerate(ids)}
    return np.array([numbers.get(name, -1) for name in wanted], np.int32)


def _recoded(
    parts: list[tuple[list[str], NDArray[np.int32]]],
) -> tuple[list[str], NDArray[np.int32]]:
    ids = sorted({name for names, _ in parts for name in names})
    numbers = {name: number for number, name in enumerate(ids)}
    return ids, np.concatenate(
        [np.array([numbers[name] for name in names], np.int32)[codes] for names, codes in parts]
    )


def _renumbered(ids: list[str], codes: NDArray[np.int32]) -> tuple[list[str], NDArray[np.int32]]:
    used = np.zeros(len(ids), np.bool_)
    used[codes] = True
    new_codes = np.cumsum(used, dtype=np.int32) - np.int32(1)
    return [ids[code] for code in np.flatnonzero(used).tolist()], new_codes[codes]

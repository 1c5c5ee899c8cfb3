"""Ratings in memory, in one canonical form that the order of a file's rows cannot affect."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import sort_with_order
from kpn_cli.config.datasets import Preparation
from kpn_cli.data.preparation import prepared


@dataclass(frozen=True, eq=False)
class Ratings:
    """Rows sorted by user and item. A pair's repeats follow by time, and then in the file's order.

    `users` and `items` index `user_ids` and `item_ids`, which are sorted and all in use. `times`
    are in microseconds, or in nanoseconds where the data has them.
    """

    user_ids: list[str]
    item_ids: list[str]
    users: NDArray[np.int32]
    items: NDArray[np.int32]
    values: NDArray[np.float64]
    times: NDArray[np.datetime64] | None = None

    @classmethod
    def of_rows(
        cls,
        user_ids: list[str],
        item_ids: list[str],
        users: NDArray[np.int32],
        items: NDArray[np.int32],
        values: NDArray[np.float64],
        times: NDArray[np.datetime64] | None,
    ) -> Self:
        """From rows in any order."""
        pairs = users.astype(np.int64) * len(item_ids) + items
        order = sort_with_order(pairs)
        if times is not None:
            repeats = pairs[1:] == pairs[:-1]
            tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
            rows = order[tied]
            order[tied] = rows[np.lexsort((times[rows], pairs[tied]))]
        del pairs
        times = None if times is None else times[order]
        return cls(user_ids, item_ids, users[order], items[order], values[order], times)

    @classmethod
    def joined(cls, parts: Sequence["Ratings"]) -> Self:
        """As if each part's rows followed those of the part before. With times if all have them."""
        user_ids = sorted({name for part in parts for name in part.user_ids})
        item_ids = sorted({name for part in parts for name in part.item_ids})
        users = _recoded(user_ids, [(part.user_ids, part.users) for part in parts])
        items = _recoded(item_ids, [(part.item_ids, part.items) for part in parts])
        values = np.concatenate([part.values for part in parts])
        timed = [part.times for part in parts if part.times is not None]
        years = [end.astype("M8[Y]").astype(int) for t in timed for end in (t.min(), t.max())]
        if max(map(abs, years), default=0) > 290:
            # Nanoseconds reach only 292 years from 1970.
            timed = [times.astype("M8[us]") for times in timed]
        times = np.concatenate(timed) if len(timed) == len(parts) else None
        return cls.of_rows(user_ids, item_ids, users, items, values, times)

    def has_pairs_of(self, other: "Ratings") -> NDArray[np.bool_]:
        """For each row of `other`, whether its user and item have a row here."""
        users = numbers_in(self.user_ids, other.user_ids)[other.users].astype(np.int64)
        items = numbers_in(self.item_ids, other.item_ids)[other.items]
        own = self.users.astype(np.int64) * len(self.item_ids) + self.items
        wanted = users * len(self.item_ids) + items
        found = np.append(own, -1)[np.searchsorted(own, wanted)] == wanted
        return found & (users >= 0) & (items >= 0)

    def last_of_pair(self) -> NDArray[np.bool_]:
        changes = (self.items[1:] != self.items[:-1]) | (self.users[1:] != self.users[:-1])
        return np.append(changes, True)[: len(self)]

    def merged(self) -> Self:
        """One row for each user and item: the latest."""
        last = self.last_of_pair()
        return self if last.all() else self.subset(last)

    def __len__(self) -> int:
        return len(self.values)

    def subset(self, keep: NDArray[np.bool_]) -> Self:
        """The rows that `keep` marks, without the ids that only other rows used."""
        user_ids, users = _renumbered(self.user_ids, self.users[keep])
        item_ids, items = _renumbered(self.item_ids, self.items[keep])
        times = None if self.times is None else self.times[keep]
        return type(self)(user_ids, item_ids, users, items, self.values[keep], times)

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


def numbers_in(ids: list[str], wanted: list[str]) -> NDArray[np.int32]:
    """The position in `ids` of each wanted id, or -1."""
    numbers = {name: number for number, name in enumerate(ids)}
    return np.array([numbers.get(name, -1) for name in wanted], np.int32)


def _recoded(ids: list[str], parts: list[tuple[list[str], NDArray[np.int32]]]) -> NDArray[np.int32]:
    numbers = {name: number for number, name in enumerate(ids)}
    return np.concatenate(
        [np.array([numbers[name] for name in own], np.int32)[codes] for own, codes in parts]
    )


def _renumbered(ids: list[str], codes: NDArray[np.int32]) -> tuple[list[str], NDArray[np.int32]]:
    used = np.zeros(len(ids), np.bool_)
    used[codes] = True
    new_codes = np.cumsum(used, dtype=np.int32) - np.int32(1)
    return [ids[code] for code in np.flatnonzero(used).tolist()], new_codes[codes]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A dataset ready to be split. With `test`, the split is given and `ratings` is for training.

    `ratings` and `test` are rows to which `steps` have yet to be applied. `ratings` is condensed
    by `minimums`, for items and for users. A split by time starts from all the `rows`, since it
    must cut them before anything else.

    `source` is the known dataset that this is, exactly as kpn defines it; a user's file has none,
    whatever its name. `notes` are sentences on what was dropped, and why. `integer_ids` says which
    of "user" and "item" came as integers, in a DataFrame or a Parquet file. `files` are all that
    were read.
    """

    name: str
    ratings: Ratings
    test: Ratings | None = None
    source: str | None = None
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    uncondensed: Ratings | None = None
    item_names: dict[str, str] | None = None
    integer_ids: frozenset[str] = frozenset()
    files: tuple[Path, ...] = ()
    steps: Preparation = field(default_factory=Preparation)
    minimums: tuple[int, int] = (1, 1)

    @property
    def rows(self) -> Ratings:
        return self.uncondensed or self.ratings

    @cached_property
    def prepared(self) -> Ratings:
        """All of `ratings` after the steps."""
        return prepared(self.ratings, self.steps)

    def digest(self, by_time: bool, with_times: bool) -> tuple[str, str | None]:
        """Hashes of what decides a run's results, for `ratings` and for `test`.

        A cut `by_time` depends on every row. Else only the prepared ratings matter, `with_times`
        if a model weighs them by age.
        """
        rows, is_plain = self.ratings, self.steps == Preparation()
        test = None if self.test is None else prepared(self.test, self.steps, False).digest(False)
        if not by_time and (is_plain or self.test is None):
            return self.prepared.digest(with_times), test
        thresholds = ""
        if by_time and self.minimums != (1, 1):
            rows, thresholds = self.rows, str(self.minimums)
        elif is_plain:
            return rows.digest(True), test
        # In a given split too, a row that the steps drop still keeps its pair from being tested.
        if self.steps.repeats != "last":
            keys = (
                rows.values,
                *(() if rows.times is None else (rows.times,)),
                rows.items,
                rows.users,
            )
            rows = replace(rows, values=rows.values[np.lexsort(keys)])
        content = rows.digest(by_time or with_times) + self.steps.model_dump_json() + thresholds
        return hashlib.sha256(content.encode()).hexdigest(), test

"""A dataset that is ready to be split."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from kpn_cli.config.datasets import Preparation
from kpn_cli.data.preparing.steps import prepared
from kpn_cli.data.ratings import Ratings
from kpn_cli.errors import Note


@dataclass(frozen=True, eq=False)
class Dataset:
    """A dataset ready to be split. With `test`, the split is given and `ratings` is for training.

    `ratings` and `test` are rows to which `steps` have yet to be applied. `ratings` is condensed
    by `minimums`, for items and for users. A split by time starts from all the `rows`, since it
    must cut them before anything else.

    `source` is the known dataset that this is, exactly as kpn defines it; a user's file has none,
    whatever its name. `messages` say what was dropped, and why. `integer_ids` says which
    of "user" and "item" came as integers, in a DataFrame or a Parquet file. `files` are all that
    were read. `guests` are the rows without a user, of which only `task: basket` tests the orders.
    `unread_guests` say why any of those could not be read.
    """

    name: str
    ratings: Ratings
    test: Ratings | None = None
    source: str | None = None
    synthetic: bool = False
    messages: tuple[Note, ...] = ()
    uncondensed: Ratings | None = None
    item_names: dict[str, str] | None = None
    integer_ids: frozenset[str] = frozenset()
    files: tuple[Path, ...] = ()
    steps: Preparation = field(default_factory=Preparation)
    minimums: tuple[int, int] = (1, 1)
    guests: Ratings | None = None
    test_guests: Ratings | None = None
    unread_guests: tuple[Note, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        """The messages as plain text, with keys as a config has them."""
        return tuple(map(str, self.messages))

    @property
    def rows(self) -> Ratings:
        return self.uncondensed or self.ratings

    @cached_property
    def prepared(self) -> Ratings:
        """All of `ratings` after the steps."""
        return prepared(self.ratings, self.steps)

    def digest_of_orders(self) -> str:
        """A hash of all the rows with their orders, which a task other than `new` depends on."""
        digest = hashlib.sha256()
        for rows in filter(None, (self.rows, self.test, self.guests, self.test_guests)):
            keys = rows.values, rows.order_numbers(), rows.items, rows.users
            order = np.lexsort(keys)
            digest.update(replace(rows, values=rows.values[order]).digest(True).encode())
            digest.update(keys[1][order].data)
        return digest.hexdigest()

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

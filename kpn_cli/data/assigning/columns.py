"""One scoring of a column's name and first values, for each role."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import groupby

from kpn_cli.data import names
from kpn_cli.data.table import SEVERAL_VALUES, TextRow, cells_of

# The claim of a longer name for ids, such as `user_pseudo_id`. The weakest usual name has 1.
HINTED = 0.5
# Dates outweigh a weak name such as `day`, but not a strong one such as `timestamp`.
_DATES = 1.5
_STARS = re.compile(r"-?(\d|10)([.,][05])?")
_PRICE = re.compile(r"-?\d+[.,]\d{1,3}")


@dataclass(frozen=True, eq=False)
class Sample:
    """A column, as far as the table's first rows show it.

    `key` is how a dataset's keys refer to it: by its title, or else its number. `cells` are those
    that are not empty, and `filled` is their share.
    """

    position: int
    title: str
    key: str
    cells: list[str]
    filled: float
    is_nested: bool

    @cached_property
    def name(self) -> str:
        return names.plain(self.title.rpartition(".")[2] if self.is_nested else self.title)

    @property
    def parent(self) -> str:
        return self.title.rpartition(".")[0] if self.is_nested else ""

    @property
    def distinct(self) -> int:
        return len(set(self.cells))

    def share(self, test: Callable[[str], object]) -> float:
        counts = Counter(self.cells)
        return sum(count for cell, count in counts.items() if test(cell)) / (len(self.cells) or 1)

    def mostly(self, test: Callable[[str], object]) -> bool:
        return self.share(test) > 0.5

    @property
    def could_be_stars(self) -> bool:
        return self.share(_STARS.fullmatch) == 1

    @property
    def holds_times(self) -> bool:
        """Three in four, since a part of the ratings in a large unit may pass for timestamps."""
        return self.mostly(names.is_date) or self.share(names.is_timestamp) >= 0.75

    @property
    def holds_row_numbers(self) -> bool:
        counts = [[str(first + row) for row in range(len(self.cells))] for first in (0, 1)]
        return len(self.cells) > 5 and self.cells in counts


def columns_of(titles: list[str], body: list[TextRow], nested: frozenset[int]) -> list[Sample]:
    titles = [title.strip() for title in titles]
    counts, columns = Counter(titles), []
    for at, title in enumerate(titles):
        is_usable = counts[title] == 1 and title.isprintable() and 0 < len(title) <= 200
        key, cells = title if is_usable else str(at + 1), cells_of(body, at)
        columns.append(Sample(at, title, key, cells, len(cells) / (len(body) or 1), at in nested))
    return columns


def claim(column: Sample, role: str) -> float:
    """The evidence that a column has a role. It gets the role if no other has as much."""
    named = names.strength(column.name, role)
    if role in ("user", "item"):
        return named or HINTED * is_hinted(column, role)
    if role == "time":
        # An empty column is the time only for want of another.
        return named + _DATES * _holds_dates(column, named) if column.cells else named / 10
    if role == "count":
        named = 4 if names.is_quantity(column.name) else named
        # An `amount` with decimals is money, which matters only where some of it is refunded.
        is_money = named == 1 and not any(cell.startswith("-") for cell in column.cells)
        return named and named * column.mostly(str.isdigit if is_money else names.is_number)
    if role == "event" and SEVERAL_VALUES in column.cells:
        return 0
    if role == "event" and not named:
        return column.filled == 1 and column.distinct <= 20 and column.mostly(names.is_event)
    return named


def is_hinted(column: Sample, role: str) -> bool:
    return role in ("user", "item") and names.hints_at(column.title, role) == 3


def _holds_dates(column: Sample, named: int) -> bool:
    """Without a name that says so, they must be unmistakable, and be on most rows."""
    if named:
        return column.holds_times
    if column.filled <= 0.5 or names.is_other_date(column.name):
        return False
    if column.mostly(names.is_whole_date):
        return True
    if names.is_of_days(column.name) and all(map(names.is_day_number, column.cells)):
        return True
    may_be_ids = names.is_never_a_rating(column.name) and not names.hints_at(column.title, "time")
    return not may_be_ids and all(map(names.is_recent_moment, column.cells))


def likeliest(role: str, columns: list[Sample]) -> Sample | None:
    """A guess for when the claims settle nothing, by evidence that is too weak to act on."""

    def signs(column: Sample) -> tuple[float, ...]:
        if role == "time":
            exactness = max(map(len, column.cells), default=0)
            return column.filled, not names.is_later_date(column.name), column.distinct, exactness
        if role not in ("user", "item"):
            return column.filled, column.could_be_stars
        hint = names.hints_at(column.title, role)
        # An order's number has one short run of rows, and the number of its line never repeats.
        runs = sum(1 for _ in groupby(column.cells))
        numbers_orders = runs == column.distinct > max(len(column.cells) / 5, 10)
        return (
            bool(hint or names.strength(column.name, role)),
            round(column.filled, 1),
            column.distinct > 1,
            column.distinct < len(column.cells),
            hint,
            not (column.could_be_stars or column.mostly(_PRICE.fullmatch)),
            not (names.is_label(column.name) or numbers_orders),
            column.distinct > 3,
        )

    if role in ("user", "item"):
        plain = [
            column for column in columns if column.cells and SEVERAL_VALUES not in column.cells
        ]
        columns = [column for column in plain if not column.mostly(names.is_date)]
    return max(columns, key=signs, default=None)


def is_day_of(days: Sample, moments: Sample) -> bool:
    """Whether one column only repeats the other's dates, in some time zone."""

    def day(moment: str) -> date:
        if names.is_date(moment) or names.is_compact_time(moment):
            return date.fromisoformat(moment[: 10 if "-" in moment[:5] else 8])
        return date(1970, 1, 1) + timedelta(seconds=int(moment[:10]))

    try:
        pairs = list(zip(map(date.fromisoformat, days.cells), map(day, moments.cells), strict=True))
    except ValueError:
        return False
    has_clocks = any(len(cell) > (10 if "-" in cell else 8) for cell in moments.cells)
    return has_clocks and all(abs((one - other).days) <= 1 for one, other in pairs)


def may_be_rating(column: Sample, is_log: bool) -> bool:
    """A log of orders or events has many columns of numbers, and mostly no ratings."""
    if (
        names.is_never_a_rating(column.name)
        or claim(column, "count")
        or not column.mostly(names.is_number)
        or column.holds_times
        or column.holds_row_numbers
    ):
        return False
    are_stars = column.could_be_stars and column.distinct > 1
    return not is_log or are_stars or bool(names.hints_at(column.title, "rating"))

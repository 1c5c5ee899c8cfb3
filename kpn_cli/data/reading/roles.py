"""Which column under a header is which, by one scoring of its name and its first values.

A role is given only where the evidence is clear. Otherwise the error asks, and holds the best
guess, for which weaker evidence counts too.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import groupby

from kpn_cli.config.datasets import NO_COLUMN
from kpn_cli.data.reading import names
from kpn_cli.data.reading.columns import cells_of, counts_rows, holds_times
from kpn_cli.data.reading.table import SEVERAL_VALUES, Record, UnsettledError
from kpn_cli.errors import quoted

# Dates outweigh a weak name such as `day`, but not a strong one such as `timestamp`.
_DATES_SCORE = 1.5
_STARS = re.compile(r"-?(\d|10)([.,][05])?")
_PRICE = re.compile(r"-?\d+[.,]\d{1,3}")


@dataclass(frozen=True)
class Column:
    """`body` is the first rows. `key` is how a dataset's keys refer to it: by name or number."""

    position: int
    title: str
    key: str
    body: list[Record]
    is_nested: bool

    @cached_property
    def name(self) -> str:
        return names.plain(self.title.rpartition(".")[2] if self.is_nested else self.title)

    @cached_property
    def cells(self) -> list[str]:
        return cells_of(self.body, self.position)

    @property
    def parent(self) -> str:
        return self.title.rpartition(".")[0] if self.is_nested else ""

    @property
    def filled(self) -> float:
        return len(self.cells) / max(len(self.body), 1)

    @property
    def distinct(self) -> int:
        return len(set(self.cells))

    def mostly(self, test: Callable[[str], object]) -> bool:
        counts = Counter(self.cells)
        return 2 * sum(count for cell, count in counts.items() if test(cell)) > len(self.cells)

    @property
    def is_scale(self) -> bool:
        """Whether its values could be stars."""
        return bool(self.cells) and all(map(_STARS.fullmatch, self.cells))


def columns_of(header: Record, body: list[Record], nested: frozenset[int]) -> list[Column]:
    titles = [cell.strip() for cell in header.cells]
    counts = Counter(titles)
    columns = []
    for position, title in enumerate(titles):
        is_usable = counts[title] == 1 and title.isprintable() and 0 < len(title) <= 200
        key = title if is_usable else str(position + 1)
        columns.append(Column(position, title, key, body, position in nested))
    return columns


def beside(columns: list[Column], positions: dict[str, int]) -> list[Column]:
    """The columns without a role that describe the row: not a nested `product.rating`, say.

    Those in one object or list with the item do.
    """
    parents = {"", columns[positions["item"]].parent if "item" in positions else ""}
    return [c for c in columns if c.position not in positions.values() and c.parent in parents]


def score(column: Column, role: str) -> float:
    """How strongly a column claims a role. 0 is no claim."""
    named = names.strength(column.name, role)
    if role == "time":
        # An empty column is the time only for want of another.
        return named + _DATES_SCORE * _holds_dates(column, named) if column.cells else named / 10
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


def _holds_dates(column: Column, named: int) -> bool:
    """Without a name that says so, they must be unmistakable, and be on most rows."""
    if named:
        return holds_times(column.body, column.position)
    if column.filled <= 0.5 or names.is_other_date(column.name):
        return False
    if column.mostly(names.is_whole_date):
        return True
    if names.is_of_days(column.name) and all(map(names.is_day_number, column.cells)):
        return True
    may_be_ids = names.is_never_a_rating(column.name) and not names.hints_at(column.title, "time")
    return not may_be_ids and all(map(names.is_recent_moment, column.cells))


def best_for(where: str, role: str, columns: list[Column]) -> Column | None:
    scores = [score(column, role) for column in columns]
    highest = max(scores, default=0)
    best = [column for column, one in zip(columns, scores, strict=True) if one == highest > 0]
    if len(best) <= 1:
        return best[0] if best else None
    if with_ending := names.id_name([column.name for column in best]):
        return next(column for column in best if column.name == with_ending)
    guess = likeliest(role, best) or best[0]
    if role == "time" and all(_is_day_of(other, guess) for other in best if other is not guess):
        return guess
    rivals = " and ".join(quoted(column.title) for column in best[:4])
    raise UnsettledError(
        f"{where}: {rivals} could each be the {role}.", "To choose", **{role: "NAME"}
    ).guessing(**{role: guess.key})


def _numbers_orders(column: Column) -> bool:
    """Whether each value has one short run of rows, as an order's number has."""
    runs = sum(1 for _ in groupby(column.cells))
    return runs == column.distinct > max(len(column.cells) / 5, 10)


def _is_day_of(days: Column, moments: Column) -> bool:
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


def only_hinted(role: str, columns: list[Column]) -> Column | None:
    """The one column with a longer name for a role's ids, such as `user_pseudo_id`, and many."""
    hinted = [column for column in columns if names.hints_at(column.title, role) == 3]
    return hinted[0] if len(hinted) == 1 and hinted[0].distinct > 2 else None


def likeliest(role: str, columns: Iterable[Column]) -> Column | None:
    """A guess: the first of the columns with the best evidence, however weak that is."""

    def for_time(column: Column) -> tuple[float, ...]:
        is_later = names.is_later_date(column.name)
        exactness = max(map(len, column.cells), default=0)
        return column.filled, not is_later, column.distinct, exactness

    def for_id(column: Column) -> tuple[float, ...]:
        hint = names.hints_at(column.title, role)
        is_measure = column.is_scale or column.mostly(_PRICE.fullmatch)
        return (
            bool(hint or names.strength(column.name, role)),
            round(column.filled, 1),
            column.distinct > 1,
            # The number of an order's line never repeats.
            column.distinct < len(column.cells),
            hint,
            not is_measure,
            not names.is_label(column.name) and not _numbers_orders(column),
            column.distinct > 3,
        )

    if role == "time":
        return max(columns, key=for_time, default=None)
    if role not in ("user", "item"):
        return max(columns, key=lambda column: (column.filled, column.is_scale), default=None)
    plain = [c for c in columns if c.cells and SEVERAL_VALUES not in c.cells]
    return max((c for c in plain if not c.mostly(names.is_date)), key=for_id, default=None)


def guessed_ids(roles: list[str], columns: list[Column]) -> dict[str, str]:
    """A column for each of these roles, or none at all. A role that a name hints at goes first."""
    found: dict[str, Column] = {}
    for role in sorted(roles, key=lambda r: not any(names.hints_at(c.title, r) for c in columns)):
        if not (column := likeliest(role, (c for c in columns if c not in found.values()))):
            return {}
        found[role] = column
    return {role: found[role].key for role in roles}


def fuller_user(user: Column, columns: list[Column]) -> Column | None:
    """Another id of the users, which the rows without `user` have too."""
    rivals = [
        column
        for column in columns
        if column.filled == 1 > user.filled
        and column.distinct > user.distinct
        # A session is a poor user, and serves only where few rows have a better one.
        and (names.hints_at(column.title, "user") >= (1 if user.filled < 0.5 else 2))
    ]
    return likeliest("user", rivals)


def check_rating(where: str, rating: Column | None, others: list[Column]) -> None:
    """Refuses to pass over ratings under an unknown name, or to take a log's prices for them."""
    is_log = any(score(column, role) for column in others for role in ("count", "event"))
    if rating:
        is_weak = names.strength(rating.name, "rating") == 1
        if is_weak and is_log and rating.cells and not rating.is_scale:
            raise UnsettledError(
                f"{where}: {quoted(rating.title)} holds values such as {quoted(rating.cells[0])}, "
                "which may be no ratings.",
                "To count every row as 1, use --read rating=null. If they are the ratings",
                rating=rating.key,
            ).guessing(rating=NO_COLUMN)
        return
    candidates = [column for column in others if _may_be_rating(column, is_log)]
    if not candidates:
        return
    named = [column for column in candidates if names.hints_at(column.title, "rating")]
    is_alone = len(candidates) == 1 and not is_log and (len(others) == 1 or candidates[0].is_scale)
    guess = likeliest("rating", named or candidates * is_alone)
    holders = [guess] if guess else candidates[:4]
    raise UnsettledError(
        f"{where}: no column is named as a rating, but "
        f"{', '.join(quoted(column.title) for column in holders)} "
        f"{'hold' if holders[1:] else 'holds'} numbers.",
        "To count every row as 1, use --read rating=null. If they are the ratings",
        rating=holders[0].key if len(holders) == 1 else "NAME",
    ).guessing(rating=guess.key if guess else NO_COLUMN)


def _may_be_rating(column: Column, is_log: bool) -> bool:
    if (
        names.is_never_a_rating(column.name)
        or score(column, "count")
        or not column.mostly(names.is_number)
        or holds_times(column.body, column.position)
        or counts_rows(column.body, column.position)
    ):
        return False
    # An export of orders or events has many columns of numbers, and mostly no ratings.
    is_varied_scale = column.is_scale and column.distinct > 1
    return not is_log or is_varied_scale or bool(names.hints_at(column.title, "rating"))


def spare_columns(columns: list[Column]) -> dict[str, Column]:
    """Of the columns without a role, the likeliest to hold counts, events and the items' names."""
    spare = {}
    for role in ("count", "event", "name"):
        claims = [(score(column, role), column) for column in columns if column.cells]
        highest, best = max(claims, key=lambda claim: claim[0], default=(0, None))
        if best and highest:
            spare[role] = best
    return spare

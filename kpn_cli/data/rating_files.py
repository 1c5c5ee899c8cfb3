"""Ratings from a table, in their canonical form."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.datasets import ReadOptions
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.reading.columns import RATINGS
from kpn_cli.data.reading.layout import find_layout
from kpn_cli.data.reading.opening import complete_rows, open_file, releasing_memory
from kpn_cli.data.reading.table import NAMES_LINE, Source, Table
from kpn_cli.data.reading.values import read_ids, read_numbers
from kpn_cli.data.rows import pair_keys
from kpn_cli.errors import KpnError


class Reading(NamedTuple):
    """Ratings, the number of rows they came from, how those were read, and what was dropped."""

    ratings: Ratings
    rows: int
    how: dict[str, str]
    notes: tuple[str, ...]


def read_ratings(path: Path, options: ReadOptions, label: str | None = None) -> Reading:
    with releasing_memory():
        return ratings_of_source(open_file(path, label or str(path), RATINGS, options), options)


def ratings_of_source(source: Source, options: ReadOptions) -> Reading:
    if not source.head:
        raise KpnError(f"{source.label} is empty. Give it one row for each rating.")
    layout = find_layout(source, RATINGS, options)
    how = {
        "form": source.form,
        "header": f"{source.unit} {layout.header.line}" if layout.header else "none",
    }
    if layout.header and layout.header.line == NAMES_LINE:
        del how["header"]
    table = source.read(layout)
    european = source.european
    # The source holds the whole file.
    del source
    table, dropped = complete_rows(table, layout, options.incomplete)
    if not len(table):
        raise KpnError(f"{table.label} has no ratings. Give it one row for each rating.")
    used = {role: layout.positions[role] for role in table.columns}
    for role in RATINGS.roles:
        how[f"{role} column"] = layout.column_name(used[role]) if role in used else "none"
    if ignored := [layout.column_name(p) for p in range(layout.width) if p not in used.values()]:
        how["ignored"] = ", ".join(ignored)
    notes = [*layout.notes, *dropped]
    if "rating" not in used:
        notes.append("No rating column: every row counts as a rating of 1.")
    ratings, repeats = ratings_of_table(table, options, european)
    return Reading(ratings, len(table), how, (*notes, *repeats))


def ratings_of_table(
    table: Table, options: ReadOptions, european: bool = False
) -> tuple[Ratings, list[str]]:
    """Uses up the table's columns, so that their memory is free before the sort."""
    times = None
    with releasing_memory():
        user_ids, users = read_ids(table, "user")
        item_ids, items = read_ids(table, "item")
        del table.columns["user"], table.columns["item"]
    with releasing_memory():
        if "rating" in table.columns:
            values = read_numbers(table, "rating", options.decimal, european)
        else:
            values = np.ones(len(table))
        if "time" in table.columns:
            from kpn_cli.data.reading.times import read_times

            times = read_times(table, options.time_format)
        table.columns.clear()

    order = _latest_of_each_pair(users, items, times)
    notes = []
    if repeats := len(table) - len(order):
        winner = "last in the file" if times is None else "latest"
        notes = [f"{repeats:,} dropped as repeating a user and item: the {winner} counts."]
    times = None if times is None else times[order]
    values = values[order]
    return Ratings(user_ids, item_ids, users[order], items[order], values, times), notes


def _latest_of_each_pair(
    users: NDArray[np.int32], items: NDArray[np.int32], times: NDArray[np.float64] | None
) -> NDArray[np.intp]:
    """Rows in the order of user and item. Of equally late rows, the last counts."""
    pairs = pair_keys(users, items)
    order = np.argsort(pairs)
    pairs.sort()
    is_last = np.append(pairs[1:] != pairs[:-1], True)
    if is_last.all():
        return order
    tied = np.flatnonzero(~is_last | ~np.roll(is_last, 1))
    rows = order[tied]
    order[tied] = rows[np.lexsort((rows, rows if times is None else times[rows], pairs[tied]))]
    return order[is_last]

"""Ratings from a table, in their canonical form."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kpn_cli.config.datasets import DatasetSpec, ReadOptions
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.reading.columns import RATINGS, cells_of, mostly
from kpn_cli.data.reading.layout import find_layout
from kpn_cli.data.reading.names import is_day_number
from kpn_cli.data.reading.opening import complete_rows, encoding_notes, open_file, releasing_memory
from kpn_cli.data.reading.table import NAMES_LINE, Layout, Source, Table, key_advice
from kpn_cli.data.reading.values import read_ids, read_numbers
from kpn_cli.errors import KpnError

_LACKS = {
    **dict.fromkeys(("encoding", "separator", "quotes"), "is not a text file"),
    "header": "keeps its column names apart from its rows",
    "sheet": "is not a spreadsheet",
    "member": "is not a zip of files",
}


class Reading(NamedTuple):
    """Every complete row, repeats included; how they were read; and what was dropped."""

    ratings: Ratings
    how: dict[str, str]
    notes: tuple[str, ...]
    integer_ids: frozenset[str] = frozenset()


def read_ratings(path: Path, options: ReadOptions, label: str | None = None) -> Reading:
    other = None
    if isinstance(options, DatasetSpec) and options.train and options.test:
        part = options.test if path == options.train else options.train
        other = partial(open_file, part, str(part), RATINGS, options)
    with releasing_memory():
        return ratings_of_source(
            open_file(path, label or str(path), RATINGS, options), options, other
        )


def ratings_of_source(
    source: Source, options: ReadOptions, other: Callable[[], Source] | None = None
) -> Reading:
    """`other` opens the other part of a given split, which may use a key that this one does not."""
    if not source.head:
        raise KpnError(f"{source.label} is empty. Give it one row for each rating.")
    layout = find_layout(source, RATINGS, options)
    if unused := _unused_keys(source, layout, options):
        _refuse_keys(unused, source, other and other(), options)
        options = options.model_copy(update={key: getattr(ReadOptions(), key) for key in unused})
    how = {"form": source.form}
    if not (layout.header and layout.header.line == NAMES_LINE):
        how["header"] = f"{source.unit} {layout.header.line}" if layout.header else "none"
    table = source.read(layout)
    european, encoding, head, notes = source.european, source.encoding, source.head, [*source.notes]
    # The source holds the whole file.
    del source
    table, dropped = complete_rows(table, layout, options.incomplete)
    if not len(table):
        raise KpnError(f"{table.label} has no ratings. Give it one row for each rating.")
    used = {role: layout.positions[role] for role in table.columns}
    for role in RATINGS.roles:
        how[f"{role} column"] = layout.column_name(used[role]) if role in used else "none"
    ignored = [p for p in range(layout.width) if p not in used.values() and cells_of(head, p)]
    if ignored:
        how["ignored"] = ", ".join(map(layout.column_name, ignored))
    notes += [*layout.notes, *dropped]
    if "rating" not in used:
        notes.append("No rating column: every row counts as a rating of 1.")
    if "time" in used and mostly(is_day_number, head, used["time"]):
        notes.append("The times look like a spreadsheet's day numbers: they give only an order.")
    elif "time" not in used and (options.time_format or options.columns.given().get("time")):
        notes.append("The time column is empty, so there are no times.")
    ratings = ratings_of_table(table, options, european)
    advice = key_advice("If that is garbled", encoding="NAME")
    notes += encoding_notes(encoding, ratings.user_ids + ratings.item_ids, advice)
    return Reading(ratings, how, tuple(notes), table.integers & {"user", "item"})


def ratings_of_table(table: Table, options: ReadOptions, european: bool = False) -> Ratings:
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

    return Ratings.of_rows(user_ids, item_ids, users, items, values, times)


def _unused_keys(source: Source, layout: Layout, options: ReadOptions) -> dict[str, str]:
    """Each key that differs from its default and that this source has no use for, with why."""
    given = {key for key, default in ReadOptions() if getattr(options, key) != default}
    if options.header and layout.header:
        given.remove("header")
    unused = {key: why for key, why in _LACKS.items() if key in given and key not in source.keys}
    for key, role in (("decimal", "rating"), ("time_format", "time")):
        if key in given and role not in layout.positions:
            unused[key] = f"is read without a {role} column"
        elif key in given and not source.holds_text(layout, role):
            unused[key] = f"does not store its {role}s as text"
    return unused


def _refuse_keys(
    unused: dict[str, str], source: Source, other: Source | None, options: ReadOptions
) -> None:
    """Refuses a key that `source` does not use, unless the `other` part of its split does."""
    reasons = {key: f"{source.label} {why}" for key, why in unused.items()}
    if other and other.head:
        also = _unused_keys(other, find_layout(other, RATINGS, options), options)
        reasons = {k: f"{reasons[k]}, and {other.label} {also[k]}" for k in reasons if k in also}
    for key, reason in reasons.items():
        raise KpnError(f"{reason}, so the key `{key}` would change nothing. Remove it.")

"""Ratings from a table, in their canonical form."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kpn_cli.config.datasets import ReadOptions
from kpn_cli.data.events import event_weights
from kpn_cli.data.item_names import name_counts
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.reading.columns import RATINGS, cells_of, given_positions, mostly
from kpn_cli.data.reading.layout import find_layout
from kpn_cli.data.reading.names import is_day_number, is_number, is_quantity, plain, strength
from kpn_cli.data.reading.opening import complete_rows, encoding_notes, open_file, releasing_memory
from kpn_cli.data.reading.table import NAMES_LINE, Layout, Record, Source, Table, key_advice
from kpn_cli.data.reading.values import read_ids, read_numbers
from kpn_cli.errors import KpnError

_LACKS = {
    "encoding": "is not a text file",
    **dict.fromkeys(("separator", "quotes", "layout"), "is not a text file with a separator"),
    "header": "keeps its column names apart from its rows",
    "sheet": "is not a spreadsheet",
    "member": "is not a zip of files",
}


class Reading(NamedTuple):
    """Every complete row, repeats included; how they were read; and what was dropped.

    `spare` has the ignored columns that look like a count, an event or a name. `unused` has the
    keys that changed nothing, with why.
    """

    ratings: Ratings
    how: dict[str, str]
    notes: tuple[str, ...]
    integer_ids: frozenset[str] = frozenset()
    names: Mapping[tuple[str, str], int] = {}
    spare: Mapping[str, str] = {}
    unused: Mapping[str, str] = {}

    @property
    def holds_counts(self) -> bool:
        """Whether the rating column has a name such as `quantity`."""
        return bool(strength(plain(self.how.get("rating column", "")), "count"))

    @property
    def holds_quantities(self) -> bool:
        return is_quantity(plain(self.how.get("rating column", "")))


class NoRatingsError(KpnError):
    """Among several files, one may well have no rows."""


def read_ratings(
    path: Path, options: ReadOptions, label: str | None = None, alone: bool = True
) -> Reading:
    with releasing_memory():
        return ratings_of_source(
            open_file(path, label or str(path), RATINGS, options), options, alone
        )


def ratings_of_source(source: Source, options: ReadOptions, alone: bool = True) -> Reading:
    """A source that is not `alone` in its dataset may leave a key for the others to use."""
    if not source.head:
        raise NoRatingsError(f"{source.label} is empty. Give it one row for each rating.")
    if alone and options.layout == "adjacency" and "layout" not in source.keys:
        refuse_unused([{"layout": f"{source.label} {_LACKS['layout']}"}])
    layout = _layout(source, options)
    unused = {
        k: f"{source.label} {why}" for k, why in _unused_keys(source, layout, options).items()
    }
    if alone:
        refuse_unused([unused])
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
        raise NoRatingsError(f"{table.label} has no ratings. Give it one row for each rating.")
    used = {role: layout.positions[role] for role in table.columns}
    for role in dict.fromkeys([*RATINGS.roles, *used]):
        how[f"{role} column"] = layout.column_name(used[role]) if role in used else "none"
    ignored = [p for p in range(layout.width) if p not in used.values() and cells_of(head, p)]
    if ignored:
        how["ignored"] = ", ".join(map(layout.column_name, ignored))
    notes += [*layout.notes, *dropped]
    spare = _spare_columns(layout, head, ignored)
    if "rating" not in used and not options.makes_ratings:
        notes.append("No rating column: every row counts as a rating of 1.")
    if "time" in used and mostly(is_day_number, head, used["time"]):
        notes.append("The times look like a spreadsheet's day numbers: they give only an order.")
    elif "time" not in used and (options.time_format or options.columns.given().get("time")):
        notes.append("The time column is empty, so there are no times.")
    names = name_counts(table, *read_ids(table, "item")) if "name" in used else {}
    ratings = ratings_of_table(table, options, european)
    advice = key_advice("If that is garbled", encoding="NAME")
    notes += encoding_notes(encoding, ratings.user_ids + ratings.item_ids, advice)
    return Reading(
        ratings, how, tuple(notes), table.integers & {"user", "item"}, names, spare, unused
    )


def _layout(source: Source, options: ReadOptions) -> Layout:
    """With the columns of events and names, which are read only where a key asks for them."""
    if options.makes_ratings:
        columns = options.columns.model_copy(update={"rating": None})
        options = options.model_copy(update={"columns": columns})
    layout = find_layout(source, RATINGS, options)
    where = source.where((layout.header or source.head[0]).line)
    further = {
        "event": options.events.column if options.events else None,
        "name": options.name_column,
    }
    positions = given_positions(where, layout.header, layout.width, further)
    for role, position in layout.positions.items():
        for other in (other for other in positions if positions[other] == position):
            raise KpnError(
                f"{where}: {layout.column_name(position)} is the {role}, "
                f"so it cannot be the {other} too."
            )
    return layout._replace(positions=layout.positions | positions)


def _spare_columns(layout: Layout, head: list[Record], ignored: list[int]) -> dict[str, str]:
    spare: dict[str, str] = {}
    if layout.header:
        titles = {p: layout.header.cells[p].strip() for p in ignored}
        for role in ("count", "event", "name"):
            claims = {p: strength(plain(title), role) for p, title in titles.items()}
            fitting = [
                p
                for p in claims
                if claims[p] and (role != "count" or mostly(is_number, head[1:], p))
            ]
            if fitting:
                spare[role] = titles[max(fitting, key=claims.__getitem__)]
    return spare


def ratings_of_table(table: Table, options: ReadOptions, european: bool = False) -> Ratings:
    """Uses up the table's columns, so that their memory is free before the sort."""
    times = None
    with releasing_memory():
        user_ids, users = read_ids(table, "user")
        item_ids, items = read_ids(table, "item")
        del table.columns["user"], table.columns["item"]
    with releasing_memory():
        if options.events:
            values = event_weights(table, options.events)
        elif "rating" in table.columns:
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


def refuse_unused(of_sources: list[Mapping[str, str]]) -> None:
    """Refuses a key that none of a dataset's sources uses."""
    for key in of_sources[0]:
        if all(key in unused for unused in of_sources):
            reason = ", and ".join(unused[key] for unused in of_sources[:2])
            raise KpnError(f"{reason}, so the key `{key}` would change nothing. Remove it.")

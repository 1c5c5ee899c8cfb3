"""A table's assigned columns as rows of user, item, rating and time."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from kpn_cli.config.datasets import ReadOptions
from kpn_cli.data import names
from kpn_cli.data.arrays import constant, filtered
from kpn_cli.data.draft import RATINGS, Doubt, Draft
from kpn_cli.data.parsing.complete import complete_table, encoding_note, releasing_memory
from kpn_cli.data.parsing.times import of_day_numbers, read_times
from kpn_cli.data.parsing.values import NameCounts, read_events, read_ids, read_names, read_numbers
from kpn_cli.data.randomness import hashes
from kpn_cli.data.ratings import GUEST, Ratings, Rows
from kpn_cli.data.table import NAMES_LINE, SPARE_ROLES, ColumnName, Layout, Source, Table, cells_of
from kpn_cli.errors import Keys, KpnError, Note

# An item may have been renamed, but a review's title or its author differs from row to row.
MOST_NAMES_PER_ITEM = 1.5

_WHY_UNUSED = {
    "encoding": "is not a text file",
    **dict.fromkeys(("separator", "quotes", "layout"), "is not a text file with a separator"),
    "header": "keeps its column names apart from its rows",
    "sheet": "is not a spreadsheet",
    "member": "is not a zip of files",
}


class NoRowsError(KpnError):
    """Among several files, one may well have no rows."""


@dataclass(frozen=True, eq=False)
class Reading:
    """Every complete row of one or more tables, repeats included, in the tables' order.

    `description` is for display, and `notes` are by their kind. `columns` names the column of each
    role, and `ignored` the others. `spare` has the text of unused counts and events, row by row,
    and `is_european` is as in `Source`. `unused` has the keys that changed nothing, with why.
    `guests` are the rows without a user, all under the id GUEST.
    """

    rows: Rows
    description: dict[str, str]
    notes: dict[str, Note] = field(default_factory=dict)
    columns: dict[str, ColumnName] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()
    integer_ids: frozenset[str] = frozenset()
    names: NameCounts = field(default_factory=Counter)
    spare: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    is_european: bool = False
    unused: dict[str, str] = field(default_factory=dict)
    guests: Rows | None = None

    @cached_property
    def ratings(self) -> Ratings:
        return self.rows.in_order()

    def in_order(self) -> Self:
        """Without what only the tables' order can hold, so that no row is kept twice."""
        return replace(self, rows=self.ratings, spare={})

    def subset(self, keep: np.ndarray) -> Self:
        # A column that only some of the files have does not line up with the rows.
        spare = {r: filtered(c, keep) if len(c) == len(keep) else c for r, c in self.spare.items()}
        return replace(self, rows=self.rows.subset(keep), spare=spare)

    def spare_values(self, role: str) -> set[str]:
        chunks = self.spare[role].chunks if role in self.spare else ()
        return {text.strip() for chunk in chunks for text in chunk.dictionary.to_pylist()} - {""}


def parse(source: Source, layout: Layout, draft: Draft, alone: bool) -> Reading:
    """A source that is not `alone` in its dataset may lack the times that the keys speak of."""
    unused = _unused_keys(source, layout, draft.keys)
    table, notes = complete_table(source, layout, draft)
    if not len(table):
        raise NoRowsError(f"{table.label} has no ratings. Give it one row for each rating.")
    table.columns.update({role: constant(v, len(table)) for role, v in layout.constants.items()})
    columns = {role: layout.names[role] for role in table.columns}
    if "rating" not in columns and not draft.keys.makes_ratings:
        notes["no ratings"] = Note("No rating column: every row counts as a rating of 1.")
    if "time" not in columns and (draft.keys.time_format or draft.columns.get("time")):
        problem = f"{table.label}: the time column is empty."
        if alone and "time" in layout.positions:
            raise Doubt(problem, {"To do without times": Keys(time=None)})
        notes["no times"] = Note("The time column is empty, so there are no times.")
    spare = {r: table.columns.pop(s) for r, s in SPARE_ROLES.items() if s in table.columns}
    if (titles := spare.pop("name", None)) is not None and _follows_the_items(titles, table):
        table.columns["name"] = titles
    rows, item_names = rows_of(table, draft, source.is_european, unused)
    try:
        guests = _guests(table, layout, draft, source.is_european, unused)
    except KpnError as error:
        guests, notes["guests"] = None, Note("A guest's row cannot be read: ", error)
    if rows.times is None:
        columns.pop("time", None)
    elif _holds_day_numbers(source, layout):
        dates = of_day_numbers(rows.times, names.is_of_days(names.plain(columns["time"].title)))
        if dates is None:
            notes["only an order"] = Note(
                "The times give only an order. If they are a spreadsheet's day numbers, name "
                "their column `date`."
            )
        else:
            rows = replace(rows, times=dates)
            if guests and guests.times is not None:
                guests = replace(guests, times=of_day_numbers(guests.times, True))
            notes["day numbers"] = Note("The times are read as a spreadsheet's day numbers.")
    notes |= encoding_note(
        source, rows.user_ids + rows.item_ids, "ids", "use ", Keys(encoding="NAME")
    )
    used = {role: name for role, name in columns.items() if role not in SPARE_ROLES.values()}
    others = sorted(set(range(layout.width)) - {layout.positions.get(role) for role in used})
    ignored = tuple(layout.column_name(at) for at in others if cells_of(source.head, at))
    description = {"form": source.form}
    if not (layout.header and layout.header.line == NAMES_LINE):
        description["header"] = f"{source.unit} {layout.header.line}" if layout.header else "none"
    for role in dict.fromkeys([*RATINGS.roles, *used]):
        place = ", in the folders' names" if role in layout.constants else ""
        description[f"{role} column"] = f"{used.get(role, 'none')}{place}"
    integers = table.integers & {"user", "item"}
    return Reading(
        rows,
        description,
        notes,
        columns,
        ignored,
        integers,
        item_names,
        spare,
        source.is_european,
        unused,
        guests,
    )


def _guests(
    table: Table, layout: Layout, draft: Draft, is_european: bool, unused: dict[str, str]
) -> Rows | None:
    """Read apart from the others, so that they change nothing that is trained on."""
    if not (guests := table.guests):
        return None
    for role in ("name", *SPARE_ROLES.values()):
        guests.columns.pop(role, None)
    for role, value in {**layout.constants, "user": "guest"}.items():
        guests.columns[role] = constant(value, len(guests))
    return replace(rows_of(guests, Draft(draft.keys), is_european, unused)[0], user_ids=[GUEST])


def rows_of(
    table: Table, draft: Draft, is_european: bool = False, unused: dict[str, str] | None = None
) -> tuple[Rows, NameCounts]:
    """Uses up the table's columns, so that their memory is free before the rows are sorted."""
    keys = draft.keys.model_copy(update=dict.fromkeys(unused or ()))
    with releasing_memory():
        user_ids, users = read_ids(table, "user")
        item_ids, items = read_ids(table, "item")
        item_names = read_names(table, item_ids, items) if "name" in table.columns else Counter()
        del table.columns["user"], table.columns["item"]
    with releasing_memory():
        if keys.events:
            values = read_events(table, keys.events.weights)
        elif "rating" in table.columns:
            values = read_numbers(table, "rating", draft, keys.decimal, is_european)
        else:
            values = np.broadcast_to(1.0, len(table))
        times = read_times(table, draft, keys.time_format) if "time" in table.columns else None
        orders = None
        if "order" in table.columns:
            order_ids, codes = read_ids(table, "order")
            orders = hashes(order_ids)[codes]
        table.columns.clear()
    return Rows(user_ids, item_ids, users, items, values, times, orders), item_names


def _follows_the_items(titles: pa.ChunkedArray, table: Table) -> bool:
    """A quick test, by the distinct values of each chunk, that spares counting reviews' titles."""
    distinct = [
        sum(len(c.dictionary) for c in one.chunks) for one in (titles, table.columns["item"])
    ]
    return distinct[0] <= 2 * MOST_NAMES_PER_ITEM * distinct[1]


def _holds_day_numbers(source: Source, layout: Layout) -> bool:
    body = [record for record in source.head if record.line >= layout.first_line]
    cells = cells_of(body, layout.positions["time"]) if "time" not in layout.constants else []
    return 2 * sum(map(names.is_day_number, cells)) > len(cells)


def _unused_keys(source: Source, layout: Layout, keys: ReadOptions) -> dict[str, str]:
    """Each key that differs from its default and that this source has no use for, with why."""
    given = {key for key, default in ReadOptions() if getattr(keys, key) != default}
    if keys.header and layout.header:
        given.remove("header")
    unused = {key: why for key, why in _WHY_UNUSED.items() if key in given - {*source.keys}}
    for key, role in (("decimal", "rating"), ("time_format", "time")):
        if key not in given or role in layout.constants:
            continue
        if role not in layout.positions:
            unused[key] = f"is read without a {role} column"
        elif not source.holds_text(layout, role):
            unused[key] = f"does not store its {role}s as text"
    return {key: f"{source.label} {why}" for key, why in unused.items()}

"""Ratings from a table, in their canonical form."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kpn_cli.config.datasets import ReadOptions
from kpn_cli.data.events import event_weights
from kpn_cli.data.item_names import name_counts
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.reading.columns import RATINGS, cells_of, given_positions, mostly
from kpn_cli.data.reading.layout import find_layout
from kpn_cli.data.reading.names import (
    is_day_number,
    is_of_days,
    is_quantity,
    is_recent_moment,
    is_whole_date,
    plain,
    strength,
)
from kpn_cli.data.reading.opening import (
    NoUserError,
    complete_rows,
    encoding_notes,
    open_file,
    releasing_memory,
)
from kpn_cli.data.reading.roles import Column, beside, columns_of, fuller_user, spare_columns
from kpn_cli.data.reading.table import (
    NAMES_LINE,
    SPARE_ROLES,
    Layout,
    Source,
    Table,
    UnsettledError,
    constant,
    key_advice,
)
from kpn_cli.data.reading.values import read_ids, read_numbers
from kpn_cli.errors import KpnError, quoted

_NOT_POSITIVE = re.compile(r"[-\u2212(].*\d.*|\d.*-|0+([.,]0*)?")
_LACKS = {
    "encoding": "is not a text file",
    **dict.fromkeys(("separator", "quotes", "layout"), "is not a text file with a separator"),
    "header": "keeps its column names apart from its rows",
    "sheet": "is not a spreadsheet",
    "member": "is not a zip of files",
}


class Spare(NamedTuple):
    """A column that no key uses. `values` are its distinct ones, if it may change rows' meaning."""

    title: str
    key: str
    values: frozenset[str] = frozenset()

    @property
    def is_positive(self) -> bool:
        return not any(map(_NOT_POSITIVE.fullmatch, self.values))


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
    spare: Mapping[str, Spare] = {}
    unused: Mapping[str, str] = {}

    @property
    def is_rated(self) -> bool:
        return self.how.get("rating column") != "none"

    @property
    def holds_counts(self) -> bool:
        """Whether the rating column has a name such as `quantity`."""
        name = plain(self.how.get("rating column", "").rpartition(".")[2])
        return self.holds_quantities or bool(strength(name, "count"))

    @property
    def holds_quantities(self) -> bool:
        return is_quantity(plain(self.how.get("rating column", "")))


def joined_spare(readings: list[Reading]) -> dict[str, Spare]:
    joined: dict[str, Spare] = {}
    for reading in readings:
        for role, spare in reading.spare.items():
            first = joined.get(role, spare)
            joined[role] = first._replace(values=first.values | spare.values)
    return joined


class NoRatingsError(KpnError):
    """Among several files, one may well have no rows."""


def read_ratings(
    path: Path,
    options: ReadOptions,
    label: str | None = None,
    alone: bool = True,
    partition: Mapping[str, str] | None = None,
) -> Reading:
    with releasing_memory():
        return ratings_of_source(
            open_file(path, label or str(path), RATINGS, options), options, alone, partition
        )


def ratings_of_source(
    source: Source,
    options: ReadOptions,
    alone: bool = True,
    partition: Mapping[str, str] | None = None,
) -> Reading:
    """A source that is not `alone` in its dataset may leave a key for the others to use.

    `partition` has further columns, each with one value for all the rows.
    """
    if not source.head:
        raise NoRatingsError(f"{source.label} is empty. Give it one row for each rating.")
    if alone and options.layout == "adjacency" and "layout" not in source.keys:
        refuse_unused([{"layout": f"{source.label} {_LACKS['layout']}"}])
    layout, in_partition = _layout(source, options, partition or {})
    unused = {
        k: f"{source.label} {why}" for k, why in _unused_keys(source, layout, options).items()
    }
    if "time" in in_partition:
        unused.pop("time_format", None)
    if alone:
        refuse_unused([unused])
    options = options.model_copy(update={key: getattr(ReadOptions(), key) for key in unused})
    how = {"form": source.form}
    if not (layout.header and layout.header.line == NAMES_LINE):
        how["header"] = f"{source.unit} {layout.header.line}" if layout.header else "none"
    body = [record for record in source.head if record.line >= layout.first_line]
    columns = columns_of(layout.header, body, source.nested) if layout.header else []
    table, spare = _read_with_spare(
        source, layout, options, beside(columns, layout.positions) if columns else []
    )
    european, encoding, head, notes = source.european, source.encoding, source.head, [*source.notes]
    # The source holds the whole file.
    del source
    try:
        table, dropped = complete_rows(table, layout, options.incomplete)
    except NoUserError as error:
        raise _with_fuller_user(error, table.label, layout, columns, options) from None
    if not len(table):
        raise NoRatingsError(f"{table.label} has no ratings. Give it one row for each rating.")
    for role in SPARE_ROLES.keys() & spare.keys():
        if (values := table.columns.pop(SPARE_ROLES[role], None)) is not None:
            spare[role] = spare[role]._replace(values=_distinct(values.chunks))
    used = {role: layout.positions[role] for role in table.columns}
    for role in dict.fromkeys([*RATINGS.roles, *used]):
        how[f"{role} column"] = layout.column_name(used[role]) if role in used else "none"
    for role, (name, value) in in_partition.items():
        how[f"{role} column"] = f"{quoted(name)}, in the folders' names"
        table = replace(table, columns=table.columns | {role: constant(value, len(table))})
    for name, value in (partition or {}).items():
        if strength(plain(name), "event") and not options.events:
            spare.setdefault("event", Spare(name, name, frozenset([value])))
    ignored = [p for p in range(layout.width) if p not in used.values() and cells_of(head, p)]
    if ignored:
        how["ignored"] = ", ".join(map(layout.column_name, ignored))
    notes += [*layout.notes, *dropped]
    if "rating" not in used and not options.makes_ratings:
        notes.append("No rating column: every row counts as a rating of 1.")
    if "time" not in table.columns and (options.time_format or options.columns.given().get("time")):
        if alone:
            raise UnsettledError(
                f"{table.label}: the time column is empty.", "To do without times", time="null"
            )
        notes.append("The time column is empty, so there are no times.")
    names = name_counts(table, *read_ids(table, "item")) if "name" in used else {}
    ratings = ratings_of_table(table, options, european)
    if ratings.times is not None and "time" in used and mostly(is_day_number, body, used["time"]):
        ratings, note = _with_dates(ratings, ratings.times, how["time column"])
        notes.append(note)
    advice = key_advice("If that is garbled", encoding="NAME")
    notes += encoding_notes(encoding, ratings.user_ids + ratings.item_ids, advice)
    return Reading(
        ratings, how, tuple(notes), table.integers & {"user", "item"}, names, spare, unused
    )


def _layout(
    source: Source, options: ReadOptions, partition: Mapping[str, str]
) -> tuple[Layout, dict[str, tuple[str, str]]]:
    """With the columns of events and names, which are read only where a key asks for them.

    The time and the event may be in the `partition` instead: these come apart, as (name, value).
    """
    given = options.columns.given()
    further = {
        "event": options.events.column if options.events else None,
        "name": options.name_column,
    }
    in_partition = {
        role: (name, partition[name])
        for role, name in (("time", given.get("time")), ("event", further["event"]))
        if name and name in partition
    }
    absent = ["rating"] * options.makes_ratings + ["time"] * ("time" in in_partition)
    columns = options.columns.model_copy(update=dict.fromkeys(absent))
    layout = find_layout(source, RATINGS, options.model_copy(update={"columns": columns}))
    if "time" not in {*layout.positions, *given}:
        dates = [
            pair
            for pair in partition.items()
            if is_whole_date(pair[1]) or is_recent_moment(pair[1])
        ]
        if dates:
            in_partition["time"] = dates[0]
    where = source.where((layout.header or source.head[0]).line)
    further = {role: name for role, name in further.items() if role not in in_partition}
    positions = given_positions(where, layout.header, layout.width, further)
    for role, position in layout.positions.items():
        for other in (other for other in positions if positions[other] == position):
            raise KpnError(
                f"{where}: {layout.column_name(position)} is the {role}, "
                f"so it cannot be the {other} too."
            )
    return layout._replace(positions=layout.positions | positions), in_partition


def _read_with_spare(
    source: Source, layout: Layout, options: ReadOptions, ignored: list[Column]
) -> tuple[Table, dict[str, Spare]]:
    """Where no key says what a row means, the unused counts and events are read too."""
    found = spare_columns(ignored)
    positions = dict(layout.positions)
    if "rating" not in positions and not options.events and options.columns.rating is not None:
        for role in SPARE_ROLES.keys() & found.keys():
            if found[role].position not in positions.values():
                positions[SPARE_ROLES[role]] = found[role].position
    spare = {role: Spare(column.title, column.key) for role, column in found.items()}
    return source.read(layout._replace(positions=positions)), spare


def _with_dates(ratings: Ratings, times: NDArray[np.datetime64], title: str) -> tuple[Ratings, str]:
    """For times that look like a spreadsheet's day numbers, with a note on how they are read."""
    from kpn_cli.data.reading.times import of_day_numbers

    if (dates := of_day_numbers(times, is_of_days(plain(title)))) is not None:
        return replace(ratings, times=dates), "The times are read as a spreadsheet's day numbers."
    return ratings, (
        "The times give only an order. If they are a spreadsheet's day numbers, name their "
        "column `date`."
    )


def _distinct(chunks: Iterable[pa.Array]) -> frozenset[str]:
    texts = {text for chunk in chunks for text in chunk.dictionary.to_pylist()}
    return frozenset(map(str.strip, texts)) - {""}


def _with_fuller_user(
    error: NoUserError, label: str, layout: Layout, columns: list[Column], options: ReadOptions
) -> UnsettledError:
    if not columns or "user" in options.columns.given():
        return error
    user = columns[layout.positions["user"]]
    if not (fuller := fuller_user(user, beside(columns, layout.positions))):
        return error
    return (
        UnsettledError(
            f"{label}: the user is missing from {1 - user.filled:.0%} of the first rows of "
            f"{quoted(user.title)}, but {quoted(fuller.title)} has one in each.",
            "To take that column",
            user=fuller.key,
        )
        .guessing(user=fuller.key)
        .as_routine()
    )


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

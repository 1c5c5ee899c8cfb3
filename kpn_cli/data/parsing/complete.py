"""A source's assigned columns, without the rows that are empty or incomplete."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kpn_cli.data.arrays import CODED_TEXT, contains, marked, per_row
from kpn_cli.data.draft import Doubt, Draft
from kpn_cli.data.table import SPARE_ROLES, Dropped, Layout, Source, Table
from kpn_cli.errors import Keys, Note, quoted

_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-", "?"}


def complete_table(source: Source, layout: Layout, draft: Draft) -> tuple[Table, dict[str, Note]]:
    """With the notes so far, by their kind. It frees the source's content."""
    table = source.read(layout)
    del source.content
    notes = {**source.notes, **layout.notes}
    if not len(table):
        return table, notes
    # An item needs no name.
    needed = [role for role in table.columns if role not in ("name", *SPARE_ROLES.values())]
    empty = {role: _empty_cells(table.columns[role]) for role in needed}
    while True:
        if "time" in empty and (empty["time"].all() or draft.keys.columns.time is None):
            del empty["time"], table.columns["time"]
        for role in ("rating", "time") if draft.keys.incomplete == "drop" else ():
            if role in empty and table.columns[role].type == CODED_TEXT:
                empty[role] = marked(table.columns[role], is_no_value)
        blank = np.logical_and.reduce(list(empty.values()))
        incomplete = np.logical_or.reduce(list(empty.values())) & ~blank
        if draft.keys.incomplete == "drop" or not incomplete.any():
            break
        # Its guess gives up the times or these rows.
        draft.doubt(_missing_value(table, layout, empty, incomplete))
    reasons = {
        "empty": blank,
        "missing a value": incomplete,
        "repeating the header": _header_repeats(table, layout, list(empty)),
    }
    dropped = {
        why: Dropped(int(rows.sum()), why, f"from {table.unit} {table.lines[rows.argmax()]} on")
        for why, rows in reasons.items()
        if rows.any()
    }
    if dropped:
        is_guest = incomplete & ~np.logical_or.reduce([empty[r] & (r != "user") for r in empty])
        guests = table.subset(is_guest) if is_guest.any() else None
        table = replace(table.subset(~np.logical_or.reduce(list(reasons.values()))), guests=guests)
    return table, {**notes, **dropped}


def is_no_value(text: str) -> bool:
    return text.strip().lower() in _NO_VALUE


def _missing_value(
    table: Table, layout: Layout, empty: dict[str, NDArray[np.bool_]], rows: NDArray[np.bool_]
) -> Doubt:
    row = int(rows.argmax())
    role = next(role for role in empty if empty[role][row])
    cells = ", ".join(
        table.text(r)[row].as_py() for r in sorted(empty, key=layout.positions.__getitem__)
    )
    lacks_times = role == "time" and 2 * empty[role].sum() > len(table)
    return Doubt(
        f"{table.where(row)}: the {role} is missing from {quoted(cells)}. Fill it in or "
        f"remove the row (rows that lack a value: {rows.sum():,}).",
        ({"To ignore the times": Keys(time=None)} if role == "time" else {})
        | {"To drop such rows": Keys(incomplete="drop")},
        {"time": None} if lacks_times else {"incomplete": "drop"},
        # A shop's guests have no id.
        routine=not lacks_times and "user" in empty and bool((empty["user"] & rows).any()),
    )


def encoding_note(source: Source, texts: list[str], what: str, *remedy: object) -> dict[str, Note]:
    """An encoding other than UTF-8 is a guess, which an example lets the user check."""
    if source.encoding == "utf-8" or not texts:
        return {}
    example = next((text for text in texts if not text.isascii()), texts[0])
    start = f"Read as {source.encoding}, which gives {what} such as {quoted(example)}."
    return {source.encoding: Note(start, " If that is garbled, ", *remedy, ".")}


@contextmanager
def releasing_memory() -> Iterator[None]:
    """Arrow's allocator would otherwise keep what reading took, out of NumPy's reach."""
    try:
        yield
    finally:
        pa.default_memory_pool().release_unused()


def _empty_cells(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    if column.type != CODED_TEXT:
        return np.array(column.is_null(), np.bool_)
    entries = [_empty_entries(chunk.dictionary) for chunk in column.chunks]
    return per_row(column, entries) if any(map(np.any, entries)) else np.zeros(len(column), bool)


def _empty_entries(texts: pa.Array) -> NDArray[np.bool_]:
    _, ends, characters = texts.buffers()
    starts = np.frombuffer(ends, np.int32)[texts.offset :][: len(texts) + 1]
    firsts = np.append(np.frombuffer(characters, np.uint8), np.uint8(0))[starts[:-1]]
    empty: NDArray[np.bool_] = starts[:-1] == starts[1:]
    # An entry that starts with visible ASCII is not empty, which spares most of the work.
    for index in np.flatnonzero((firsts <= ord(" ")) | (firsts > ord("~"))).tolist():
        empty[index] = not texts[index].as_py().strip()
    return empty


def _header_repeats(table: Table, layout: Layout, roles: list[str]) -> NDArray[np.bool_]:
    """Rows left by joining several files, each with its header."""
    repeats = np.full(len(table), layout.header is not None)
    for role in roles:
        if layout.header is None or not repeats.any():
            break
        name, column = layout.header.cells[layout.positions[role]].strip(), table.text(role)
        repeats &= contains(column, name) and marked(column, partial(_is_name, name))
    return repeats


def _is_name(name: str, text: str) -> bool:
    return text.strip(" \ufeff") == name

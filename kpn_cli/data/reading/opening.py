"""From a file in any form to a table of its complete rows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kpn_cli.config.datasets import ReadOptions
from kpn_cli.data.reading.archives import ZIP_START, unpack
from kpn_cli.data.reading.columns import Schema
from kpn_cli.data.reading.other_layouts import refuse_other_formats
from kpn_cli.data.reading.table import (
    CODED_TEXT,
    SPARE_ROLES,
    Layout,
    Source,
    Table,
    UnsettledError,
    contains,
    per_row,
)
from kpn_cli.data.reading.text import TextSource
from kpn_cli.data.reading.values import marked
from kpn_cli.errors import quoted
from kpn_cli.files import utf8_of

_OLD_EXCEL_START = b"\xd0\xcf\x11\xe0"
_NO_VALUE = {"na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-", "?"}
# Also below a comment, so that the refusal of that line names the cause.
_JSON_LINE = re.compile(rb'((#|//|```).*\n)*+\s*\{[ \t]*"[^\r\n]*\}[ \t]*([\r\n]|$)')


class NoUserError(UnsettledError):
    """Some rows lack a user, as a guest's do."""


def open_file(path: Path, label: str, schema: Schema, options: ReadOptions) -> Source:
    data, wrappings = unpack(path, label, options.member)
    source: Source
    if data.startswith(b"PAR1\x15"):
        from kpn_cli.data.reading.typed import open_parquet

        source = open_parquet(data, label)
    elif data.startswith((ZIP_START, _OLD_EXCEL_START)):
        from kpn_cli.data.reading.sheets import SheetSource

        source = SheetSource(data, label, schema, options)
    else:
        if not (decoded := utf8_of(data, options.encoding)):
            raise UnsettledError(
                f"{label} is not a table in a form that kpn reads, or not text in "
                f"{options.encoding or 'an encoding that it detects'}. Save it as CSV in UTF-8.",
                "For another encoding",
                encoding="NAME",
            )
        data, encoding = decoded
        source = _text_source(data, label, schema, options)
        source.encoding = encoding
        wrappings.insert(0, encoding)
    if any(wrapping.startswith("zip") for wrapping in wrappings):
        source.keys += ("member",)
    source.form = ", ".join([source.form, *wrappings])
    return source


def _text_source(data: bytes, label: str, schema: Schema, options: ReadOptions) -> Source:
    if _JSON_LINE.match(data):
        from kpn_cli.data.reading.json_lines import JsonSource

        return JsonSource(data, label)
    refuse_other_formats(data, label, schema)
    if options.layout == "adjacency":
        from kpn_cli.data.reading.adjacency import AdjacencySource

        return AdjacencySource(data, label, options)
    return TextSource(data, label, schema, options)


def encoding_notes(encoding: str, ids: list[str], advice: str, what: str = "ids") -> list[str]:
    """An encoding other than UTF-8 is a guess, which an id lets the user check."""
    if encoding == "utf-8":
        return []
    example = next((text for text in ids if not text.isascii()), ids[0])
    return [f"Read as {encoding}, which gives {what} such as {quoted(example)}. {advice}"]


def complete_rows(table: Table, layout: Layout, incomplete: str) -> tuple[Table, list[str]]:
    """The table without empty rows and repeats of its header, and a note on each kind dropped."""
    if not len(table):
        return table, []
    # An item needs no name.
    needed = [role for role in table.columns if role not in ("name", *SPARE_ROLES.values())]
    empty = {role: _empty_cells(table.columns[role]) for role in needed}
    if "time" in empty and empty["time"].all():
        del empty["time"]
        table = replace(table, columns={r: c for r, c in table.columns.items() if r != "time"})
    for role, column in table.columns.items():
        if incomplete == "drop" and role in ("rating", "time") and column.type == CODED_TEXT:
            empty[role] |= marked(column, lambda text: text.strip().lower() in _NO_VALUE)
    blank = np.logical_and.reduce(list(empty.values()))
    partial_rows = np.logical_or.reduce(list(empty.values())) & ~blank
    if partial_rows.any() and incomplete == "refuse":
        row = int(partial_rows.argmax())
        role = next(role for role in empty if empty[role][row])
        others = "To ignore the times, use --read time=null. " if role == "time" else ""
        roles = sorted(table.columns.keys() & layout.positions, key=layout.positions.__getitem__)
        cells = ", ".join(table.text(name)[row].as_py() for name in roles)
        has_guests = "user" in empty and bool((empty["user"] & ~blank).any())
        error = (NoUserError if has_guests else UnsettledError)(
            f"{table.where(row)}: the {role} is missing from {quoted(cells)}. Fill it in or "
            f"remove the row (rows that lack a value: {partial_rows.sum():,}).",
            f"{others}To drop such rows",
            incomplete="drop",
        )
        if role == "time" and 2 * empty[role].sum() > len(table):
            raise error.guessing(time=None)
        raise error.guessing(incomplete="drop").as_routine(has_guests)
    kinds = {
        "empty": blank,
        "missing a value": partial_rows,
        "repeating the header": _header_repeats(table, layout),
    }
    notes = [
        f"{rows.sum():,} dropped as {kind}, from {table.unit} {table.lines[rows.argmax()]} on."
        for kind, rows in kinds.items()
        if rows.any()
    ]
    if notes:
        table = table.subset(~np.logical_or.reduce(list(kinds.values())))
    return table, notes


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


def _header_repeats(table: Table, layout: Layout) -> NDArray[np.bool_]:
    """Rows left by joining several files, each with its header."""
    repeats = np.full(len(table), layout.header is not None)
    for role in (role for role in table.columns if role in layout.positions):
        if layout.header is None or not repeats.any():
            break
        name, column = layout.header.cells[layout.positions[role]].strip(), table.text(role)
        repeats &= contains(column, name) and marked(column, partial(_is_name, name))
    return repeats


def _is_name(name: str, text: str) -> bool:
    return text.strip(" \ufeff") == name

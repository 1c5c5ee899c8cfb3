"""What every form of file is turned into: columns that know their line numbers."""

import json
import re
from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kpn_cli.config.datasets import Columns
from kpn_cli.errors import KpnError, pasteable, quoted

HEAD_RECORDS = 200
# The line given to column names that are stored apart from the rows, as in Parquet.
NAMES_LINE = 0
# How `head` shows a list or an object.
SEVERAL_VALUES = "..."
# The most objects around a nested column.
MAX_DEPTH = 4
TWO_LISTS = "the columns that are read lie in different lists. Take them from one."
# The roles under which unused counts and events are read. They may hold anything, or be empty.
SPARE_ROLES = {"count": "spare count", "event": "spare event"}
CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
_PLAIN_NAME = re.compile(r"[\w. ]+")


class UnsettledError(KpnError):
    """A problem that reading keys can settle. `problem` is the message without the keys.

    `guess` holds the likeliest keys, if there are any, which are offered and never applied unasked.
    They are `routine` if hardly anyone would want others.
    """

    def __init__(self, problem: str, purpose: str = "", **keys: str) -> None:
        self.problem, self.keys = problem, keys
        super().__init__(f"{problem} {key_advice(purpose, **keys)}" if keys else problem)
        self.guess: dict[str, Any] = {}
        self.routine = False

    def guessing(self, **keys: Any) -> Self:
        self.guess = keys
        return self

    def as_routine(self, routine: bool = True) -> Self:
        self.routine = routine
        return self


def key_advice(purpose: str, **keys: str) -> str:
    """A sentence that gives reading keys both as options and as a config has them."""
    roles = [
        f"{key}: {value if _PLAIN_NAME.fullmatch(value) else json.dumps(value)}"
        for key, value in keys.items()
        if key in Columns.model_fields
    ]
    entries = [f"columns: {{{', '.join(roles)}}}"] if roles else []
    for key, value in keys.items():
        if key not in Columns.model_fields:
            entries.append(
                f"{key}: {value}" if value.isalnum() or value == "[]" else f"{key}: '{value}'"
            )
    return f"{purpose}, use {read_options(**keys)} (in a config: `{', '.join(entries)}`)."


def read_options(**keys: str) -> str:
    return " ".join(f"--read {pasteable(f'{key}={value}')}" for key, value in keys.items())


class Record(NamedTuple):
    line: int
    cells: list[str]


class Layout(NamedTuple):
    """Where a table's body starts, how wide it is, and the column of each role."""

    header: Record | None
    first_line: int
    width: int
    positions: dict[str, int]
    notes: tuple[str, ...] = ()

    def column_name(self, position: int) -> str:
        name = self.header.cells[position].strip() if self.header else ""
        return quoted(name) if name else f"column {position + 1}"


@dataclass(frozen=True)
class Table:
    """A column per role. `label` and `unit` say where a row is.

    A column is dictionary-encoded text, so that each distinct entry is checked and parsed once.
    Only ratings and times may be numbers or timestamps instead. `integers` are the roles whose
    source stores them as integers.
    """

    label: str
    unit: str
    columns: dict[str, pa.ChunkedArray]
    lines: NDArray[np.int32]
    integers: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, row: int) -> str:
        return f"{self.label}, {self.unit} {self.lines[row]}"

    def text(self, role: str) -> pa.ChunkedArray:
        column = self.columns[role]
        return column if column.type == CODED_TEXT else coded(column.chunks)

    def describe(self, role: str, row: int) -> str:
        """The opening of a message about one cell."""
        return f"{self.where(row)}: the {role} {quoted(self.text(role)[row].as_py())}"

    def subset(self, keep: NDArray[np.bool_]) -> Self:
        columns = {role: _filtered(column, keep) for role, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[keep])


class Source(ABC):
    """An opened file. `head` holds its first records that are not empty.

    `european` says that the file's form makes 1.234 as likely a thousand as a decimal. `keys` are
    the reading keys that only some forms have, and this one does. `nested` are the positions of
    the columns that lie inside another, such as `items.item_id`.
    """

    label: str
    form: str
    head: list[Record]
    unit = "row"
    european = False
    encoding = "utf-8"
    keys: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    nested: frozenset[int] = frozenset()

    @abstractmethod
    def read(self, layout: Layout) -> Table: ...

    def where(self, line: int) -> str:
        return self.label if line == NAMES_LINE else f"{self.label}, {self.unit} {line}"

    def holds_text(self, layout: Layout, role: str) -> bool:
        """False for a column that is stored as numbers or dates, which have no spelling."""
        return True


def to_numpy(numbers: pa.Array) -> NDArray[Any]:
    """An Arrow array without nulls. Its own `to_numpy` would import pandas."""
    return np.from_dlpack(numbers)


def arrow_reader(content: bytes | memoryview) -> pa.BufferReader:
    """Reads from a copy that Arrow owns.

    Arrow's threads let go of their input late. Were it Python's memory, they would need the GIL
    for that, and abort a process that is already exiting.
    """
    buffer = pa.allocate_buffer(len(content))
    memoryview(buffer).cast("B")[:] = content
    return pa.BufferReader(buffer)


def coded(chunks: Iterable[pa.Array]) -> pa.ChunkedArray:
    """Values as text, with a null as empty. Only the distinct ones are spelt out."""
    parts = []
    for chunk in filter(len, chunks):
        codes = chunk.dictionary_encode(null_encoding="encode")
        texts = codes.dictionary.cast(pa.string())
        texts = texts.fill_null("") if texts.null_count else texts
        texts.validate(full=True)
        parts.append(pa.DictionaryArray.from_arrays(codes.indices, texts, safe=False))
    return pa.chunked_array(parts, CODED_TEXT)


def constant(text: str, rows: int) -> pa.ChunkedArray:
    zeros = pa.Array.from_buffers(pa.int32(), rows, [None, pa.py_buffer(np.zeros(rows, np.int32))])
    return pa.chunked_array([pa.DictionaryArray.from_arrays(zeros, text_array([text]))])


def _filtered(column: pa.ChunkedArray, keep: NDArray[np.bool_]) -> pa.ChunkedArray:
    chunks = []
    ends = np.cumsum([len(chunk) for chunk in column.chunks])
    for chunk, kept in zip(column.chunks, np.split(keep, ends[:-1]), strict=True):
        if kept.all():
            chunks.append(chunk)
        elif kept.any():
            bits = pa.py_buffer(np.packbits(kept, bitorder="little"))
            rest = chunk.filter(pa.Array.from_buffers(pa.bool_(), len(kept), [None, bits]))
            # Encoding afresh leaves no entry that only dropped rows used.
            is_text = column.type == CODED_TEXT
            chunks.append(rest.dictionary_decode().dictionary_encode() if is_text else rest)
    return pa.chunked_array(chunks, column.type)


def per_row(column: pa.ChunkedArray, per_entry: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """Spreads one result for each entry of each chunk's dictionary, if any, over the rows."""
    rows, start = np.empty(0), 0
    for results, chunk in zip(per_entry, column.chunks, strict=True):
        if not start:
            rows = np.empty(len(column), results.dtype)
        spread = results.take(to_numpy(chunk.indices)) if column.type == CODED_TEXT else results
        rows[start : start + len(chunk)] = spread
        start += len(chunk)
    return rows


def contains(column: pa.ChunkedArray, text: str) -> bool:
    """False if no entry has this text in it. It is a quick search of the entries end to end."""
    return any(text.encode() in c.dictionary.buffers()[2].to_pybytes() for c in column.chunks)


def text_array(texts: Sequence[str]) -> pa.Array:
    """The same as `pa.array`, which would import pandas."""
    encoded = list(map(str.encode, texts))
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(
        len(encoded), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))
    )


def head_of(records: Iterable[Record]) -> list[Record]:
    filled = (record for record in records if any(map(str.strip, record.cells)))
    return list(islice(filled, HEAD_RECORDS))


def collect(
    label: str,
    unit: str,
    records: Iterable[tuple[int, list[str]]],
    positions: Mapping[str, int],
) -> Table:
    """A table from records one by one. Cells missing from the end of a record are empty."""
    chunks: dict[str, list[pa.Array]] = {role: [] for role in positions}
    lines = array("i")
    needed = max(positions.values()) + 1
    remaining = iter(records)
    while True:
        cells_so_far: list[str] = []
        for line, cells in islice(remaining, 65536):
            lines.append(line)
            cells_so_far += cells[:needed] + [""] * (needed - len(cells))
        if not cells_so_far:
            break
        for role, position in positions.items():
            chunks[role].append(text_array(cells_so_far[position::needed]))
    columns = {role: coded(parts) for role, parts in chunks.items()}
    return Table(label, unit, columns, np.array(lines, np.int32))

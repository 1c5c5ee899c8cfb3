"""What the stages hand on: an opened source, its layout, and a table of its assigned columns."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kpn_cli.data import names
from kpn_cli.data.arrays import CODED_TEXT, coded, filtered, text_array
from kpn_cli.errors import Note, quoted

MAX_COLUMNS = 1000
HEAD_RECORDS = 200
# The line given to column names that are stored apart from the rows, as in Parquet.
NAMES_LINE = 0
# How `head` shows a list or an object.
SEVERAL_VALUES = "..."
# The most objects around a nested column.
MAX_DEPTH = 4
TWO_LISTS = "the columns that are read lie in different lists. Take them from one."
# Columns that no key uses, but that tell what the rows mean, are read under these roles. They may
# hold anything, or be empty.
SPARE_ROLES = {"count": "spare count", "event": "spare event", "name": "spare name"}


class Dropped(Note):
    """A note on rows that were left out. Those of several files add up."""

    def __init__(self, rows: int, why: str, place: str = "") -> None:
        super().__init__(f"{rows:,} dropped as {why}{place and ', '}{place}.")
        self.rows, self.why = rows, why


class TextRow(NamedTuple):
    """One of a table's records, as text, with the number of the line on which it starts."""

    line: int
    cells: list[str]

    def __str__(self) -> str:
        return quoted(", ".join(self.cells).strip(", "))

    def positions_of(self, name: str) -> list[int]:
        """The cells with exactly this name, or failing that with the same letters."""
        cells, letters = list(enumerate(self.cells)), names.plain(name)
        return [position for position, cell in cells if cell.strip() == name] or [
            position for position, cell in cells if letters and names.plain(cell) == letters
        ]


def cells_of(records: list[TextRow], position: int) -> list[str]:
    """The cells of a column that are not empty."""
    cells = (row.cells[position].strip() for row in records if position < len(row.cells))
    return [cell for cell in cells if cell]


class ColumnName(NamedTuple):
    """A column's `title` in the header, if any, and how a dataset's keys refer to it."""

    title: str
    key: str

    def __str__(self) -> str:
        return quoted(self.title) if self.title else f"column {self.key}"

    @property
    def plain(self) -> str:
        return names.plain(self.title.rpartition(".")[2] or self.title)


class Layout(NamedTuple):
    """Where a table's body starts, how wide it is, and the column of each role.

    `constants` are the roles with one value for all the rows, from a folder's name.
    """

    header: TextRow | None
    first_line: int
    width: int
    positions: dict[str, int]
    names: Mapping[str, ColumnName] = {}
    constants: Mapping[str, str] = {}
    notes: Mapping[str, Note] = {}

    def column_name(self, position: int) -> str:
        name = self.header.cells[position].strip() if self.header else ""
        return quoted(name) if name else f"column {position + 1}"


@dataclass(frozen=True)
class Table:
    """A column per role. `label` and `unit` say where a row is.

    A column is dictionary-encoded text, so that each distinct entry is checked and parsed once.
    Only ratings and times may be numbers or timestamps instead. `integers` are the roles whose
    source stores them as integers. `guests` are the dropped rows that lack only the user.
    """

    label: str
    unit: str
    columns: dict[str, pa.ChunkedArray]
    lines: NDArray[np.int32]
    integers: frozenset[str] = frozenset()
    guests: "Table | None" = None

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
        columns = {role: filtered(column, keep) for role, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[keep])


class Source(ABC):
    """An opened table. `head` holds its first records that are not empty, as text.

    `content` is what the whole is read from. If it `is_european`, its form makes 1.234 as likely a
    thousand as a decimal. `keys` are the reading keys that only some forms have, and this one does.
    `nested` are the positions of the columns that lie inside another, such as `items.item_id`.
    """

    label: str
    form: str
    content: Any
    head: list[TextRow]
    unit = "row"
    is_european = False
    encoding = "utf-8"
    keys: tuple[str, ...] = ()
    notes: Mapping[str, Note] = {}
    nested: frozenset[int] = frozenset()

    @abstractmethod
    def read(self, layout: Layout) -> Table: ...

    def where(self, line: int) -> str:
        return self.label if line == NAMES_LINE else f"{self.label}, {self.unit} {line}"

    def holds_text(self, layout: Layout, role: str) -> bool:
        """False for a column that is stored as numbers or dates, which have no spelling."""
        return True


def head_of(records: Iterable[TextRow]) -> list[TextRow]:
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

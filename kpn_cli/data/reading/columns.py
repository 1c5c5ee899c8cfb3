"""The roles that columns play, the columns that options name, and tests on a column's top."""

from collections.abc import Callable
from typing import NamedTuple

from kpn_cli.data.reading import names
from kpn_cli.data.reading.table import Record
from kpn_cli.errors import KpnError, quoted, suggestion

MAX_COLUMNS = 1000


class Schema(NamedTuple):
    """The roles in a kind of table. Without a header, they come in this order."""

    roles: tuple[str, ...]
    required: tuple[str, ...]


RATINGS = Schema(("user", "item", "rating", "time"), required=("user", "item"))
LISTS = Schema(("user", "rank", "item"), required=("user", "rank", "item"))
EXCLUSIONS = Schema(("user", "item"), required=("item",))
ITEMS = Schema(("id", "name"), required=("id", "name"))


def given_positions(
    where: str, header: Record | None, width: int, given: dict[str, str | None]
) -> dict[str, int]:
    positions: dict[str, int] = {}
    for role, column in given.items():
        if column is None:
            continue
        found = named_columns(header, column) if header else []
        if not found and column.isdecimal() and 1 <= int(column) <= width:
            found = [int(column) - 1]
        if len(found) != 1:
            advice = f"Give its number, from 1 to {width}."
            if header and not found and not column.isdecimal():
                advice = suggestion(column, [" ".join(c.split())[:40] for c in header.cells[:20]])
            amount = "several columns" if found else "no column"
            raise KpnError(f"{where}: {amount} {quoted(column)}, given as the {role}. {advice}")
        if found[0] in positions.values():
            raise KpnError(
                f"{where}: the column {quoted(column)} is given twice. Give it one role."
            )
        positions[role] = found[0]
    return positions


def named_columns(header: Record, column: str | None) -> list[int]:
    """The columns with exactly this name, or failing that with the same letters."""
    cells = list(enumerate(header.cells))
    letters = names.plain(column or "")
    return [position for position, cell in cells if cell.strip() == column] or [
        position for position, cell in cells if letters and names.plain(cell) == letters
    ]


def cells_of(records: list[Record], position: int) -> list[str]:
    cells = (row.cells[position].strip() for row in records if position < len(row.cells))
    return [cell for cell in cells if cell]


def mostly(test: Callable[[str], bool], records: list[Record], position: int) -> bool:
    cells = cells_of(records, position)
    return 2 * sum(map(test, cells)) > len(cells)


def holds_times(records: list[Record], position: int) -> bool:
    """Three in four, since a part of the ratings in a large unit may pass for timestamps."""
    cells = cells_of(records, position)
    is_dated = mostly(names.is_date, records, position)
    return is_dated or 4 * sum(map(names.is_timestamp, cells)) >= 3 * len(cells) > 0


def counts_rows(records: list[Record], position: int) -> bool:
    cells = cells_of(records, position)
    counts = [[str(first + row) for row in range(len(cells))] for first in (0, 1)]
    return len(cells) > 5 and cells in counts


def shown(record: Record) -> str:
    return quoted(", ".join(record.cells).strip(", "))

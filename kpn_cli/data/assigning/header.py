"""Finding a table's header, and refusing the layouts that do not have one rating in each row."""

import re
from collections.abc import Mapping

from kpn_cli.data import names
from kpn_cli.data.draft import RATINGS, Draft, Schema
from kpn_cli.data.opening.adjacency import looks_like_adjacency
from kpn_cli.data.table import MAX_COLUMNS, NAMES_LINE, Source, TextRow, cells_of
from kpn_cli.errors import KpnError


def header_index(source: Source, draft: Draft, given: Mapping[str, str | None]) -> int | None:
    """The header's place in `source.head`, or None. `given` has the columns that keys name."""
    head, schema = source.head, draft.schema
    if len(head[0].cells) > MAX_COLUMNS:
        raise KpnError(
            f"{source.label} has more than the limit of {MAX_COLUMNS} columns. "
            f"If it is a matrix, give it one row for each {' and '.join(schema.required)}."
        )
    for index, record in enumerate(head):
        if record.line == NAMES_LINE or draft.is_header(record):
            return index
    _refuse_grouped_rows(source, schema)
    if draft.keys.header is False:
        return None
    index = next((at for at, record in enumerate(head) if sum(map(bool, record.cells)) > 1), 0)
    if draft.keys.header or any(column and not column.isdecimal() for column in given.values()):
        return index
    cells = [cell.strip() for cell in head[index].cells]
    if any(names.is_number(cell) or names.is_time(cell) for cell in cells):
        return None
    plain = [names.plain(cell) for cell in cells]
    named = {role for role in schema.roles if any(names.strength(n, role) > 1 for n in plain)}
    if set(schema.required) <= {*named, *given}:
        return index if named and given else None
    is_header = named or (schema is RATINGS and _is_unlike_its_body(cells, head[index + 1 :]))
    return index if is_header else None


def _is_unlike_its_body(words: list[str], body: list[TextRow]) -> bool:
    """For a first row without numbers: whether it is more likely names than data."""
    if all(any(names.hints_at(word, role) for word in words) for role in RATINGS.required):
        return not any(character.isdigit() for word in words for character in word)
    below = [cells_of(body, position) for position, word in enumerate(words) if word]
    if any(cells and all(names.is_number(c) or names.is_date(c) for c in cells) for cells in below):
        return True
    has_digits = [[any(map(str.isdigit, cell)) for cell in cells] for cells in (words, *below[:2])]
    return len(body) > 2 and not any(has_digits[0]) and all(map(all, has_digits[1:]))


def refuse_data_above(source: Source, index: int) -> None:
    """What lies above the header is skipped as a title, so it must not be data."""
    header = source.head[index]
    for record in source.head[:index]:
        cells = [cell.strip() for cell in record.cells]
        is_full = len(cells) == len(header.cells) and all(
            cell or not name for cell, name in zip(cells, header.cells, strict=True)
        )
        if is_full and (index > 10 or any(map(names.is_number, cells))):
            raise KpnError(
                f"{source.where(record.line)}: {record} looks like data, "
                f"but the header is on {source.unit} {header.line}. Move the header to the top."
            )


def _refuse_grouped_rows(source: Source, schema: Schema) -> None:
    head = source.head
    alone = [not any(map(str.strip, record.cells[1:])) for record in head]
    groups = [head[at] for at in range(len(head) - 1) if alone[at] and not alone[at + 1]]
    is_numbered = any(re.fullmatch(r"\d+:", group.cells[0].strip()) for group in groups)
    if is_numbered or (len(groups) > 1 and groups[0] is head[0]):
        raise KpnError(
            f"{source.where(groups[0].line)}: the rows are grouped under lines such as "
            f"{groups[0]}. Copy each group's id into its rows and delete those lines, to leave "
            f"{schema}."
        )
    if looks_like_adjacency(head):
        raise KpnError(f"{source.label} looks like an adjacency list. Give it {schema}.")


def refuse_matrix(source: Source, schema: Schema) -> None:
    """Ids down the side, and columns of numbers that have gaps or share one small scale."""
    body = [[cell.strip() for cell in record.cells] for record in source.head[1:]]
    columns = [column for column in zip(*body, strict=False) if any(column)][1:]
    cells = [cell for column in columns for cell in column if cell not in ("", "NA")]
    has_gaps = sum(not {"", "NA"}.isdisjoint(column) for column in columns) > 1
    is_small = len(columns) > 3 and all(re.fullmatch(r"-?(\d|10)([.,]\d+)?", c) for c in cells)
    if len(columns) > 2 and (has_gaps or is_small) and all(map(names.is_number, cells)):
        raise KpnError(
            f"{source.label} looks like a matrix, with a column for each item or user: "
            f"{source.head[0]}. Unpivot it, as pandas' `melt` does, to {schema}."
        )

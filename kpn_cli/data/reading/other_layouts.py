"""Naming the layouts that hold ratings, but not one in each row."""

import re

from kpn_cli.data.reading.columns import RATINGS, Schema, shown
from kpn_cli.data.reading.names import is_number
from kpn_cli.data.reading.table import Source, UnsettledError
from kpn_cli.errors import KpnError

# By its start: what a file is, and what to do with it.
_FORMATS = {
    rb"\s*(\{[\"'\r\n]|\[[{\r\n]|<[!?]|<html)": (
        "JSON, XML or a web page",
        "Save it as CSV, or as JSON Lines with an object on each line",
    ),
    rb"%%MatrixMarket": (
        "a Matrix Market file",
        "If it lists coordinates, delete the lines that start with % and the line of sizes below",
    ),
    rb"(%[^\r\n]*+|\s)*+@relation\s": (
        "an ARFF file",
        "Replace the lines up to @data with a header",
    ),
    rb"(\w+/\w+: .*\n){3}": ("a list of `key: value` records", "Save it as CSV"),
}
_ID = re.compile(r"[A-Za-z_-]*\d[\w-]*|")


def refuse_other_formats(text: bytes, label: str, schema: Schema) -> None:
    for start, (name, advice) in _FORMATS.items():
        if re.match(start, text[:100_000], re.IGNORECASE):
            raise KpnError(f"{label} is {name}, not a table. {advice}, to leave {_rows(schema)}.")


def refuse_nested_rows(source: Source, schema: Schema) -> None:
    """For a table without a header: rows in groups under an id, or all of a user's items in one."""
    head = source.head
    alone = [not any(map(str.strip, record.cells[1:])) for record in head]
    groups = [head[at] for at in range(len(head) - 1) if alone[at] and not alone[at + 1]]
    is_numbered = any(re.fullmatch(r"\d+:", group.cells[0].strip()) for group in groups)
    if is_numbered or (len(groups) > 1 and groups[0] is head[0]):
        raise KpnError(
            f"{source.where(groups[0].line)}: the rows are grouped under lines "
            f"such as {shown(groups[0])}. Copy each group's id into its rows and delete those "
            f"lines, to leave {_rows(schema)}."
        )
    widths = {len(record.cells) for record in head}
    cells = (cell.strip() for record in head for cell in record.cells[1:])
    if len(widths) > 2 and max(widths) > 4 and all(map(_ID.fullmatch, cells)):
        problem = (
            f"{source.label} looks like an adjacency list, with a user and then all their items "
            f"on each {source.unit}."
        )
        if schema is RATINGS and "separator" in source.keys:
            error = UnsettledError(problem, "To read it so", layout="adjacency")
            raise error.guessing(layout="adjacency").as_routine()
        raise KpnError(f"{problem} Give it {_rows(schema)}.")


def refuse_matrix(source: Source, schema: Schema) -> None:
    """Ids down the side, and columns of numbers that have gaps or share one small scale."""
    body = [[cell.strip() for cell in record.cells] for record in source.head[1:]]
    columns = [column for column in zip(*body, strict=False) if any(column)][1:]
    cells = [cell for column in columns for cell in column if cell not in ("", "NA")]
    has_gaps = sum(not {"", "NA"}.isdisjoint(column) for column in columns) > 1
    is_small = len(columns) > 3 and all(re.fullmatch(r"-?(\d|10)([.,]\d+)?", c) for c in cells)
    if len(columns) > 2 and (has_gaps or is_small) and all(map(is_number, cells)):
        raise KpnError(
            f"{source.label} looks like a matrix, with a column for each item or user: "
            f"{shown(source.head[0])}. Unpivot it, as pandas' `melt` does, to {_rows(schema)}."
        )


def _rows(schema: Schema) -> str:
    return f"rows of {','.join(schema.roles[:3])}"

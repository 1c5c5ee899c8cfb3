"""JSON Lines: an object on each line, whose keys are the columns."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from kpn_cli.data.arrays import arrow_reader, coded
from kpn_cli.data.opening.separators import lines_of
from kpn_cli.data.table import (
    HEAD_RECORDS,
    MAX_COLUMNS,
    MAX_DEPTH,
    NAMES_LINE,
    SEVERAL_VALUES,
    SPARE_ROLES,
    TWO_LISTS,
    Layout,
    Source,
    Table,
    TextRow,
    collect,
)
from kpn_cli.errors import KpnError, quoted

# The keys that lead to a value, from the outermost on.
KeyPath = tuple[str, ...]


class _Number(str):
    """A number as it is spelt, so that a long id loses no digits."""


_DECODER = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=lambda _: None)


class JsonSource(Source):
    """The columns are the keys of the first objects. A key that a line lacks is an empty cell.

    The keys of an inner object, or of those in a list, are columns such as `items.item_id`. A list
    that is read gives a row for each of its objects.
    """

    form = "JSON Lines"
    unit = "line"
    keys = ("encoding",)

    def __init__(self, data: bytes, label: str) -> None:
        self.label, self.content = label, data
        objects = islice(self._objects(), HEAD_RECORDS)
        self._first = [(line, dict(_leaves(one, ()))) for line, one in objects]
        paths = {path: None for _, one in self._first for path in one}
        # A key that is null or an empty list on one line may hold objects on another.
        inner = {path[:depth] for path in paths for depth in range(1, len(path))}
        self._paths = sorted(
            (path for path in paths if path not in inner), key=lambda p: len(p) > 1
        )
        # Nested keys may be data, such as ids, and so be countless.
        self._paths = [p for at, p in enumerate(self._paths) if len(p) == 1 or at < MAX_COLUMNS]
        self.nested = frozenset(at for at, path in enumerate(self._paths) if len(path) > 1)
        self.head = [TextRow(NAMES_LINE, [_text(".".join(path)) for path in self._paths])]
        for line, one in self._first:
            cells = [_text(one.get(path)) for path in self._paths[: MAX_COLUMNS + 1]]
            self.head.append(TextRow(line, cells))

    def holds_text(self, layout: Layout, role: str) -> bool:
        return role == "time" or self._type(self._paths[layout.positions[role]], role) == "string"

    def read(self, layout: Layout) -> Table:
        wanted = {role: self._paths[position] for role, position in layout.positions.items()}
        positions = {role: position for position, role in enumerate(wanted)}
        is_flat = self.nested.isdisjoint(layout.positions.values())
        return (self._read_regular(wanted) if is_flat else None) or collect(
            self.label, self.unit, self._records(wanted), positions
        )

    def _type(self, path: KeyPath, role: str) -> pa.DataType:
        values = [one.get(path) for _, one in self._first]
        if any(isinstance(value, bool) for value in values) and role in SPARE_ROLES.values():
            return pa.bool_()
        if not any(isinstance(value, _Number) for value in values):
            return pa.string()
        return pa.float64() if role in ("rating", SPARE_ROLES["count"]) else pa.int64()

    def _read_regular(self, wanted: dict[str, KeyPath]) -> Table | None:
        """In one call, if no line is empty and each wanted key keeps to one type."""
        try:
            schema = pa.schema({path[0]: self._type(path, role) for role, path in wanted.items()})
            options = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore")
            body = pyarrow.json.read_json(arrow_reader(self.content), parse_options=options)
        except (pa.ArrowException, UnicodeError):
            return None
        if len(body) != self.content.rstrip().count(b"\n") + 1:
            return None
        columns = {role: coded(_as_numbers(body[path[0]]).chunks) for role, path in wanted.items()}
        return Table(self.label, self.unit, columns, np.arange(1, len(body) + 1, dtype=np.int32))

    def _records(self, wanted: dict[str, KeyPath]) -> Iterator[tuple[int, list[str]]]:
        is_flat = all(len(path) == 1 for path in wanted.values())
        for line, one in self._objects():
            flat = ({role: one.get(path[0]) for role, path in wanted.items()},)
            for row in flat if is_flat else self._rows(line, one, wanted):
                for role, value in row.items():
                    if isinstance(value, list | dict) and role not in SPARE_ROLES.values():
                        raise KpnError(
                            f"{self.where(line)}: the {role} {quoted('.'.join(wanted[role]))} "
                            "holds several values. Give each rating a line of its own, with plain "
                            "values."
                        )
                yield line, [_text(row.get(role)) for role in wanted]

    def _rows(self, line: int, value: Any, wanted: dict[str, KeyPath]) -> list[dict[str, Any]]:
        """The wanted values inside an object, or inside each object of a list."""
        if isinstance(value, list):
            return [row for one in value for row in self._rows(line, one, wanted)]
        value = value if isinstance(value, dict) else {}
        rows = [{role: value.get(path[0]) for role, path in wanted.items() if len(path) == 1}]
        for key in {path[0] for path in wanted.values() if len(path) > 1}:
            rest = {role: path[1:] for role, path in wanted.items() if path[1:] and path[0] == key}
            inner = self._rows(line, value.get(key), rest)
            if len(rows) > 1 and len(inner) > 1:
                raise KpnError(f"{self.where(line)}: {TWO_LISTS}")
            rows = [row | other for row in rows for other in inner]
        return rows

    def _objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for line, text in enumerate(map(str.strip, lines_of(self.content)), 1):
            if not text:
                continue
            try:
                # Files that were joined may each have begun with a byte-order mark.
                one = _DECODER.decode(text.removeprefix("\ufeff"))
            except (ValueError, RecursionError):
                one = None
            if not isinstance(one, dict):
                raise KpnError(
                    f"{self.where(line)}: {quoted(text)} is not one JSON object. "
                    "Correct or remove that line."
                )
            yield line, one


def _as_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """true is 1, as in `_text`."""
    return column.cast(pa.int8()) if column.type == pa.bool_() else column


def _leaves(one: dict[str, Any], above: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    """Each plain value with the keys that lead to it. A list shows its first object."""
    for key, value in one.items():
        inner = value[0] if isinstance(value, list) and value else value
        if isinstance(inner, dict) and inner and len(above) < MAX_DEPTH:
            yield from _leaves(inner, (*above, key))
        else:
            yield (*above, key), value


def _text(value: Any) -> str:
    if isinstance(value, str):
        # JSON can spell half a character, which UTF-8 cannot.
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, list | dict):
        return SEVERAL_VALUES
    return "" if value is None else str(int(value))

"""JSON Lines: an object on each line, whose keys are the columns."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from kpn_cli.data.reading.separators import lines_of
from kpn_cli.data.reading.table import (
    HEAD_RECORDS,
    NAMES_LINE,
    Layout,
    Record,
    Source,
    Table,
    arrow_reader,
    coded,
    collect,
)
from kpn_cli.data.reading.text import refuse_empty_lines
from kpn_cli.errors import KpnError, quoted


class _Number(str):
    """A number as it is spelt, so that a long id loses no digits."""


_DECODER = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=lambda _: None)


class JsonSource(Source):
    """The columns are the keys of the first objects. A key that a line lacks is an empty cell."""

    form = "JSON Lines"
    unit = "line"
    keys = ("encoding",)

    def __init__(self, data: bytes, label: str) -> None:
        refuse_empty_lines(data, label)
        self.label, self._data = label, data
        self._first = dict(islice(self._objects(), HEAD_RECORDS))
        self._names = list({key: None for one in self._first.values() for key in one})
        self.head = [Record(NAMES_LINE, list(map(_text, self._names)))]
        for line, one in self._first.items():
            self.head.append(Record(line, [_text(one.get(name)) for name in self._names[:1001]]))

    def holds_text(self, layout: Layout, role: str) -> bool:
        return role == "time" or self._type(self._names[layout.positions[role]], role) == "string"

    def read(self, layout: Layout) -> Table:
        wanted = {role: self._names[position] for role, position in layout.positions.items()}
        positions = {role: position for position, role in enumerate(wanted)}
        return self._read_regular(wanted) or collect(
            self.label, self.unit, self._records(wanted), positions
        )

    def _type(self, name: str, role: str) -> pa.DataType:
        if not any(isinstance(one.get(name), _Number) for one in self._first.values()):
            return pa.string()
        return pa.float64() if role == "rating" else pa.int64()

    def _read_regular(self, wanted: dict[str, str]) -> Table | None:
        """In one call, if no line is empty and each wanted key keeps to one type."""
        try:
            schema = pa.schema({name: self._type(name, role) for role, name in wanted.items()})
            options = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore")
            body = pyarrow.json.read_json(arrow_reader(self._data), parse_options=options)
        except (pa.ArrowException, UnicodeError):
            return None
        if len(body) != self._data.rstrip().count(b"\n") + 1:
            return None
        columns = {role: coded(body[name].chunks) for role, name in wanted.items()}
        return Table(self.label, self.unit, columns, np.arange(1, len(body) + 1, dtype=np.int32))

    def _records(self, wanted: dict[str, str]) -> Iterator[tuple[int, list[str]]]:
        for line, one in self._objects():
            for role, name in wanted.items():
                if isinstance(one.get(name), list | dict):
                    raise KpnError(
                        f"{self.where(line)}: the {role} {quoted(name)} holds several values. "
                        "Give each rating a line of its own, with plain values."
                    )
            yield line, [_text(one.get(name)) for name in wanted.values()]

    def _objects(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for line, text in enumerate(map(str.strip, lines_of(self._data)), 1):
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


def _text(value: Any) -> str:
    if isinstance(value, str):
        # JSON can spell half a character, which UTF-8 cannot.
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, list | dict):
        return "..."
    return "" if value is None else str(int(value))

"""Text with a separator between its values."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from kpn_cli.config.datasets import SEPARATORS, ReadOptions
from kpn_cli.data.reading.layout import Schema, is_header
from kpn_cli.data.reading.names import is_number, is_time
from kpn_cli.data.reading.table import (
    CODED_TEXT,
    Layout,
    Record,
    Table,
    UnsettledError,
    collect,
    head_of,
)
from kpn_cli.errors import KpnError, quoted

MAX_CELL_CHARACTERS = 1_000_000

_HEAD_BYTES = 4 * MAX_CELL_CHARACTERS
_SEPARATOR_LINE = re.compile(rb'"?sep=([\t;|, ])"?[\t;|, ]*(?=[\r\n]|$)', re.IGNORECASE)
_LINE_END = re.compile(rb"\r\n?|\n")
# Both parsers split at one character, so "::" becomes the ASCII unit separator.
_DELIMITERS = SEPARATORS | {"::": "\x1f"}


class TextSource:
    unit = "line"

    def __init__(self, data: bytes, label: str, schema: Schema, options: ReadOptions) -> None:
        """`data` is UTF-8. The separator is one that reveals a header, or else the likeliest."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
        self.label = label
        self._quotes = options.quotes
        separator = options.separator
        if declared := _SEPARATOR_LINE.match(data):
            separator = separator or ReadOptions(separator=declared[1].decode()).separator
            data = data[declared.end() :]
        start = data[:_HEAD_BYTES]
        heads = {
            name: head_of(self._head_records(start, name))
            for name in ([separator] if separator else SEPARATORS)
        }
        recognise = partial(is_header, schema=schema, options=options)
        merits = {name: _merit(head, recognise) for name, head in heads.items()}
        # Where one column is enough, "Star Wars" is an item, not a user and an item.
        if len(schema.required) == 1 and merits.get("space", 3) < 3 and _has_words(heads["space"]):
            merits["space"] = 0
        best = max(merits, key=merits.__getitem__)
        self.separator = best if separator or merits[best] else ","
        self.european = self.separator == ";"
        self.head = heads[self.separator]
        self.form = f"text separated by {self.separator!r}"
        self._delimiter = _DELIMITERS[self.separator]
        self._data = _with_one_delimiter(data, self.separator)

    def read(self, layout: Layout) -> Table:
        start = 0
        for _ in range(layout.first_line - 1):
            line_end = _LINE_END.search(self._data, start)
            start = line_end.end() if line_end else len(self._data)
        table = self._read_regular(start, layout)
        if table is None:
            table = collect(self.label, self.unit, self._records(start, layout), layout.positions)
        return table

    def _reader(self, lines: Iterator[str], delimiter: str, strict: bool = False) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if self._quotes else csv.QUOTE_NONE
        return csv.reader(
            lines, delimiter=delimiter, skipinitialspace=True, quoting=quoting, strict=strict
        )

    def _head_records(self, data: bytes, separator: str) -> Iterator[Record]:
        reader = self._reader(_lines(_with_one_delimiter(data, separator)), _DELIMITERS[separator])
        line = 1
        try:
            for cells in reader:
                yield Record(line, cells)
                line = reader.line_num + 1
        except csv.Error:
            # The separator may be the wrong one. If not, reading the body gives the message.
            yield Record(line, ["..."])

    def _read_regular(self, start: int, layout: Layout) -> Table | None:
        """The body in one call, if it has exactly one record of the full width on each line."""
        data = self._data
        has_quotes = self._quotes and data.find(b'"', start) >= 0
        if has_quotes and self._delimiter != " " and _opens_after_space(data, self._delimiter):
            return None
        names = [str(position) for position in range(layout.width)]
        wanted = {role: names[position] for role, position in layout.positions.items()}
        try:
            body = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(data).slice(start)),
                pyarrow.csv.ReadOptions(column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=self._delimiter,
                    quote_char='"' if has_quotes else False,
                    newlines_in_values=has_quotes,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=list(wanted.values()),
                    column_types=dict.fromkeys(wanted.values(), CODED_TEXT),
                ),
            )
        except pa.ArrowInvalid:
            return None
        if has_quotes and len(body) != _count_lines(data, start):
            return None
        lines = np.arange(layout.first_line, layout.first_line + len(body), dtype=np.int32)
        return Table(self.label, self.unit, {role: body[n] for role, n in wanted.items()}, lines)

    def _records(self, start: int, layout: Layout) -> Iterator[tuple[int, list[str]]]:
        """The body record by record, for ragged rows, padding and text that spans lines."""
        raw: list[str] = []

        def remembered() -> Iterator[str]:
            for text in _lines(self._data, start):
                raw.append(text)
                yield text

        line = layout.first_line
        try:
            for cells in self._reader(remembered(), self._delimiter):
                if len(raw) > 1:
                    self._check_quotes(raw, cells, line, layout)
                if len(cells) > layout.width and any(map(str.strip, cells[layout.width :])):
                    raise KpnError(
                        f"{self.label}, line {line}: {quoted(raw[0].strip())} has {len(cells)} "
                        f"values, but the table has {layout.width} columns. Put double quotes "
                        f"around a value that contains {self.separator!r}."
                    )
                yield line, cells
                line += len(raw)
                raw.clear()
        except csv.Error:
            raise KpnError(
                f"{self.label}, line {line}: a value is longer than the limit of "
                f"{MAX_CELL_CHARACTERS:,} characters. Look for a quote that is never closed."
            ) from None

    def _check_quotes(self, raw: list[str], cells: list[str], line: int, layout: Layout) -> None:
        """Refuses a record on several lines if a stray quote has made it swallow other rows."""

        def shape(text: str) -> list[tuple[bool, bool]]:
            parts = [part.strip() for part in text.split(self._delimiter)]
            if len(parts) < layout.width:
                return []
            return [(is_number(parts[p]), is_time(parts[p])) for p in layout.positions.values()]

        first = shape(raw[0])
        spanning = "".join(cell for cell in cells if "\n" in cell or "\r" in cell)
        if spanning.count(self._delimiter) < layout.width - 1:
            swallowed = False
        elif any(map(any, first)):
            swallowed = any(shape(text) == first for text in raw[1:])
        else:
            swallowed = all(text.count(self._delimiter) == layout.width - 1 for text in raw)
        try:
            list(self._reader(iter(raw), self._delimiter, strict=True))
        except csv.Error:
            swallowed = True
        if swallowed:
            raise UnsettledError(
                f"{self.label}, line {line}: a quote in {quoted(raw[0].strip())} runs on to line "
                f"{line + len(raw) - 1} and would hide the rows between. Close or remove it.",
                "If quotes are ordinary characters in this file",
                quotes="false",
            )


def _merit(head: list[Record], is_header: Callable[[Record], bool]) -> float:
    """How well a separator explains the first records, from 0 for not at all to 4."""
    for index, record in enumerate(head):
        if is_header(record):
            # A title may read like a header when split at spaces, but the rows below do not fit.
            fits = [(len(row.cells) > 1) == (len(record.cells) > 1) for row in head[index + 1 :]]
            if 2 * sum(fits) >= len(fits):
                return 3 + 1 / record.line
    if 2 * sum(len(record.cells) > 1 for record in head) <= len(head):
        return 0
    thirds = [record.cells[2].strip() for record in head if len(record.cells) > 2]
    return 1 + (2 * sum(is_number(cell) or is_time(cell) for cell in thirds) > len(head))


def _has_words(head: list[Record]) -> bool:
    return not all(cell.isdigit() for record in head for cell in record.cells if cell)


def _with_one_delimiter(data: bytes, separator: str) -> bytes:
    if separator == "::":
        return data.replace(b"::", _DELIMITERS["::"].encode())
    return data.replace(b"\t", b" ") if separator == "space" else data


def _opens_after_space(data: bytes, delimiter: str) -> bool:
    """Whether a quoted value has padding before it, which Arrow would take for plain text."""
    return b' "' in data and bool(re.search(f'(?m)(^|[{delimiter}]) +"'.encode(), data))


def _lines(data: bytes, start: int = 0) -> Iterator[str]:
    stream = io.BytesIO(data)
    stream.seek(start)
    # Only the cut at the end of the head can fall inside a character.
    return io.TextIOWrapper(stream, encoding="utf-8", errors="ignore", newline="")


def _count_lines(data: bytes, start: int) -> int:
    ends = data.count(b"\n", start)
    if b"\r" in data:
        ends += data.count(b"\r", start) - data.count(b"\r\n", start)
    return ends + (not data.endswith((b"\n", b"\r")))

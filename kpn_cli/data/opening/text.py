"""Text with a separator between its values."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from kpn_cli.config.datasets import FileOptions
from kpn_cli.data.arrays import CODED_TEXT, arrow_reader
from kpn_cli.data.draft import Doubt, Draft
from kpn_cli.data.names import is_number, is_time
from kpn_cli.data.opening.separators import (
    DELIMITERS,
    MAX_CELL_CHARACTERS,
    find_separator,
    first_records,
    lines_of,
    split,
    with_one_delimiter,
)
from kpn_cli.data.table import SPARE_ROLES, Layout, Source, Table, collect
from kpn_cli.errors import Keys, KpnError, quoted

# Arrow reads a regular block, and Python any other, so one odd line slows only its own block.
BLOCK_BYTES = 1 << 23
# A spreadsheet may save its million empty rows.
MAX_EMPTY_LINES = 2_000_000
WITHOUT_QUOTES = {"If quotes are ordinary characters in this file": Keys(quotes=False)}

# A spreadsheet may declare its separator in a first line, such as `sep=;`.
_SEPARATOR_LINE = re.compile(rb'"?sep=([\t;|, ])"?[\t;|, ]*(?=[\r\n]|$)', re.IGNORECASE)
_INVISIBLE = b' \t\r\n,;|:"'
_LINE_END = re.compile(rb"\r\n?|\n")


class TextSource(Source):
    """`_line` is the number of the next line to be read."""

    unit = "line"
    keys = ("header", "encoding", "separator", "quotes")

    def __init__(self, data: bytes, label: str, draft: Draft) -> None:
        """`data` is UTF-8."""
        separator = draft.keys.separator
        if draft.is_lenient and separator:
            separator = (
                separator
                if any(r.cells[1:] for r in first_records(data, separator, False))
                else None
            )
        if declared := _SEPARATOR_LINE.match(data):
            data = data[declared.end() :]
            separator = separator or FileOptions(separator=declared[1].decode()).separator
        self.separator, self.is_detected = separator or find_separator(data, draft), not separator
        self.label, self.form = label, f"text separated by {self.separator!r}"
        self.is_european, self.quotes = self.separator == ";", draft.keys.quotes
        self.head = first_records(data, self.separator, self.quotes)
        self.content = with_one_delimiter(data, self.separator)
        self._draft, self._delimiter = draft, DELIMITERS[self.separator]

    def read(self, layout: Layout) -> Table:
        if layout.header and layout.first_line > layout.header.line + 1:
            header = lines_of(self.content, self._past_lines(0, layout.header.line - 1))
            raw = list(islice(header, layout.first_line - layout.header.line))
            if any("\n" in name and self._delimiter in name for name in layout.header.cells):
                raise self._stray_quote(raw, layout.header.line)
        parts = [collect(self.label, self.unit, [], layout.positions)]
        self._line = layout.first_line
        start = self._past_lines(0, self._line - 1)
        while start < len(self.content):
            end = self._past_lines(start + BLOCK_BYTES, 1)
            if part := self._read_regular(start, end, layout):
                start = end
            else:
                first, stop = self._line, self._line + _count_lines(self.content[start:end])
                try:
                    records = self._records(start, stop, layout)
                    part = collect(self.label, self.unit, records, layout.positions)
                except Doubt as stray_quote:
                    self._draft.doubt(stray_quote)
                    self.quotes, self._line = False, first
                    continue
                # The last record may run on into the next block.
                start = self._past_lines(end, self._line - stop)
            parts.append(part)
        columns = {
            role: pa.chunked_array([c for p in parts for c in p.columns[role].chunks], CODED_TEXT)
            for role in layout.positions
        }
        return Table(self.label, self.unit, columns, np.concatenate([p.lines for p in parts]))

    def _past_lines(self, start: int, count: int) -> int:
        for _ in range(count):
            line_end = _LINE_END.search(self.content, start)
            start = line_end.end() if line_end else len(self.content)
        return start

    def _read_regular(self, start: int, end: int, layout: Layout) -> Table | None:
        """A block in one call, if it has exactly one record of the full width on each line."""
        has_quotes = self.quotes and self.content.find(b'"', start, end) >= 0
        if has_quotes and not self._has_plain_quotes(self.content[start:end]):
            return None
        names = [str(position) for position in range(layout.width)]
        wanted = {role: names[position] for role, position in layout.positions.items()}
        try:
            body = pyarrow.csv.read_csv(
                arrow_reader(memoryview(self.content)[start:end]),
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
        if has_quotes and len(body) != _count_lines(self.content[start:end]):
            return None
        lines = np.arange(self._line, self._line + len(body), dtype=np.int32)
        self._line += len(body)
        return Table(self.label, self.unit, {role: body[n] for role, n in wanted.items()}, lines)

    def _has_plain_quotes(self, block: bytes) -> bool:
        """Arrow misses a quote after padding, and one that is still open at the block's end."""
        padded = f'(?m)(^|[\\r{self._delimiter}]) +"'.encode()
        if b' "' in block and re.search(padded, block):
            return False
        end = len(block) - 2
        last_line = block[max(block.rfind(b"\n", 0, end), block.rfind(b"\r", 0, end)) + 1 :]
        return self._closes_its_quotes(list(lines_of(last_line)))

    def _closes_its_quotes(self, lines: list[str]) -> bool:
        try:
            list(split(lines, self.separator, self.quotes, strict=True))
        except csv.Error:
            return False
        return True

    def _records(self, start: int, stop: int, layout: Layout) -> Iterator[tuple[int, list[str]]]:
        """One by one up to line `stop`, for ragged rows, padding and text that spans lines."""
        raw: list[str] = []

        def remembered() -> Iterator[str]:
            for text in lines_of(self.content, start):
                raw.append(text)
                yield text

        try:
            for cells in split(remembered(), self.separator, self.quotes):
                if len(raw) > 1:
                    self._check_quotes(raw, cells, layout)
                if len(cells) > layout.width and any(map(str.strip, cells[layout.width :])):
                    raise KpnError(
                        f"{self.where(self._line)}: {quoted(raw[0].strip())} has {len(cells)} "
                        f"values, but the table has {layout.width} columns. Put double quotes "
                        f"around a value that contains {self.separator!r}."
                    )
                yield self._line, cells
                self._line += len(raw)
                if self._line >= stop:
                    return
                raw.clear()
        except csv.Error:
            raise KpnError(
                f"{self.where(self._line)}: a value is longer than the limit of "
                f"{MAX_CELL_CHARACTERS:,} characters. Look for a quote that is never closed."
            ) from None

    def _check_quotes(self, raw: list[str], cells: list[str], layout: Layout) -> None:
        """Refuses a record on several lines if a stray quote has made it swallow other rows."""

        positions = [at for role, at in layout.positions.items() if role != SPARE_ROLES["name"]]

        def shape(text: str) -> list[tuple[bool, bool]]:
            parts = [part.strip() for part in text.split(self._delimiter)]
            if len(parts) < layout.width:
                return []
            return [(is_number(parts[p]), is_time(parts[p])) for p in positions]

        first = shape(raw[0])
        spanning = "".join(cell for cell in cells if "\n" in cell or "\r" in cell)
        if spanning.count(self._delimiter) < layout.width - 1:
            swallowed = False
        elif any(map(any, first)):
            swallowed = any(shape(text) == first for text in raw[1:])
        else:
            swallowed = all(text.count(self._delimiter) == layout.width - 1 for text in raw)
        if swallowed or not self._closes_its_quotes(raw):
            raise self._stray_quote(raw, self._line)

    def _stray_quote(self, raw: list[str], line: int) -> Doubt:
        return Doubt(
            f"{self.where(line)}: a quote in {quoted(raw[0].strip())} runs on to line "
            f"{line + len(raw) - 1} and would hide the rows between. Close or remove it.",
            WITHOUT_QUOTES,
            {"quotes": False},
        )


def refuse_empty_lines(data: bytes, label: str) -> None:
    """An empty line takes a byte of the file, but as much time and memory as a rating."""
    lines = _count_lines(data) if len(data) > MAX_EMPTY_LINES else 0
    # A line that is not empty has a visible character. Long lines are too few to do harm.
    if len(data) < 16 * lines and lines - len(data.translate(None, _INVISIBLE)) > MAX_EMPTY_LINES:
        raise KpnError(f"{label} has more than {MAX_EMPTY_LINES:,} empty lines. Remove them.")


def _count_lines(block: bytes) -> int:
    ends = block.count(b"\n")
    if b"\r" in block:
        ends += block.count(b"\r") - block.count(b"\r\n")
    return ends + (not block.endswith((b"\n", b"\r")))

"""Text in which each line is a user, and then all their items."""

import csv
import re
from collections.abc import Iterator

from kpn_cli.config.datasets import ReadOptions
from kpn_cli.data.reading.columns import RATINGS, shown
from kpn_cli.data.reading.layout import is_header
from kpn_cli.data.reading.separators import find_separator, lines_of, split, with_one_delimiter
from kpn_cli.data.reading.table import (
    NAMES_LINE,
    Layout,
    Record,
    Source,
    Table,
    UnsettledError,
    collect,
)
from kpn_cli.data.reading.text import past_separator_line, refuse_empty_lines
from kpn_cli.errors import KpnError, quoted

_SEPARATOR = re.compile(r"[ \t,;|]")


class AdjacencySource(Source):
    """Shows itself as a table of user and item, whose rows keep the numbers of their lines."""

    unit = "line"
    keys = ("header", "encoding", "separator", "quotes", "layout")

    def __init__(self, data: bytes, label: str, options: ReadOptions) -> None:
        refuse_empty_lines(data, label)
        data, options = past_separator_line(data, options)
        self._separator, lines = find_separator(data, RATINGS, options)
        self.label, self.form = label, f"adjacency list separated by {self._separator!r}"
        self._data, self._quotes = with_one_delimiter(data, self._separator), options.quotes
        self._header: list[str] | None = None
        if lines and (options.header or is_header(lines[0], RATINGS, options)):
            self._header = lines.pop(0).cells
        if options.header is not False:
            self._refuse_title(lines)
        if not options.separator:
            self._refuse_other_separators(lines)
        self.head = [Record(NAMES_LINE, ["user", "item"])] if lines else []

    def _refuse_title(self, lines: list[Record]) -> None:
        """Words above numbers would pass for a user and items."""
        has_words = [any(c.isalpha() for c in "".join(line.cells)) for line in lines]
        if lines and has_words[0] and 2 * sum(has_words) < len(lines):
            raise UnsettledError(
                f"{self.where(lines[0].line)}: {shown(lines[0])} is unlike the lines below it.",
                "Remove a title. If it is data, use --read header=false. If it is a header",
                header="true",
            )

    def _refuse_other_separators(self, lines: list[Record]) -> None:
        """With no fixed width, nothing else would show that several items were read as one."""
        for line, cells in lines:
            # A cell on several lines is a stray quote's doing, and gets its own message.
            on_one_line = (cell.strip() for cell in cells if "\n" not in cell)
            for cell in filter(_SEPARATOR.search, on_one_line):
                raise UnsettledError(
                    f"{self.where(line)}: {quoted(cell)} could be one id or several.",
                    "To say what separates the ids (`space` takes in tabs)",
                    separator="NAME",
                )

    def read(self, layout: Layout) -> Table:
        return collect(self.label, self.unit, self._pairs(), layout.positions)

    def _pairs(self) -> Iterator[tuple[int, list[str]]]:
        reader = split(lines_of(self._data), self._separator, self._quotes)
        line, alone = 0, 0
        try:
            for line, cells in enumerate(reader, 1):
                if any("\n" in cell or "\r" in cell for cell in cells):
                    raise csv.Error
                if cells == self._header or not any(map(str.strip, cells)):
                    continue
                user, items = cells[0].strip().removesuffix(":"), [*filter(str.strip, cells[1:])]
                if not user:
                    raise KpnError(f"{self.where(line)}: the user is missing. Fill it in.")
                alone += not items
                yield from ((line, [user, item]) for item in items)
        except csv.Error:
            raise UnsettledError(
                f"{self.where(max(line, 1))}: a quote here or on the next line is never closed.",
                "If quotes are ordinary characters in this file",
                quotes="false",
            ) from None
        if alone:
            self.notes = (f"{alone:,} dropped as a user without items.",)

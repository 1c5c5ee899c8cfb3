"""Text in which each line is a user, and then all their items."""

import csv
import re
from collections.abc import Iterator

from kpn_cli.data.draft import Doubt, Draft
from kpn_cli.data.opening.separators import lines_of, split
from kpn_cli.data.opening.text import WITHOUT_QUOTES, TextSource
from kpn_cli.data.table import NAMES_LINE, Dropped, Layout, Source, Table, TextRow, collect
from kpn_cli.errors import Keys, KpnError, quoted

_SEPARATOR = re.compile(r"[ \t,;|]")
_ID = re.compile(r"[A-Za-z_-]*\d[\w-]*|")


def looks_like_adjacency(head: list[TextRow]) -> bool:
    widths = {len(record.cells) for record in head}
    cells = (cell.strip() for record in head for cell in record.cells[1:])
    return len(widths) > 2 and max(widths) > 4 and all(map(_ID.fullmatch, cells))


class AdjacencySource(Source):
    """Shows itself as a table of user and item, whose rows keep the numbers of their lines."""

    unit = "line"
    keys = (*TextSource.keys, "layout")

    def __init__(self, text: TextSource, draft: Draft) -> None:
        self.label, self.form = text.label, f"adjacency list separated by {text.separator!r}"
        self.content, self._separator, self._quotes = text.content, text.separator, text.quotes
        lines, header = text.head, draft.keys.header
        self._header = lines.pop(0).cells if lines and (header or draft.is_header(lines[0])) else []
        # Words above numbers would pass for a user and items.
        has_words = [any(c.isalpha() for c in "".join(line.cells)) for line in lines]
        if header is not False and lines and has_words[0] and 2 * sum(has_words) < len(lines):
            raise Doubt(
                f"{self.where(lines[0].line)}: {lines[0]} is unlike the lines below it. "
                "Remove a title.",
                {"If it is data": Keys(header=False), "If it is a header": Keys(header=True)},
            )
        # With no fixed width, nothing else would show that several items were read as one.
        for line, cells in lines if text.is_detected else ():
            # A cell on several lines comes from a stray quote, which has its own message.
            for cell in filter(_SEPARATOR.search, (c.strip() for c in cells if "\n" not in c)):
                raise Doubt(
                    f"{self.where(line)}: {quoted(cell)} could be one id or several.",
                    {"To say what separates ids (`space` takes in tabs)": Keys(separator="NAME")},
                )
        self.head = [TextRow(NAMES_LINE, ["user", "item"])] if lines else []

    def read(self, layout: Layout) -> Table:
        return collect(self.label, self.unit, self._pairs(), layout.positions)

    def _pairs(self) -> Iterator[tuple[int, list[str]]]:
        line, without_items = 0, []
        try:
            records = split(lines_of(self.content), self._separator, self._quotes)
            for line, cells in enumerate(records, 1):
                if any("\n" in cell or "\r" in cell for cell in cells):
                    raise csv.Error
                if cells == self._header or not any(map(str.strip, cells)):
                    continue
                user, items = cells[0].strip().removesuffix(":"), [*filter(str.strip, cells[1:])]
                if not user:
                    raise KpnError(f"{self.where(line)}: the user is missing. Fill it in.")
                if not items:
                    without_items.append(line)
                yield from ((line, [user, item]) for item in items)
        except csv.Error:
            raise Doubt(
                f"{self.where(max(line, 1))}: a quote here or on the next line is never closed.",
                WITHOUT_QUOTES,
            ) from None
        if without_items:
            start = f"from line {without_items[0]} on"
            self.notes = {"no items": Dropped(len(without_items), "a user without items", start)}

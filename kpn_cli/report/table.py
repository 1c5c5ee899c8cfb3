"""A table, and its forms as CSV and as terminal text."""

import itertools
import textwrap
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kpn_cli.data.writing import as_csv
from kpn_cli.report.statistics import Values

EMPTY = "-"
# In characters: a terminal's line; what a printed page holds at 7 pt; and where text wraps.
TEXT_WIDTH, PAGE_WIDTH, WRAP = 100, 96, 30


class Cell(NamedTuple):
    """A value as people read it. `margin` is half the width of its interval."""

    text: str
    margin: str = ""
    best: bool = False
    second: bool = False
    starred: bool = False


@dataclass(frozen=True, eq=False)
class Column:
    """`key` heads it in CSV and `title` elsewhere; a column that lacks one is left out there.

    `form` is a format spec, or `p` for a p-value; text has none. `best`, `second` and `starred`
    hold rows. Neighbouring columns of one `group` have it as a common heading.
    """

    key: str | None
    title: str | None
    values: Sequence[Any] | Values
    form: str = ""
    interval: tuple[Values, Values] | None = None
    best: Collection[int] = ()
    second: Collection[int] = ()
    starred: Collection[int] = ()
    group: str = ""

    @cached_property
    def cells(self) -> list[Cell]:
        return [self._cell(row, value) for row, value in enumerate(self.values)]

    def _cell(self, row: int, value: Any) -> Cell:
        if not self.form:
            return Cell("" if value is None else str(value))
        if value is None or value != value:
            return Cell(EMPTY)
        margin = self.interval[1][row] - value if self.interval else np.nan
        return Cell(
            p_value(value) if self.form == "p" else format(value, self.form),
            format(margin, self.form.lstrip("+")) if margin == margin else "",
            *(row in rows for rows in (self.best, self.second, self.starred)),
        )

    @cached_property
    def width(self) -> int:
        """In characters, with the space beside it. A title wraps between words."""
        cells = (len(cell.text) + len(cell.margin) + 3 * bool(cell.margin) for cell in self.cells)
        return min(max([*cells, *map(len, str(self.title).split())]), WRAP) + 2


@dataclass(frozen=True, eq=False)
class ReportTable:
    """`path` is within the run's folder, without a suffix."""

    path: str
    title: str
    note: str
    columns: Sequence[Column]
    csv_form: str = ".12g"

    @property
    def shown(self) -> list[Column]:
        return [column for column in self.columns if column.title is not None]

    @property
    def height(self) -> int:
        return len(self.columns[0].values)

    def parts(self) -> list[list[Column]]:
        """Its columns, cut to the width of a page. Each part starts with the columns of text."""
        leading = list(itertools.takewhile(lambda column: not column.form, self.shown))
        room = max(PAGE_WIDTH - _width(leading), WRAP)
        parts: list[list[Column]] = [[]]
        for _, group in grouped(self.shown[len(leading) :]):
            pieces = -(-_width(group) // room)
            size = -(-len(group) // pieces)
            for block in (group[at : at + size] for at in range(0, len(group), size)):
                if parts[-1] and _width(parts[-1] + block) > room:
                    parts.append([])
                parts[-1] += block
        return [leading + part for part in parts]

    def as_csv(self) -> str:
        header, columns = [], []
        for column in self.columns:
            if column.key is not None:
                header.append(column.key)
                columns.append(column.values)
                if column.interval:
                    header += [f"{column.key}_low", f"{column.key}_high"]
                    columns += column.interval
        return as_csv(header, zip(*columns, strict=True), self.csv_form)

    def as_text(self) -> str:
        columns = []
        for column in self.shown:
            stars = " *" if len(column.starred) else ("", "")
            texts = [
                cell.text + f" +-{cell.margin}" * bool(cell.margin) + stars[cell.starred]
                for cell in column.cells
            ]
            columns.append(_aligned([str(column.title), *texts], right=bool(column.form)))
        rows = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
        return "\n".join([self.title, *rows, wrapped(self.note)]).rstrip()


def grouped(columns: Sequence[Column]) -> list[tuple[str, list[Column]]]:
    return [(name, list(run)) for name, run in itertools.groupby(columns, lambda one: one.group)]


def _width(columns: Sequence[Column]) -> int:
    return sum(column.width for column in columns)


def p_value(p: float) -> str:
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"


def decimals(values: Sequence[float] | Values) -> str:
    """A format with four decimals, or up to six to give the largest value three digits."""
    largest = np.nan_to_num(np.abs(values)).max(initial=0)
    return ".4f" if largest >= 0.01 or not largest else ".5f" if largest >= 0.001 else ".6f"


def top_rows(values: Values, lowest: bool = False) -> tuple[list[int], list[int]]:
    """The rows with the best value, and those with the second best; none where all rows tie."""
    costs = np.round(values if lowest else -values, 12)
    levels = np.unique(costs[~np.isnan(costs)])
    if len(levels) < 2:
        return [], []
    return np.flatnonzero(costs == levels[0]).tolist(), np.flatnonzero(costs == levels[1]).tolist()


def wrapped(text: str) -> str:
    return textwrap.fill(text, TEXT_WIDTH, break_on_hyphens=False, break_long_words=False)


def _aligned(texts: list[str], right: bool) -> list[str]:
    widths = [sum(map(_terminal_width, text)) for text in texts]
    widest = max(widths)
    padded = zip(texts, (" " * (widest - width) for width in widths), strict=True)
    return [padding + text if right else text + padding for text, padding in padded]


def _terminal_width(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1

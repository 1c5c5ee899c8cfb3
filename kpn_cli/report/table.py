"""A table, and its forms as CSV and as terminal text."""

import textwrap
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kpn_cli.data.writing import as_csv
from kpn_cli.report import wording
from kpn_cli.report.run import Values

EMPTY = "-"
TEXT_WIDTH = 100


class Cell(NamedTuple):
    """A value as people read it. `margin` is half the width of its interval."""

    text: str
    margin: str = ""
    best: bool = False
    marked: bool = False


@dataclass(frozen=True, eq=False)
class Column:
    """`key` heads it in CSV and `title` elsewhere; a column that lacks one is left out there.

    `form` is a format spec, or `p` for a p-value; text has none. `best` and `marked` hold rows.
    """

    key: str | None
    title: str | None
    values: Sequence[Any] | Values
    form: str = ""
    interval: tuple[Values, Values] | None = None
    best: Collection[int] = ()
    marked: Collection[int] = ()

    def cell(self, row: int) -> Cell:
        value = self.values[row]
        if not self.form:
            return Cell(str(value))
        if value is None or value != value:
            return Cell(EMPTY)
        margin = self.interval[1][row] - value if self.interval else np.nan
        return Cell(
            p_value(value) if self.form == "p" else format(value, self.form),
            format(margin, self.form.lstrip("+")) if margin == margin else "",
            row in self.best,
            row in self.marked,
        )


@dataclass(frozen=True, eq=False)
class Table:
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

    def cells(self, most: int | None = None) -> list[list[Cell]]:
        shown = self.shown
        return [[column.cell(row) for column in shown] for row in range(self.height)[:most]]

    @property
    def star(self) -> str:
        """What a star stands for, if there is one and the note does not say."""
        marked = any(len(column.marked) for column in self.shown)
        return wording.STAR * (marked and self.note != wording.THE_TEST)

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
        for column, cells in zip(self.shown, zip(*self.cells(), strict=True), strict=True):
            texts = [cell.text for cell in cells]
            if len(column.marked):
                texts = [text + " *"[cell.marked] for text, cell in zip(texts, cells, strict=True)]
            columns.append(_aligned([str(column.title), *texts], right=bool(column.form)))
        rows = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
        return "\n".join([self.title, *rows, wrapped(self.note), self.star]).rstrip()


def p_value(p: float) -> str:
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"


def decimals(values: Sequence[float] | Values) -> str:
    """A format with four decimals, or up to six to give the largest value three digits."""
    largest = np.nan_to_num(np.abs(values)).max(initial=0)
    return ".4f" if largest >= 0.01 or not largest else ".5f" if largest >= 0.001 else ".6f"


def best_rows(values: Values, lowest: bool = False) -> list[int]:
    """The rows with the best value; none where all rows tie."""
    merits = np.round(-values if lowest else values, 12)
    known = merits[~np.isnan(merits)]
    return np.flatnonzero(merits == known.max()).tolist() if len(set(known)) > 1 else []


def wrapped(text: str) -> str:
    return textwrap.fill(text, TEXT_WIDTH, break_on_hyphens=False)


def _aligned(texts: list[str], right: bool) -> list[str]:
    widths = [sum(map(_terminal_width, text)) for text in texts]
    padded = zip(texts, (" " * (max(widths) - width) for width in widths), strict=True)
    return [padding + text if right else text + padding for text, padding in padded]


def _terminal_width(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1

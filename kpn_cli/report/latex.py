"""A table as LaTeX, for a document that loads booktabs and graphicx."""

import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from kpn_cli.report.table import EMPTY, WRAP, Cell, Column, ReportTable, grouped

# The lines that fit a page below a long caption, and the floats that LaTeX can keep waiting.
_LINES, _FLOATS = 32, 16
_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"{\ttfamily\char34}",
    "`": r"{\ttfamily\char18}",
    # After the end of a row, these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    # Only where two would become a dash.
    "-": "-{}",
}
# Beyond ASCII: the letters that pdflatex sets with its default fonts.
_SPECIAL = re.compile(
    r"[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]+|-(?=-)|[" + re.escape("".join(_ESCAPES.keys() - {"-"})) + "]"
)


def escaped(text: str) -> str:
    return _SPECIAL.sub(lambda match: _escape(match[0]), text)


def _escape(text: str) -> str:
    if text in _ESCAPES:
        return _ESCAPES[text]
    # XeLaTeX and LuaLaTeX take any script; pdflatex would stop, so it gets the code points.
    codes = " ".join(f"U+{ord(character):04X}" for character in text)
    return rf"\ifdefined\Umathchar {text}\else{{[{codes}]}}\fi{{}}"


def _cell(cell: Cell, column: Column, ems: float) -> str:
    """A column of long texts wraps at the width `ems`."""
    if not column.form:
        text = escaped(cell.text)
        if not _wraps(column):
            return text
        text = text.replace(":", r":\allowbreak{}")
        return rf"\parbox[t]{{{ems:.3g}em}}{{\raggedright {text}\strut}}"
    if cell.text == EMPTY:
        return "--"
    text = cell.text.replace(",", "{,}").replace("%", r"\%")
    text = rf"\mathbf{{{text}}}" if cell.best else rf"\underline{{{text}}}" if cell.second else text
    text += rf" \pm {cell.margin}".replace("%", r"\%") if cell.margin else ""
    # The star takes no room, so that the digits stay in line.
    return f"${text}$" + r"\rlap{$^{*}$}" * cell.starred


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _heading(columns: Sequence[Column]) -> Iterator[str]:
    if any(column.group for column in columns):
        groups = [(escaped(name), len(group)) for name, group in grouped(columns)]
        yield _line(rf"\multicolumn{{{size}}}{{c}}{{{name}}}" for name, size in groups)
        ends = zip(groups, itertools.accumulate(size for _, size in groups), strict=True)
        yield "".join(rf"\cmidrule(lr){{{e - size + 1}-{e}}}" for (name, size), e in ends if name)
    titles = []
    for column in columns:
        lines = map(escaped, textwrap.wrap(str(column.title), column.width, break_on_hyphens=False))
        titles.append(rf"\shortstack[{_side(column)}]{{" + r"\\".join(lines) + r"\strut}")
    yield _line(titles)


def _wraps(column: Column) -> bool:
    return not column.form and column.width > WRAP * 2 / 3


def _side(column: Column) -> str:
    return "r" if column.form else "l"


def as_latex(table: ReportTable) -> str:
    """A table that is too large for a page is cut into several."""
    label = ":".join(table.path.split("/")[1:])
    long = list(filter(_wraps, table.shown))
    ems = min(15, 36 / max(len(long), 1))
    # Two characters take about an em, and a wrapped line is seldom full.
    tallest = max(
        [len(cell.text) // int(1.6 * ems) + 1 for one in long for cell in one.cells] + [1]
    )
    step = max(_LINES // tallest, 1)
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    pieces = itertools.product(table.parts(), range(0, table.height, step))
    for number, (columns, top) in enumerate(pieces):
        cells = [[_cell(cell, one, ems) for cell in one.cells[top : top + step]] for one in columns]
        caption = f"{table.title}, continued." if number else f"{table.title}. {table.note}"
        lines += [
            *[r"\clearpage"] * (number % _FLOATS == _FLOATS - 1),
            r"\begin{table}[htbp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{escaped(caption.rstrip())}}}",
            rf"\label{{tab:{label}:{number + 1}}}" if number else rf"\label{{tab:{label}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(map(_side, columns))}}}",
            *(r"\toprule", *_heading(columns), r"\midrule"),
            *map(_line, zip(*cells, strict=True)),
            *(r"\bottomrule", r"\end{tabular}}", r"\end{table}"),
        ]
    return "\n".join(lines) + "\n"

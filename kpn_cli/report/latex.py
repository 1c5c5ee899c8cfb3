"""A table as LaTeX, for a document that loads booktabs and graphicx."""

import itertools
import re

from kpn_cli.report.table import EMPTY, Cell, Table

# What fits a page. A larger table is cut into several, each with the leading columns.
_ROWS, _COLUMNS = 40, 14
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


def _cell(cell: Cell, is_number: bool) -> str:
    if not is_number:
        return escaped(cell.text)
    if cell.text == EMPTY:
        return "--"
    text = cell.text.replace(",", "{,}").replace("%", r"\%")
    text = rf"\mathbf{{{text}}}" if cell.best else text
    text += "^{*}" if cell.marked else ""
    return rf"${text} \pm {cell.margin}$" if cell.margin else f"${text}$"


def as_latex(table: Table) -> str:
    columns = table.shown
    header = [escaped(str(column.title)) for column in columns]
    sides = ["r" if column.form else "l" for column in columns]
    rows = [
        [_cell(cell, bool(column.form)) for cell, column in zip(row, columns, strict=True)]
        for row in table.cells()
    ]
    leading = max(sides.index("r"), 1) if "r" in sides else 0
    parts = itertools.product(range(leading, len(columns), _COLUMNS), range(0, len(rows), _ROWS))
    label = ":".join(table.path.split("/")[1:])
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for number, (left, top) in enumerate(parts):
        kept = [*range(leading), *range(left, min(left + _COLUMNS, len(columns)))]
        head, *body = (
            " & ".join(row[at] for at in kept) + r" \\"
            for row in [header, *rows[top : top + _ROWS]]
        )
        caption = (
            f"{table.title}, continued." if number else f"{table.title}. {table.note} {table.star}"
        )
        lines += [
            r"\begin{table}[htbp]",
            r"\centering\small",
            rf"\caption{{{escaped(caption.rstrip())}}}",
            rf"\label{{tab:{label}:{number + 1}}}" if number else rf"\label{{tab:{label}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(sides[at] for at in kept)}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"

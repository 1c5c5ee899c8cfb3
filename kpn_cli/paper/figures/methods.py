"""How a method appears in a figure. No caption says black or white, which a dark page swaps."""

from collections.abc import Sequence

from kpn_cli.paper.analysis import Analysis, scope
from kpn_cli.report import wording
from kpn_cli.report.figures import canvas
from kpn_cli.report.gains import samples
from kpn_cli.report.rows import Row

FILLS = "The baseline is grey, k-PN is blue, and any other method is an outline."
_SIGNS = {"per_prediction": " (p)", "draw": " (d)"}


def labels(a: Analysis, rows: Sequence[Row]) -> tuple[list[str], str]:
    """With what a caption must explain: numbers for long names, and signs where scopes differ."""
    names, numbered = canvas.short_names([row.name for row in rows], 1.1)
    signs = _SIGNS if a.scope_note else {}
    found = [name + signs.get(scope(row), "") for name, row in zip(names, rows, strict=True)]
    used = [name for name in signs if any(scope(row) == name for row in rows)]
    meanings = (f"{signs[name].strip()} marks the scope {name.replace('_', ' ')}." for name in used)
    return found, wording.sentences(numbered, *meanings)


def fills(a: Analysis, rows: Sequence[Row]) -> list[str]:
    """They differ in lightness, so they survive greyscale."""
    return ["#b5b5b5" if r is a.baseline else canvas.BLUE if samples(r) else "white" for r in rows]

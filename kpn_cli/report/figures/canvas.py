"""What all figures share: the style, the layout, and saving.

Axes are placed by arithmetic in inches, since a layout engine would draw every figure twice.
"""

import io
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from kpn_cli.report.analysis import Analysis

WIDTH, ROW, FONT_SIZE = 6.6, 0.22, 8.5
INK, GREY, FAINT, BLUE, ORANGE = "#1a1a1a", "#6b6b6b", "#e3e3e3", "#0072b2", "#e69f00"
FILLS = "Black is the baseline, blue is k-PN and white is any other method."
_LONGEST_NAME = 1.4
_STYLE: dict[str, Any] = {
    "font.size": FONT_SIZE,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 9),
    "grid.color": FAINT,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "legend.frameon": False,
    # Text stays text, which is small, and lets a browser set any script.
    "svg.fonttype": "none",
    "svg.hashsalt": "kpn",
}


class Chart(NamedTuple):
    figure: Figure
    title: str
    caption: str


@contextmanager
def styled() -> Iterator[None]:
    """Charts are drawn and saved within this, so that no matplotlibrc changes them."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # `short_names` numbers the names that the font cannot set.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def saved(figure: Figure, suffix: str) -> bytes:
    undated = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
    content = io.BytesIO()
    figure.savefig(content, format=suffix, metadata=undated[suffix])
    return content.getvalue()


@cache
def text_width(text: str) -> float:
    """In inches. A browser sets wide scripts wider than the font's box for a missing glyph."""
    font = FontProperties(size=FONT_SIZE)
    points = text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return max(points, FONT_SIZE * wide) / 72


def shortened(text: str, width: float) -> str:
    kept = len(text) // 2
    short = text
    while text_width(short) > width and kept > 1:
        kept = min(kept - 1, int(width * 12))
        short = f"{text[:kept]}…{text[-kept:]}"
    return short


def short_names(a: Analysis) -> list[str]:
    """A name that is cut, or that the PDF's font lacks, gets its number among the methods."""
    glyphs, names = get_font(findfont(FontProperties())).get_charmap(), []
    for number, name in enumerate(a.dataset.methods, 1):
        short = shortened(name, _LONGEST_NAME)
        intact = short == name and all(ord(character) in glyphs for character in name)
        names.append(name if intact else f"#{number} {short}")
    return names


def labels(a: Analysis, methods: Sequence[int]) -> list[str]:
    names = short_names(a)
    return [a.name_with_scope(at, names[at]) for at in methods]


def fills(a: Analysis, methods: Sequence[int]) -> list[str]:
    """They differ in lightness, so they survive greyscale."""
    kinds = [BLUE if role == "k-PN" else "white" for role in a.roles]
    return [INK if at == a.run.baseline else kinds[at] for at in methods]


def blank(a: Analysis, title: str, height: float) -> Figure:
    """The top 0.5 inches hold the title and the dataset."""
    figure = Figure(figsize=(WIDTH, height))
    write(figure, 0.1, 0.17, shortened(title, WIDTH - 1), weight="bold")
    write(figure, 0.1, 0.34, shortened(a.label, WIDTH - 1), color=GREY)
    return figure


def write(figure: Figure, left: float, top: float, text: str, **style: Any) -> None:
    """Text at so many inches from the top left corner."""
    style.setdefault("va", "center")
    figure.text(left / WIDTH, 1 - top / figure.get_figheight(), text, **style)


def place(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    tall = figure.get_figheight()
    return figure.add_axes((left / WIDTH, 1 - (top + height) / tall, width / WIDTH, height / tall))


def margin_for(names: Sequence[str]) -> float:
    return max(map(text_width, names)) + 0.25


def by_rows(
    a: Analysis,
    title: str,
    names: Sequence[str],
    panels: Sequence[str],
    row: float = ROW,
    right: float = 0.3,
) -> tuple[Figure, list[Axes]]:
    """Panels side by side, each with its axis label, in which y = i is the row of names[i]."""
    top, height, left, between = 0.55, row * len(names), margin_for(names), 0.4
    figure = blank(a, title, top + height + 0.55)
    for at, name in enumerate(names):
        write(figure, left - 0.08, top + row * (at + 0.5), name, ha="right")
    width, found = (WIDTH - left - right + between) / len(panels) - between, []
    for at, label in enumerate(panels):
        start = left + at * (width + between)
        axes = place(figure, start, top, width, height)
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.yaxis.set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(max(int(width * 1.3), 3), steps=[1, 2, 5, 10]))
        write(figure, start + width / 2, top + height + 0.38, label, ha="center")
        found.append(axes)
    return figure, found


def segments(axes: Axes, xs: Any, ys: Any, color: str = INK, linewidth: float = 0.8) -> None:
    """Many lines as one artist. `xs` and `ys` are [point, line]."""
    xs, ys = np.broadcast_arrays(np.array(xs, float), np.array(ys, float))
    breaks = np.full((1, xs.shape[1]), np.nan)
    points = (np.vstack([values, breaks]).T.ravel() for values in (xs, ys))
    axes.plot(*points, color=color, linewidth=linewidth, solid_capstyle="butt")


def rectangles(axes: Axes, x: Any, y: Any, width: Any, height: Any, **style: Any) -> None:
    """Centred on (x, y), as one artist."""
    x, y, width, height = np.broadcast_arrays(x, y, width, height)
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
    shapes = np.stack([x, y], -1)[:, None] + np.stack([width, height], -1)[:, None] * corners
    axes.add_collection(PolyCollection(list(shapes), linewidth=0.6, **style))

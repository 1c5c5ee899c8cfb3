"""What all figures share: the style, the layout, and saving.

Axes are placed by arithmetic in inches, since a layout engine would draw every figure twice.
"""

import io
import itertools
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

WIDTH, NARROW, ROW, FONT_SIZE = 6.6, 3.5, 0.22, 8.5
INK, GREY, FAINT, BLUE, ORANGE = "#1a1a1a", "#6b6b6b", "#e3e3e3", "#0072b2", "#e69f00"
FILLS = "Black is the baseline, blue is k-PN and white is any other method."
_LONGEST_NAME = 1.4
_SIDES = ((1, 1), (0, 1), (1, 0), (0, -1), (-1, -1), (1, -1), (-1, 0), (-1, 1))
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
        # `short_name` numbers the names that the font cannot set.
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


def short_name(a: Analysis, method: int) -> str:
    """A name that is cut, or that the PDF's font lacks, gets its number among the methods."""
    name, font = a.dataset.methods[method], get_font(findfont(FontProperties()))
    short = shortened(name, _LONGEST_NAME)
    intact = short == name and all(font.get_char_index(ord(character)) for character in name)
    return name if intact else f"#{method + 1} {short}"


def labels(a: Analysis, methods: Sequence[int]) -> list[str]:
    """Each name, with its scope whenever the run's scopes differ."""
    scopes = [a.run.methods[at].scope_label * a.run.scopes_differ for at in methods]
    return [short_name(a, at) + f" ({s})" * bool(s) for at, s in zip(methods, scopes, strict=True)]


def fills(a: Analysis, methods: Sequence[int]) -> list[str]:
    """They differ in lightness, so they survive greyscale."""
    kinds = [BLUE if role == "k-PN" else "white" for role in a.roles]
    return [INK if at == a.run.baseline else kinds[at] for at in methods]


def blank(a: Analysis, title: str, height: float, width: float = WIDTH) -> Figure:
    """The top 0.5 inches hold the title and the dataset."""
    figure = Figure(figsize=(width, height))
    write(figure, 0.1, 0.17, shortened(title, width * 0.85), weight="bold")
    write(figure, 0.1, 0.34, shortened(a.label, width * 0.85), color=GREY)
    return figure


def write(figure: Figure, left: float, top: float, text: str, **style: Any) -> None:
    """Text at so many inches from the top left corner."""
    style.setdefault("va", "center")
    figure.text(left / figure.get_figwidth(), 1 - top / figure.get_figheight(), text, **style)


def place(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    wide, tall = figure.get_size_inches()
    return figure.add_axes((left / wide, 1 - (top + height) / tall, width / wide, height / tall))


def margin_for(names: Sequence[str]) -> float:
    return max(map(text_width, names)) + 0.25


def by_rows(
    a: Analysis,
    title: str,
    names: Sequence[str],
    panels: Sequence[str],
    row: float = ROW,
    right: float = 0.3,
    whole: float = WIDTH,
) -> tuple[Figure, list[Axes]]:
    """Panels side by side, each with its axis label, in which y = i is the row of names[i]."""
    top, height, left, between = 0.55, row * len(names), margin_for(names), 0.4
    figure = blank(a, title, top + height + 0.55, whole)
    for at, name in enumerate(names):
        write(figure, left - 0.08, top + row * (at + 0.5), name, ha="right")
    width, found = (whole - left - right + between) / len(panels) - between, []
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


def name_points(axes: Axes, points: Sequence[tuple[str, Any]], leaders: int) -> None:
    """Each text by its place, if it touches no mark or text. So many may take a leader line."""
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    inches = axes.transData + axes.figure.dpi_scale_trans.inverted()
    ink = [inches.transform(line.get_xydata()) for line in axes.lines]
    ink += [np.linspace(line[:-1], line[1:], 60).reshape(-1, 2) for line in ink]
    ink += [inches.transform(np.asarray(dots.get_offsets())) for dots in axes.collections]
    corner, opposite = axes.bbox.get_points() / axes.figure.dpi
    for at, (text, point) in enumerate(points):
        anchor, lines = inches.transform(point), text.splitlines()
        reach = np.array([max(map(text_width, lines)) * 0.47 + 0.04, 0.02 + 0.07 * len(lines)])
        for distance, side in itertools.product(
            (0.03, 0.16, 0.3)[: 1 + 2 * (at < leaders)], _SIDES
        ):
            centre = anchor + np.array(side) * (reach + distance)
            low, high = centre - reach, centre + reach
            inside = (low > corner).all() and (high < opposite).all()
            if inside and (np.abs(np.concatenate(ink) - centre) > reach).any(axis=1).all():
                x, y = inches.inverted().transform(centre)
                axes.text(x, y, text, ha="center", va="center", size=8)
                leader = np.linspace(anchor, anchor + np.array(side) * distance, 8)
                axes.plot(*inches.inverted().transform(leader[::7]).T, color=GREY, linewidth=0.5)
                ink += [
                    leader,
                    np.mgrid[low[0] : high[0] : 20j, low[1] : high[1] : 5j].T.reshape(-1, 2),
                ]
                break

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

# In inches. The width fits a phone, and one column of a paper.
WIDTH, TOP, ROW, FONT_SIZE = 3.5, 0.5, 0.2, 8
_LONGEST_NAME, _LEGEND_ROW = 1.5, 0.17
INK, GREY, FAINT, BLUE, ORANGE = "#1a1a1a", "#6b6b6b", "#e3e3e3", "#0072b2", "#e69f00"
# Okabe and Ito's colours. With 11 markers, they tell 66 marks apart.
COLORS = (BLUE, "#d55e00", "#009e73", "#cc79a7", ORANGE, "#56b4e9")
MARKERS = "Ds^vo<>PXph"
_STYLE: dict[str, Any] = {
    "font.size": FONT_SIZE,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.unicode_minus": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 9),
    "grid.color": FAINT,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "legend.frameon": False,
    "legend.borderaxespad": 0.1,
    "legend.columnspacing": 0.8,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.4,
    # TrueType, as publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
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


def short_names(names: Sequence[str], width: float = _LONGEST_NAME) -> tuple[list[str], str]:
    """A name that is cut, or that the PDF's font lacks, gets a number, which a caption explains."""
    font, labels, numbered = get_font(findfont(FontProperties())), [], list[str]()
    for name in names:
        if text_width(name) <= width and all(font.get_char_index(ord(one)) for one in name):
            labels.append(name)
        else:
            numbered.append(f"#{len(numbered) + 1} is {name}.")
            labels.append(f"#{len(numbered)} {shortened(name, width - 0.25)}")
    return labels, " ".join(numbered)


def blank(title: str, subtitle: str, height: float) -> Figure:
    """The top `TOP` inches hold the titles."""
    figure = Figure(figsize=(WIDTH, height))
    # Not in bold: each further font takes a tenth of a second to embed in a PDF.
    write(figure, 0.05, 0.15, shortened(title, WIDTH * 0.77), size=10)
    write(figure, 0.05, 0.32, shortened(subtitle, WIDTH * 0.95), color=GREY)
    return figure


def write(figure: Figure, left: float, top: float, text: str, **style: Any) -> None:
    """Text at so many inches from the top left corner."""
    style.setdefault("va", "center")
    figure.text(left / figure.get_figwidth(), 1 - top / figure.get_figheight(), text, **style)


def place(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    wide, tall = figure.get_size_inches()
    return figure.add_axes((left / wide, 1 - (top + height) / tall, width / wide, height / tall))


def margin_for(names: Sequence[str]) -> float:
    return max(map(text_width, names)) + 0.15


def by_rows(
    titles: tuple[str, str],
    names: Sequence[str],
    panels: Sequence[str],
    row: float = ROW,
    right: float = 0.2,
) -> tuple[Figure, list[Axes]]:
    """Panels below each other, each with its axis label, in which y = i is the row of names[i]."""
    height, left, found = row * len(names), margin_for(names), []
    figure = blank(*titles, TOP + (height + 0.55) * len(panels))
    for number, label in enumerate(panels):
        top = TOP + (height + 0.55) * number
        for at, name in enumerate(names):
            write(figure, left - 0.08, top + row * (at + 0.5), name, ha="right")
        axes = place(figure, left, top, WIDTH - left - right, height)
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.yaxis.set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        middle = min((left + WIDTH - right) / 2, WIDTH - 0.05 - text_width(label) / 2)
        write(figure, middle, top + height + 0.35, label, ha="center")
        found.append(axes)
    return figure, found


def plane(
    titles: tuple[str, str], x: str, y: str, height: float, legend_rows: int
) -> tuple[Figure, Axes]:
    """Axes with room below for `legend`."""
    figure = blank(*titles, TOP + height + 0.55 + _LEGEND_ROW * legend_rows)
    axes = place(figure, 0.7, TOP, WIDTH - 0.85, height)
    axes.set(xlabel=x, ylabel=y)
    axes.locator_params(nbins=4)
    axes.grid()
    return figure, axes


def legend(figure: Figure, marks: Sequence[Any], names: Sequence[str], columns: int = 1) -> None:
    """Each name stands beside a copy of its own mark, where it cannot be taken for another's."""
    key = figure.legend(marks, ["x"] * len(marks), loc="lower left", ncols=columns)
    # The names are set afterwards, since a legend drops those that start with an underscore.
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set_text(name)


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

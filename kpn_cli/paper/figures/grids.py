"""Grids of squares: the paper's Figures 4, 5 and 7."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import ratio
from kpn_cli.paper import from_splits
from kpn_cli.paper.analysis import Analysis
from kpn_cli.paper.figures.methods import labels
from kpn_cli.report import wording
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.canvas import Chart
from kpn_cli.report.rows import Row
from kpn_cli.report.statistics import Values
from kpn_cli.report.table import decimals

# In inches.
_LARGEST_SQUARE, _SMALLEST_WITH_TEXT = 0.36, 0.27
_MOST_COLUMNS = 15


def _grid(
    a: Analysis, title: str, rows: Sequence[str], columns: Sequence[str], key: str
) -> tuple[Figure, Axes, float]:
    """Squares, of which (x, y) is column x and row y, and their side in inches."""
    left, top = canvas.margin_for(rows), canvas.TOP
    side = min((canvas.WIDTH - left - 0.05) / len(columns), _LARGEST_SQUARE)
    widest, bottom = max(map(canvas.text_width, columns)), top + side * len(rows)
    upright = widest < side - 0.03
    footer = bottom + (0.15 if upright else widest) + 0.2
    figure = canvas.blank(title, a.label, footer + 0.15)
    for at, name in enumerate(rows):
        canvas.write(figure, left - 0.08, top + side * (at + 0.5), name, ha="right", size=7.5)
    rotated = {"ha": "right", "rotation": 90, "rotation_mode": "anchor"}
    style = {"ha": "center", "va": "top"} if upright else rotated
    for at, name in enumerate(columns):
        canvas.write(figure, left + side * (at + 0.5), bottom + 0.06, name, size=7.5, **style)
    canvas.write(figure, 0.05, footer, key, color=canvas.GREY, size=7.5)
    axes = canvas.place(figure, left, top, side * len(columns), side * len(rows))
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    axes.set_axis_off()
    return figure, axes, side


def rank_correlation(a: Analysis) -> Chart | None:
    rows, matrix = from_splits.rank_correlation(a)
    if len(rows) < 2:
        return None
    (names, explained), title = labels(a, rows[:_MOST_COLUMNS]), "Figure 4. Rank correlation"
    figure, axes, side = _grid(
        a, title, names, names, "From no colour at 0 to full at 1; a dot is a minus."
    )
    y, x = np.nonzero(~np.isnan(matrix[:_MOST_COLUMNS, :_MOST_COLUMNS]))
    values = matrix[y, x]
    shades = colormaps["Blues"](0.05 + 0.9 * np.abs(values))
    canvas.rectangles(axes, x, y, 1, 1, facecolor=shades, edgecolor="white")
    below = np.round(values, 2) < 0
    axes.plot(
        x[below] + 0.25, y[below] - 0.25, "o", color=canvas.ORANGE, mec=canvas.INK, ms=3, mew=0.4
    )
    if side >= _SMALLEST_WITH_TEXT:
        for column, row, value in zip(x.tolist(), y.tolist(), values, strict=True):
            color = "white" if abs(value) > 0.6 else canvas.INK
            text = f"{value:z.2f}".replace("0.", ".")
            axes.text(column, row, text, ha="center", va="center_baseline", color=color, size=7.5)
    caption = (
        "Spearman's coefficient of the row's top 100 items, as the column's method orders them, "
        "with unscored items tied last. The mean is over k, seeds and up to 200 users."
    )
    cut = "The table has the other methods too." * (len(rows) > _MOST_COLUMNS)
    return Chart(figure, title, wording.sentences(caption, cut, explained))


def _hinton(
    a: Analysis, title: str, rows: Sequence[Row], values: Values, form: str, meaning: str
) -> Chart | None:
    """`values` are [method, l]. The area of a square is a magnitude."""
    shown = np.unique(np.linspace(0, values.shape[1] - 1, _MOST_COLUMNS).round().astype(int))
    values = values[:, shown]
    if np.isnan(values).all():
        return None
    largest, (names, explained) = np.nanmax(np.abs(values)), labels(a, rows)
    key = f"By list length. The largest square is {form.format(largest)}."
    figure, axes, _ = _grid(a, title, names, [str(a.dataset.lengths[at]) for at in shown], key)
    y, x = np.nonzero(~np.isnan(values))
    sides, below = 0.88 * np.sqrt(np.abs(values[y, x]) / (largest or 1)), values[y, x] < 0
    canvas.rectangles(axes, x, y, 1, 1, facecolor="white", edgecolor=canvas.FAINT)
    faces, edges = np.where(below, "none", canvas.BLUE), np.where(below, canvas.COLORS[1], "none")
    canvas.rectangles(axes, x, y, sides, sides, facecolor=faces, edgecolor=edges)
    return Chart(figure, title, wording.sentences(meaning, a.averaging, explained))


def diversity_hinton(a: Analysis) -> Chart | None:
    # Random lists would shrink every other square to a dot.
    rows = [row for row in a.drawn if row is not a.baseline and not row.is_all("random")]
    if not rows or "aggregate_diversity" not in a.run.metrics:
        return None
    means = a.by_seed("aggregate_diversity", [a.baseline, *rows], a.dataset.lengths).mean(axis=0)
    changes = 100 * (ratio(means[1:], means[0]) - 1)
    meaning = (
        f"A square's area is the change from {a.baseline.name} in percent: full for a gain, and "
        "an outline for a loss."
    )
    return _hinton(a, "Figure 5. Aggregate diversity", rows, changes, "{:,.1f}%", meaning)


def f1_hinton(a: Analysis, metric: str) -> Chart | None:
    means, name = a.by_seed(metric, a.drawn, a.dataset.lengths).mean(axis=0), METRICS[metric].title
    title, form = f"Figure 7. {wording.capitalized(name)}", f"{{:{decimals(means.ravel())}}}"
    return _hinton(a, title, a.drawn, means, form, f"A square's area is the {name}.")

"""Grids of squares: the paper's Figures 4, 5 and 7."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import ratio
from kpn_cli.report import from_splits, wording
from kpn_cli.report.analysis import MOST_DRAWN, Analysis
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.canvas import Chart
from kpn_cli.report.run import Values
from kpn_cli.report.table import decimals

_LARGEST_CELL, _SMALLEST_WITH_TEXT = 0.36, 0.25
_MOST_LENGTHS = 20


def _grid(
    a: Analysis, title: str, rows: Sequence[str], columns: Sequence[str], key: str
) -> tuple[Figure, Axes, float]:
    """Square cells, of which (x, y) is column x and row y, and their side in inches."""
    left, top = canvas.margin_for(rows), 0.55
    cell = min((canvas.WIDTH - left - 0.15) / len(columns), _LARGEST_CELL)
    widest, bottom = max(map(canvas.text_width, columns)), top + cell * len(rows)
    upright = widest < cell - 0.03
    footer = bottom + (0.15 if upright else widest) + 0.25
    figure = canvas.blank(a, title, footer + 0.2)
    size = min(canvas.FONT_SIZE, cell * 60)
    for at, name in enumerate(rows):
        canvas.write(figure, left - 0.08, top + cell * (at + 0.5), name, ha="right", size=size)
    turned = {"ha": "right", "rotation": 90, "rotation_mode": "anchor"}
    style = {"ha": "center", "va": "top"} if upright else turned
    for at, name in enumerate(columns):
        canvas.write(figure, left + cell * (at + 0.5), bottom + 0.06, name, size=size, **style)
    canvas.write(figure, 0.1, footer, key, color=canvas.GREY, size=7.5)
    axes = canvas.place(figure, left, top, cell * len(columns), cell * len(rows))
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    axes.set_axis_off()
    return figure, axes, cell


def rank_correlation(a: Analysis) -> Chart | None:
    methods = from_splits.compared_methods(a.run, a.splits)
    if not 2 <= len(methods) <= MOST_DRAWN:
        return None
    matrix, title = from_splits.rank_correlation(a.splits), "Spearman's rank correlation"
    key = "How the column's method orders the row's top 100. Palest is 0; a dot is a minus."
    figure, axes, cell = _grid(
        a, title, canvas.labels(a, methods), [canvas.short_name(a, at) for at in methods], key
    )
    y, x = np.nonzero(~np.isnan(matrix))
    values = matrix[y, x]
    shades = colormaps["Blues"](0.05 + 0.9 * np.abs(values))
    canvas.rectangles(axes, x, y, 1, 1, facecolor=shades, edgecolor="white")
    below = np.round(values, 2) < 0
    axes.plot(
        x[below] + 0.3, y[below] - 0.3, "o", color=canvas.ORANGE, mec=canvas.INK, ms=3, mew=0.4
    )
    if cell >= _SMALLEST_WITH_TEXT:
        for column, row, value in zip(x.tolist(), y.tolist(), values, strict=True):
            color = "white" if abs(value) > 0.6 else canvas.INK
            text = f"{value:z.2f}".replace("0.", ".")
            axes.text(column, row, text, ha="center", va="center_baseline", color=color, size=7)
    caption = (
        "For each user, the row's method gives its top 100 items and the column's method orders "
        "them, with unscored items tied last. The mean is over k, seeds and up to 200 users; "
        "a blank cell is undefined."
    )
    return Chart(figure, title, a.note(caption))


def _hinton(
    a: Analysis, title: str, methods: Sequence[int], values: Values, form: str, meaning: str
) -> Chart | None:
    """`values` are [method, l]. The area of a square is a magnitude, and black is below 0."""
    shown = np.unique(np.linspace(0, values.shape[1] - 1, _MOST_LENGTHS).round().astype(int))
    values = values[:, shown]
    if np.isnan(values).all():
        return None
    largest = np.nanmax(np.abs(values))
    key = f"Columns are list lengths. The largest square is {form.format(largest)}."
    lengths = [str(a.dataset.lengths[at]) for at in shown]
    figure, axes, _ = _grid(a, title, canvas.labels(a, methods), lengths, key)
    y, x = np.nonzero(~np.isnan(values))
    sides = 0.88 * np.sqrt(np.abs(values[y, x]) / (largest or 1))
    canvas.rectangles(axes, x, y, 1, 1, facecolor="#8d99a6", edgecolor="#8d99a6")
    colors = np.where(values[y, x] < 0, "black", "white")
    canvas.rectangles(axes, x, y, sides, sides, facecolor=colors, edgecolor="none")
    return Chart(figure, title, a.note(meaning, a.averaging))


def diversity_hinton(a: Analysis) -> Chart | None:
    if "aggregate_diversity" not in a.run.metrics:
        return None
    cells, base = a.dataset.table("aggregate_diversity"), a.run.baseline
    # Random lists would shrink every other square to a dot.
    others = [at for at in a.drawn if at != base and a.roles[at] != "random"]
    changes = 100 * (ratio(cells[others], cells[base]) - 1)
    title = f"Change in aggregate diversity from {canvas.labels(a, [base])[0]}"
    meaning = "A square's area is the change in percent: white for more diverse, black for less."
    return _hinton(a, title, others, changes, "{:,.1f}%", meaning)


def f1_hinton(a: Analysis, metric: str) -> Chart | None:
    cells, title = a.dataset.table(metric), f"{wording.heading(metric)} by list length"
    form = f"{{:{decimals(cells.ravel())}}}"
    meaning = f"A square's area is the {METRICS[metric].title}."
    return _hinton(a, title, a.drawn, cells[a.drawn], form, meaning)

"""Bars by method, and the error decomposition as such bars."""

from collections.abc import Mapping, Sequence

import numpy as np

from kpn_cli.report import from_splits
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.detail_tables import errors_basis
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.canvas import Chart
from kpn_cli.report.run import Values
from kpn_cli.report.statistics import estimate
from kpn_cli.report.table import EMPTY, decimals


def bar_chart(
    a: Analysis, title: str, methods: Sequence[int], panels: Mapping[str, Values], meaning: str
) -> Chart | None:
    """`panels` are [seed, method], by their axis label. None if all values are empty."""
    if all(np.isnan(samples).any(axis=0).all() for samples in panels.values()):
        return None
    figure, found = canvas.by_rows(a, title, canvas.labels(a, methods), list(panels))
    rows = np.arange(len(methods))
    for axes, samples in zip(found, panels.values(), strict=True):
        mean, low, high = estimate(samples)
        sizes, fills = np.nan_to_num(mean), canvas.fills(a, methods)
        canvas.rectangles(axes, sizes / 2, rows, sizes, 0.66, facecolor=fills, edgecolor=canvas.INK)
        canvas.segments(axes, [low, high], [rows, rows], color="white", linewidth=2.2)
        canvas.segments(axes, [low, high], [rows, rows], linewidth=1)
        form, ends = decimals(mean), np.maximum(np.fmax(sizes, high), 0)
        texts = [f"{value:{form}}" if value == value else EMPTY for value in mean]
        start, stop = min(np.fmin(sizes, low).min(), 0), ends.max() or 1
        inches = axes.get_position().width * canvas.WIDTH
        room = (stop - start) / (1 - max(map(canvas.text_width, texts)) / inches)
        axes.set_xlim(start, start + room)
        for row, text in enumerate(texts):
            axes.text(ends[row] + room * 0.04 / inches, row, text, va="center", size=7.5)
    lines = "Lines are 95% t intervals over seeds." if a.intervals else ""
    return Chart(figure, title, a.note(meaning, a.averaging, lines, canvas.FILLS))


def errors(a: Analysis) -> Chart | None:
    names = {"own": "own part", "shared": "shared part", "rmse": "RMSE"}
    parts = {name: from_splits.errors_by_method(a.errors, part) for part, name in names.items()}
    panels = {name: np.array(list(part.values())).T for name, part in parts.items()}
    title = "Error decomposition"
    meaning = (
        "The mean squared error is the neighbours' own errors plus the part that they share. "
        f"{errors_basis(a)}"
    )
    return bar_chart(a, title, list(parts["RMSE"]), panels, meaning)

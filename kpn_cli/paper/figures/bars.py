"""Bars by method: the paper's Figures 3, 6 and 8, and the error decomposition."""

from collections.abc import Mapping, Sequence

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.paper.tables import errors_basis
from kpn_cli.report import from_splits, wording
from kpn_cli.report.analysis import Analysis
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
    if not a.errors:
        return None
    names = {"own": "own part", "shared": "shared part", "rmse": "RMSE"}
    drawn = [one for one in a.errors if one.method in a.drawn]
    parts = {name: from_splits.errors_by_method(drawn, part) for part, name in names.items()}
    panels = {name: np.array(list(part.values())).T for name, part in parts.items()}
    title = "Error decomposition"
    meaning = (
        "The mean squared error is the neighbours' own errors plus the part that they share. "
        f"{errors_basis(a)}"
    )
    return bar_chart(a, title, list(parts["RMSE"]), panels, meaning)


def overlap(a: Analysis) -> Chart | None:
    if "overlap" not in a.run.metrics:
        return None
    title = f"Overlap with {canvas.labels(a, [a.run.baseline])[0]}, lists of {a.l}"
    others = [at for at in a.drawn if at != a.run.baseline]
    panel = {"share of the baseline's listed items": a.dataset.by_seed("overlap")[:, others, a.at]}
    meaning = "The share of the items in the baseline's lists that a method lists too."
    return bar_chart(a, title, others, panel, meaning)


def f1(a: Analysis, metric: str) -> Chart | None:
    title = f"{wording.heading(metric)}, lists of {a.l}"
    panel = {METRICS[metric].title: a.dataset.by_seed(metric)[:, a.drawn, a.at]}
    return bar_chart(a, title, a.drawn, panel, "")


def mobility(a: Analysis) -> Chart | None:
    l = a.dataset.lengths[a.dataset.nearest_length(100)]
    moves, title = from_splits.transitions(a.run, a.splits, l, a.drawn), f"Mobility, lists of {l}"
    panels = {"head that becomes tail": moves[..., 0], "tail that becomes head": moves[..., 1]}
    meaning = (
        "Transition probabilities from the head of the ratings, the most rated fifth of the "
        "items, to the head of the lists, the most listed fifth. The rest of each group stays. "
        "An item that is never listed is tail."
    )
    return bar_chart(a, title, a.drawn, panels, meaning)

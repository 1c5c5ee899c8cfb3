"""The paper's Figures 1 and 2: how each method chooses among one user's candidates."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kpn_cli.report.analysis import MOST_DRAWN, Analysis
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.canvas import Chart
from kpn_cli.report.run import Values

_POINTS = 250
_EXAMPLE = (
    "The candidates are those of one typical user in the first split, or of the most rated item "
    "for an item-based method. A per-prediction method is shown for an item that all of them "
    "rated. For furthest neighbours, rank 1 is the most dissimilar."
)


class _Sample(NamedTuple):
    method: int
    probabilities: Values
    ranks: Values
    k: int


def _samples(a: Analysis) -> list[_Sample]:
    stored = a.splits[0].samples()
    # They are stored by method, which under `choose` has several rows.
    rows = enumerate(dict.fromkeys(a.run.rows.values()))
    return [
        _Sample(row, stored[f"probabilities_{at}"], stored[f"ranks_{at}"], int(stored[f"k_{at}"]))
        for at, row in rows
        if f"k_{at}" in stored
    ][:MOST_DRAWN]


def _rows(
    a: Analysis, title: str, samples: list[_Sample], notes: list[str], row: float
) -> tuple[Figure, Axes]:
    """A row per method over the candidates' ranks, with a note at its right."""
    names, right = canvas.labels(a, [one.method for one in samples]), canvas.margin_for(notes)
    axis, methods = "rank of the candidate", [a.run.methods[one.method] for one in samples]
    if any(getattr(method, "furthest", False) for method in methods):
        axis += " (furthest methods count from the far end)"
    figure, [axes] = canvas.by_rows(a, title, names, [axis], row, right)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    for at, note in enumerate(notes):
        place = axes.get_yaxis_transform()
        axes.text(1.03, at, note, transform=place, va="center", color=canvas.GREY, size=7.5)
    counts = [len(one.probabilities) for one in samples]
    # An item can have so many more candidates than a user that the users' rows would vanish.
    most = min(max(counts), 2 * np.median(counts))
    if most < max(counts):
        canvas.write(
            figure, canvas.WIDTH - 0.1, 0.34, "later ranks are cut off", ha="right", size=7.5
        )
    axes.set_xlim(0.5 - most / 100, most + 0.5)
    return figure, axes


def probabilities(a: Analysis) -> Chart | None:
    if not (samples := _samples(a)):
        return None
    title = "Sampling probability by rank"
    peaks = [f"peak {one.probabilities.max():.2g}" for one in samples]
    figure, axes = _rows(a, title, samples, peaks, 0.32)
    for at, one in enumerate(samples):
        count = len(one.probabilities)
        # Dense where the densities are steep.
        ranks = np.unique(np.geomspace(1, count, _POINTS).round().astype(int))
        heights = 0.85 * one.probabilities[ranks - 1] / one.probabilities.max()
        edges = np.concatenate([[0.5], (ranks[1:] + ranks[:-1]) / 2, [count + 0.5]])
        tops = at + 0.45 - np.concatenate([[0], np.repeat(heights, 2), [0]])
        color = canvas.BLUE if a.roles[one.method] == "k-PN" else canvas.GREY
        axes.fill(np.repeat(edges, 2), tops, facecolor=color, edgecolor=color, linewidth=0.5)
    caption = (
        "The chance of each candidate at the first draw, at each method's largest k, with each "
        "row scaled to its own peak. A method that does not sample is flat over those it takes."
    )
    return Chart(figure, title, a.note(caption, _EXAMPLE))


def neighborhoods(a: Analysis) -> Chart | None:
    if not (samples := _samples(a)):
        return None
    title = "Sampled neighbourhoods"
    sizes = [f"{len(one.ranks):,} of {len(one.probabilities):,}" for one in samples]
    figure, axes = _rows(a, title, samples, sizes, canvas.ROW)
    rows, counts = np.arange(len(samples)), [len(one.probabilities) for one in samples]
    canvas.segments(axes, [np.ones(len(rows)), counts], [rows, rows], color=canvas.FAINT)
    ranks = np.concatenate([one.ranks for one in samples])
    owners = np.repeat(rows, [len(one.ranks) for one in samples])
    canvas.segments(axes, [ranks, ranks], [owners - 0.32, owners + 0.32], linewidth=0.6)
    caption = "Each stroke is a chosen neighbour, at each method's largest k."
    return Chart(figure, title, a.note(caption, _EXAMPLE))

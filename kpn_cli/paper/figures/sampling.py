"""The paper's Figures 1 and 2: how each method chooses among one user's candidates."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kpn_cli.paper.analysis import MOST_DRAWN, Analysis
from kpn_cli.paper.figures.methods import labels
from kpn_cli.report import wording
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.canvas import Chart
from kpn_cli.report.gains import samples as is_kpn
from kpn_cli.report.rows import Row
from kpn_cli.report.statistics import Values

_POINTS = 250
_EXAMPLE = (
    "The candidates are those of one typical user in the first split, or of the most rated item "
    "for an item-based method. A per-prediction method is shown for an item that all of them "
    "rated. For furthest neighbours, rank 1 is the most dissimilar."
)


class _Sample(NamedTuple):
    method: Row
    probabilities: Values
    ranks: Values


def _samples(a: Analysis) -> list[_Sample]:
    stored = a.dataset.record.splits[0].samples() if a.dataset.record.splits else {}
    names = a.run.config.families if a.dataset.on_validation else a.run.config.methods
    return [
        _Sample(a.dataset.methods[name], stored[f"probabilities_{at}"], stored[f"ranks_{at}"])
        for at, name in enumerate(names)
        if f"k_{at}" in stored
    ][:MOST_DRAWN]


def _rows(
    a: Analysis, title: str, samples: list[_Sample], notes: list[str], row: float
) -> tuple[Figure, Axes, str]:
    """A row per method over the ranks, with a note at its right; and text for the caption."""
    (names, explained), right = labels(a, [one.method for one in samples]), canvas.margin_for(notes)
    figure, [axes] = canvas.by_rows((title, a.label), names, ["rank of the candidate"], row, right)
    axes.xaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]))
    for at, note in enumerate(notes):
        place = axes.get_yaxis_transform()
        axes.text(1.03, at, note, transform=place, va="center", color=canvas.GREY, size=7.5)
    counts = [len(one.probabilities) for one in samples]
    # An item can have so many more candidates than a user that the users' rows would vanish.
    most = min(max(counts), 2 * np.median(counts))
    cut = "Later ranks are cut off." * bool(most < max(counts))
    axes.set_xlim(0.5 - most / 100, most + 0.5)
    return figure, axes, wording.sentences(_EXAMPLE, cut, explained)


def probabilities(a: Analysis) -> Chart | None:
    if not (samples := _samples(a)):
        return None
    title = "Figure 1. Sampling probability"
    peaks = [f"{one.probabilities.max():.2g}" for one in samples]
    figure, axes, example = _rows(a, title, samples, peaks, 0.26)
    for at, one in enumerate(samples):
        count = len(one.probabilities)
        # Dense where the densities are steep.
        ranks = np.unique(np.geomspace(1, count, _POINTS).round().astype(int))
        heights = 0.85 * one.probabilities[ranks - 1] / one.probabilities.max()
        edges = np.concatenate([[0.5], (ranks[1:] + ranks[:-1]) / 2, [count + 0.5]])
        tops = at + 0.45 - np.concatenate([[0], np.repeat(heights, 2), [0]])
        color = canvas.BLUE if is_kpn(one.method) else canvas.GREY
        axes.fill(np.repeat(edges, 2), tops, facecolor=color, edgecolor=color, linewidth=0.5)
    caption = (
        "The chance of each candidate at the first draw, at each method's largest k, with each "
        "row scaled to the peak at its right. A method that does not sample is flat."
    )
    return Chart(figure, title, f"{caption} {example}")


def neighborhoods(a: Analysis) -> Chart | None:
    if not (samples := _samples(a)):
        return None
    title = "Figure 2. Sampled neighbourhoods"
    sizes = [f"{len(one.ranks):,} of {len(one.probabilities):,}" for one in samples]
    figure, axes, example = _rows(a, title, samples, sizes, canvas.ROW)
    rows, counts = np.arange(len(samples)), [len(one.probabilities) for one in samples]
    canvas.segments(axes, [np.ones(len(rows)), counts], [rows, rows], color=canvas.FAINT)
    ranks = np.concatenate([one.ranks for one in samples])
    owners = np.repeat(rows, [len(one.ranks) for one in samples])
    canvas.segments(axes, [ranks, ranks], [owners - 0.32, owners + 0.32], linewidth=0.6)
    caption = "Each stroke is a chosen neighbour, at each method's largest k."
    return Chart(figure, title, f"{caption} {example}")

"""nDCG against aggregate diversity, and each setting's gap to the baseline's frontier."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.paper.analysis import Analysis, parameters
from kpn_cli.paper.equal_diversity import gap_note
from kpn_cli.paper.figures.methods import labels
from kpn_cli.report import wording
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.canvas import COLORS, MARKERS, Chart
from kpn_cli.report.frontier import AXES, Point, unbeaten_of
from kpn_cli.report.gains import samples
from kpn_cli.report.rows import Row


def _style(a: Analysis, row: Row, number: int) -> dict[str, Any]:
    if row is a.baseline:
        return {"color": canvas.INK, "marker": "o", "ms": 3.5, "linewidth": 1.6, "zorder": 3}
    style = {"color": COLORS[number % len(COLORS)], "marker": MARKERS[number % len(MARKERS)]}
    rival = {} if samples(row) else {"linestyle": "--", "markerfacecolor": "white"}
    return style | rival | {"ms": 3.5, "linewidth": 0.8}


def curves(a: Analysis, points: Sequence[Point]) -> Chart | None:
    if not points:
        return None
    places = {
        row: [(p.diversity, p.ndcg) for p in points if p.method == row.name] for row in a.drawn
    }
    # Random lists lie so far out that they would squeeze every curve into a corner.
    rows = [row for row in a.drawn if places[row] and not row.is_all("random")]
    names, explained = labels(a, rows)
    base = [point for point in points if point.method == a.baseline.name]
    names.append(f"baseline, k = {base[0].k}")
    titles = "Accuracy against diversity", f"{a.label}, lists of {a.l}"
    x_title, y_title = (METRICS[axis].title for axis in AXES)
    figure, axes = canvas.plane(titles, x_title, y_title, 2.8, -(-len(names) // 2))
    marks = [axes.plot(*np.array(places[r]).T, **_style(a, r, at))[0] for at, r in enumerate(rows)]
    marks += axes.plot(base[0].diversity, base[0].ndcg, "o", color=canvas.INK, mfc="none", ms=9)
    axes.margins(0.08)
    line = np.array(places[a.baseline]).T
    x, y = line[:, unbeaten_of(*line)]
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    axes.fill_between([left, *x], [y[0], *y], bottom, color="#00000014", linewidth=0)
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set_xticks([tick for tick in axes.get_xticks() if max(left, 0) <= tick <= right])
    canvas.legend(figure, marks, names, columns=2)
    caption = (
        "Each curve follows one method over its k, in the mean over seeds; up and right is "
        "better. The shaded area is what the baseline reaches or beats by a choice of k. k-PN has "
        "solid lines and full markers, and other methods dashes and open ones."
    )
    left_out = "Random lists are not drawn." * any(row.is_all("random") for row in a.drawn)
    return Chart(figure, titles[0], wording.sentences(caption, left_out, explained))


def gaps(a: Analysis, every: Sequence[Point]) -> Chart | None:
    drawn = {row.name for row in a.drawn if parameters(row).uses_k}
    if not (points := [p for p in every if p.gap == p.gap and p.method in drawn]):
        return None
    methods = list(dict.fromkeys(point.method for point in points))
    ks = sorted({point.k or 0 for point in points})
    names, explained = labels(a, [a.dataset.methods[name] for name in methods])
    titles = "Gaps to the baseline's frontier", f"{a.label}, lists of {a.l}"
    panel, row = ["nDCG minus the frontier's"], min(0.16 + 0.04 * len(ks), 0.6)
    figure, [axes] = canvas.by_rows(titles, names, panel, row)
    steps = (np.arange(len(ks)) - (len(ks) - 1) / 2) * 0.8 / len(ks)
    y = np.array([methods.index(p.method) + steps[ks.index(p.k or 0)] for p in points])
    gap, low, high = np.array([(point.gap, point.low, point.high) for point in points]).T
    for at in range(1, len(methods)):
        axes.axhline(at - 0.5, color=canvas.FAINT, linewidth=0.8)
    axes.axvline(0, color=canvas.INK, linewidth=0.8)
    canvas.segments(axes, [low, high], [y, y], color=canvas.GREY)
    beyond = np.array([point.verdict == "beyond" for point in points])
    axes.plot(gap[~beyond], y[~beyond], "o", ms=2.8, color=canvas.GREY, markerfacecolor="white")
    axes.plot(gap[beyond], y[beyond], "D", ms=3.2, color=canvas.BLUE)
    caption = (
        "Within a method, k grows downward. A full diamond lies surely beyond the frontier. "
        "Methods without neighbours are in the table only."
    )
    return Chart(figure, titles[0], wording.sentences(caption, gap_note(every), explained))

"""The critical-difference diagram, with a row per method so that any number of names fits."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from kpn_cli.metrics.registry import METRICS
from kpn_cli.paper.analysis import MOST_DRAWN, Analysis
from kpn_cli.paper.figures.methods import FILLS, fills, labels
from kpn_cli.paper.ranks import Friedman
from kpn_cli.report import wording
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.canvas import ROW, Chart
from kpn_cli.report.statistics import ALPHA, Values


def cliques(ranks: Values, distance: float) -> list[tuple[int, int]]:
    """The first and last of each longest run of ascending ranks that spans at most `distance`."""
    lasts = (np.searchsorted(ranks, ranks + distance, side="right") - 1).tolist()
    return [(at, last) for at, last in enumerate(lasts) if at < last and lasts.index(last) == at]


def critical_difference(a: Analysis, every: dict[str, Friedman]) -> Chart | None:
    wanted = (a.dataset.metric, "aggregate_diversity")
    tests = {name: test for name, test in every.items() if name in wanted and test.p == test.p}
    if not tests or len(a.rows) > MOST_DRAWN:
        return None
    title, (names, explained) = "Critical differences", labels(a, a.rows)
    heights, top = [ROW * (test.methods + 1) for test in tests.values()], canvas.TOP
    figure = canvas.blank(
        title, f"{a.label}, lists of {a.l}", top + sum(heights) + 0.55 * len(tests)
    )
    left = canvas.margin_for([*names, "CD = 10.00"])
    for (metric, test), height in zip(tests.items(), heights, strict=True):
        order = np.argsort(test.mean_ranks, kind="stable")[: test.methods].tolist()
        ranks, rows, distance = (
            test.mean_ranks[order],
            np.arange(len(order)),
            test.critical_difference,
        )
        axes = canvas.place(figure, left, top, canvas.WIDTH - left - 0.15, height)
        axes.set(xlim=(0.5, max(test.methods, 1 + distance) + 0.5), ylim=(len(order) - 0.5, -1.5))
        axes.yaxis.set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
        for row, name in enumerate([f"CD = {distance:.2f}", *(names[at] for at in order)]):
            color = canvas.INK if row else canvas.GREY
            canvas.write(
                figure, left - 0.08, top + ROW * (row + 0.5), name, ha="right", color=color
            )
        axes.plot([1, 1 + distance], [-1, -1], "|-", color=canvas.GREY)
        canvas.segments(axes, [rows * 0, ranks], [rows, rows], color=canvas.FAINT)
        for first, last in cliques(ranks, distance) if test.p < ALPHA else [(0, len(order) - 1)]:
            x, y = (ranks[first] + ranks[last]) / 2, (first + last) / 2
            size = ranks[last] - ranks[first] + 0.5, last - first + 0.7
            canvas.rectangles(axes, [x], y, *size, facecolor="#0000000d", edgecolor=canvas.GREY)
        colors = fills(a, [a.rows[at] for at in order])
        axes.scatter(ranks, rows, 20, colors, edgecolors=canvas.INK, linewidths=0.7, zorder=3)
        top += height + 0.55
        label = f"mean rank in {METRICS[metric].title} (1 is best)"
        canvas.write(figure, canvas.WIDTH - 0.05, top - 0.2, label, ha="right")
    caption = (
        "Methods in one box are not told apart by Nemenyi's test at the 5% level: their mean "
        "ranks are within the critical difference, CD. With many methods and few seeds, the test "
        "misses all but large differences."
    )
    return Chart(figure, title, wording.sentences(caption, a.averaging, FILLS, explained))

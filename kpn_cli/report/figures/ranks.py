"""The critical-difference diagram, with a row per method so that any number of names fits."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report.analysis import MOST_DRAWN, Analysis
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.canvas import Chart
from kpn_cli.report.run import ACCURACY_METRICS, Values
from kpn_cli.report.statistics import ALPHA
from kpn_cli.report.table import p_value


def cliques(ranks: Values, distance: float) -> list[tuple[int, int]]:
    """The first and last of each longest run of ascending ranks that spans at most `distance`."""
    lasts = (np.searchsorted(ranks, ranks + distance, side="right") - 1).tolist()
    return [(at, last) for at, last in enumerate(lasts) if at < last and lasts.index(last) == at]


def critical_difference(a: Analysis) -> Chart | None:
    wanted = (a.run.first_metric(ACCURACY_METRICS), a.run.first_metric(["aggregate_diversity"]))
    metrics = list(filter(None, wanted)) or a.run.metrics[:1]
    tests = {metric: a.friedman(metric) for metric in metrics}
    tests = {metric: test for metric, test in tests.items() if test.p == test.p}
    if not tests or len(a.methods) > MOST_DRAWN:
        return None
    title, names = f"Critical differences, lists of {a.l}", canvas.labels(a, a.methods)
    heights = [canvas.ROW * (test.methods + 1) for test in tests.values()]
    figure, top = canvas.blank(a, title, 0.5 + sum(heights) + 0.85 * len(tests)), 0.5
    left = canvas.margin_for([*names, "CD = 100.00"])
    for (metric, test), height in zip(tests.items(), heights, strict=True):
        order = np.argsort(test.mean_ranks, kind="stable")[: test.methods].tolist()
        ranks, rows = test.mean_ranks[order], np.arange(len(order))
        distance = test.critical_difference
        p = f"{'' if test.p < 0.0001 else '= '}{p_value(test.p)}"
        canvas.write(figure, left, top + 0.15, f"{METRICS[metric].title}: Friedman's p {p}")
        top += 0.28
        axes = canvas.place(figure, left, top, canvas.WIDTH - left - 0.3, height)
        axes.set(xlim=(0.7, max(test.methods, 1 + distance) + 0.3), ylim=(len(order) - 0.5, -1.5))
        axes.yaxis.set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(15, integer=True, steps=[1, 2, 5, 10]))
        for row, name in enumerate([f"CD = {distance:.2f}", *(names[at] for at in order)]):
            color = canvas.INK if row else canvas.GREY
            y = top + canvas.ROW * (row + 0.5)
            canvas.write(figure, left - 0.08, y, name, ha="right", color=color)
        axes.plot([1, 1 + distance], [-1, -1], "|-", color=canvas.GREY)
        canvas.segments(axes, [rows * 0, ranks], [rows, rows], color=canvas.FAINT)
        groups = cliques(ranks, distance) if test.p < ALPHA else [(0, len(order) - 1)]
        for first, last in groups:
            x, y = (ranks[first] + ranks[last]) / 2, (first + last) / 2
            box = {"facecolor": "#0000000d", "edgecolor": canvas.GREY}
            canvas.rectangles(
                axes, [x], y, ranks[last] - ranks[first] + 0.3, last - first + 0.7, **box
            )
        axes.scatter(ranks, rows, 24, canvas.fills(a, order), edgecolors=canvas.INK, zorder=3)
        top += height + 0.57
        label = "mean rank over seeds (1 is best)"
        canvas.write(figure, (left + canvas.WIDTH) / 2, top - 0.2, label, ha="center")
    caption = (
        "Methods in one box are not told apart by Nemenyi's test at the 5% level: their mean "
        "ranks are within the critical difference, CD. With many methods and few seeds, the test "
        "misses all but large differences."
    )
    return Chart(figure, title, a.note(caption, canvas.FILLS))

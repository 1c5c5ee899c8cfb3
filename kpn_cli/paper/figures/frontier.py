"""nDCG against aggregate diversity, and each setting's gap to the baseline's frontier."""

from typing import Any

import numpy as np

from kpn_cli.paper.equal_diversity import gap_note
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.canvas import Chart
from kpn_cli.report.frontier import frontier_of

# Okabe and Ito's colours. With 11 markers, they tell 66 methods apart.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "s^vD<>PXph*"
_LEGEND_ROW = 0.18


def _style(a: Analysis, method: int) -> dict[str, Any]:
    if method == a.run.baseline:
        return {"color": canvas.INK, "marker": "o", "ms": 4.5, "linewidth": 1.6, "zorder": 3}
    at = method - (method > a.run.baseline)
    style = {"color": _COLORS[at % len(_COLORS)], "marker": _MARKERS[at % len(_MARKERS)]}
    rival = {} if a.roles[method] == "k-PN" else {"linestyle": "--", "markerfacecolor": "white"}
    return style | rival | {"ms": 4.5, "linewidth": 0.9}


def curves(a: Analysis) -> Chart | None:
    if not a.frontier:
        return None
    methods = list(dict.fromkeys(point.method for point in a.frontier if point.method in a.drawn))
    # Random lists lie so far out that they would squeeze every curve into a corner.
    drawn = [at for at in methods if a.roles[at] != "random"]
    names, title = canvas.labels(a, drawn), f"Accuracy against diversity, lists of {a.l}"
    height, legend = max(3.6, _LEGEND_ROW * len(drawn)), canvas.margin_for(names) + 0.45
    figure = canvas.blank(a, title, height + 1.1)
    axes = canvas.place(figure, 0.8, 0.55, canvas.WIDTH - 0.8 - legend, height)
    axes.set(xlabel="aggregate diversity", ylabel="nDCG")
    axes.locator_params("x", nbins=5)
    axes.locator_params("y", nbins=8)
    axes.grid()
    axes.margins(0.08)
    lines = []
    for method in drawn:
        own = [(p.diversity, p.ndcg) for p in a.frontier if p.method == method]
        lines += axes.plot(*np.array(own).T, **_style(a, method))
    base = [point for point in a.frontier if point.method == a.run.baseline]
    x, y = frontier_of(*np.array([(point.diversity, point.ndcg) for point in base]).T)
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    axes.fill_between([left, *x], [y[0], *y], bottom, color="#00000014", linewidth=0)
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set_xticks([tick for tick in axes.get_xticks() if max(left, 0) <= tick <= right])
    ends_first = [base[0], base[-1], *base[1:-1]]
    canvas.name_points(axes, [(f"k = {p.k}", (p.diversity, p.ndcg)) for p in ends_first], 2)
    # Labels are set afterwards, since a legend drops those that start with an underscore.
    key = axes.legend(lines, ["x"] * len(lines), loc="upper left", bbox_to_anchor=(1.01, 1.01))
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set_text(name)
    caption = (
        "Each curve follows one method over its k, in the mean over seeds; up and right is "
        "better. The baseline is black, and the grey area is what it reaches or beats by a choice "
        "of k. k-PN has solid lines and full markers, and other methods dashes and open ones."
    )
    left_out = "Random lists are not drawn." if drawn != methods else ""
    return Chart(figure, title, a.note(caption, left_out))


def gaps(a: Analysis) -> Chart | None:
    points = [p for p in a.frontier if p.gap == p.gap and a.run.methods[p.method].uses_k]
    if not (points := [point for point in points if point.method in a.drawn]):
        return None
    methods = list(dict.fromkeys(point.method for point in points))
    ks = sorted({point.k or 0 for point in points})
    title = f"Gaps to the frontier of {canvas.labels(a, [a.run.baseline])[0]}, lists of {a.l}"
    panel, row = ["nDCG minus the frontier's at equal diversity"], min(0.16 + 0.055 * len(ks), 0.7)
    figure, [axes] = canvas.by_rows(a, title, canvas.labels(a, methods), panel, row)
    steps = (np.arange(len(ks)) - (len(ks) - 1) / 2) * 0.8 / len(ks)
    y = np.array([methods.index(p.method) + steps[ks.index(p.k or 0)] for p in points])
    gap, low, high = np.array([(point.gap, point.low, point.high) for point in points]).T
    for at in range(1, len(methods)):
        axes.axhline(at - 0.5, color=canvas.FAINT, linewidth=0.8)
    axes.axvline(0, color=canvas.INK, linewidth=0.8)
    canvas.segments(axes, [low, high], [y, y], color=canvas.GREY)
    beyond = np.array([point.verdict == "beyond" for point in points])
    axes.plot(gap[~beyond], y[~beyond], "o", ms=3.2, color=canvas.GREY, markerfacecolor="white")
    axes.plot(gap[beyond], y[beyond], "D", ms=3.6, color=canvas.BLUE)
    caption = (
        "Within a method, k grows downward. A full diamond lies surely beyond the frontier. "
        "Methods without neighbours are in the table only."
    )
    return Chart(figure, title, a.note(caption, gap_note(a.frontier)))

"""Our cells against the published ones."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from kpn_cli.metrics.registry import METRICS
from kpn_cli.paper.tables import published_note
from kpn_cli.report import published
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.canvas import Chart

_PER_ROW, _SIDE, _STEP = 3, 1.45, 2.1
_STYLES: dict[str, dict[str, Any]] = {
    "k-PN": {"marker": "o", "color": canvas.BLUE, "ms": 2.6, "mew": 0},
    "other methods": {"marker": "x", "color": canvas.INK, "ms": 3.2, "mew": 0.7},
}


def against_published(a: Analysis, found: list[published.Pair]) -> Chart | None:
    if not (tables := published.by_table(found)):
        return None
    title, height = "Ours against the published cells", 0.75 + _STEP * -(-len(tables) // _PER_ROW)
    figure = canvas.blank(a, title, height)
    for at, pairs in enumerate(tables):
        left, top = 0.75 + _STEP * (at % _PER_ROW), 0.8 + _STEP * (at // _PER_ROW)
        axes = canvas.place(figure, left, top, _SIDE, _SIDE)
        heading = f"Table {pairs[0].table}: {METRICS[pairs[0].metric].title}"
        canvas.write(figure, left + _SIDE / 2, top - 0.13, heading, ha="center", size=8)
        cells = np.array([(pair.published, pair.ours) for pair in pairs])
        is_kpn = np.array([a.roles[pair.method] == "k-PN" for pair in pairs])
        ends = [cells.min(), cells.max()]
        axes.plot(ends, ends, color=canvas.GREY, linewidth=0.6)
        lines = [
            axes.plot(*cells[chosen].T, linestyle="", **style)[0]
            for chosen, style in zip((is_kpn, ~is_kpn), _STYLES.values(), strict=True)
        ]
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    canvas.write(figure, canvas.WIDTH / 2, height - 0.15, "published", ha="center")
    canvas.write(figure, 0.12, height / 2, "ours", ha="center", rotation=90)
    figure.legend(lines, list(_STYLES), loc="upper right", markerscale=1.5)
    caption = "Each point is one method at one list length; on the diagonal, the two agree."
    return Chart(figure, title, f"{caption} {published_note(a, found)}")

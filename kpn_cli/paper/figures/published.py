"""Our cells against the published ones."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from kpn_cli.metrics.registry import METRICS
from kpn_cli.paper import published
from kpn_cli.paper.analysis import Analysis
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.canvas import Chart
from kpn_cli.report.gains import samples

# In inches: a panel's side, and the steps from one panel to the next.
_SIDE, _ACROSS, _DOWN = 1.1, 1.65, 1.8
_STYLES: dict[str, dict[str, Any]] = {
    "k-PN": {"marker": "o", "color": canvas.BLUE, "ms": 2.6, "mew": 0},
    "other methods": {"marker": "x", "color": canvas.INK, "ms": 3.2, "mew": 0.7},
}


def against_published(a: Analysis, found: list[published.Pair]) -> Chart | None:
    if not (tables := published.by_table(found)):
        return None
    title, height = "Ours against the published cells", 0.8 + _DOWN * -(-len(tables) // 2)
    figure = canvas.blank(title, a.label, height)
    for at, pairs in enumerate(tables):
        left, top = 0.62 + _ACROSS * (at % 2), 0.85 + _DOWN * (at // 2)
        axes = canvas.place(figure, left, top, _SIDE, _SIDE)
        heading = f"Table {pairs[0].table}\n{METRICS[pairs[0].metric].title}"
        canvas.write(figure, left + _SIDE / 2, top - 0.2, heading, ha="center")
        values = np.array([(pair.published, pair.ours) for pair in pairs])
        is_kpn = np.array([samples(pair.method) for pair in pairs])
        ends = [values.min(), values.max()]
        axes.plot(ends, ends, color=canvas.GREY, linewidth=0.6)
        marks = [
            axes.plot(*values[chosen].T, linestyle="", **style)[0]
            for chosen, style in zip((is_kpn, ~is_kpn), _STYLES.values(), strict=True)
        ]
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(2, steps=[1, 2, 5, 10]))
    canvas.write(figure, canvas.WIDTH / 2, height - 0.35, "published", ha="center")
    canvas.write(figure, 0.1, height / 2, "ours", ha="center", rotation=90)
    canvas.legend(figure, marks, list(_STYLES), columns=2)
    caption = "Each point is one method at one list length; on the diagonal, the two agree."
    return Chart(figure, title, f"{caption} {published.note(found)}")

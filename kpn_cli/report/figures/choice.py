"""The figures that help to choose."""

from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, NullLocator

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.canvas import Chart
from kpn_cli.report.picks import means, spread_column
from kpn_cli.report.run import Results
from kpn_cli.report.slices import sliced
from kpn_cli.report.table import ReportTable
from kpn_cli.report.trade_off import TradeOff, shares

_SHADES = ("#08306b", "#2b7bba", "#9ecae1", "#f2e6c9")
_LONGEST_LABEL = 2.9


def _mark(number: int) -> dict[str, Any]:
    """Open shapes, so that marks in the same place all show."""
    color, marker = canvas.COLORS[number], canvas.MARKERS[number]
    return {"marker": marker, "color": color, "mfc": "none", "ms": 7, "mew": 1.4, "linestyle": ""}


def picks(dataset: Results) -> Chart | None:
    rows, metric = dataset.featured, METRICS[dataset.metric]
    spread = (
        spread_column(dataset, means(dataset, rows, dataset.spread)) if dataset.spread else None
    )
    if not (spread and dataset.overall and len({row.key for row in rows}) > 1):
        return None
    x, y = np.array(spread.values), means(dataset, rows, dataset.metric)
    if not np.min([x, y]) > 0:
        return None
    titles = "The picks on the test part", f"{dataset.label}, lists of {dataset.l}"
    figure, axes = canvas.plane(titles, str(spread.title), metric.title, 1.6, len(rows))
    marks = [axes.plot(x[at], y[at], clip_on=False, **_mark(at))[0] for at in range(len(rows))]
    axes.set(xlim=(0, x.max() * 1.1), ylim=(0, y.max() * 1.15))
    names, numbered = canvas.short_names([row.label() for row in rows], _LONGEST_LABEL)
    canvas.legend(figure, marks, names)
    better = f"{'Down' if metric.lower_is_better else 'Up'} and right is better."
    return Chart(figure, titles[0], wording.sentences(better, numbered))


def backtest(dataset: Results) -> Chart | None:
    rows, title = dataset.featured, METRICS[dataset.metric].title
    windows, values = sliced(dataset, "windows", rows)
    if len(windows) < 2 or not np.nanmax(values, initial=0) > 0:
        return None
    titles = "The picks in each window", f"{dataset.label}, lists of {dataset.l}"
    figure, axes = canvas.plane(titles, "the window's start", title, 1.6, len(rows))
    line: dict[str, Any] = {"linestyle": "-", "lw": 0.8, "ms": 5}
    styles = (_mark(at) | line for at in range(len(rows)))
    marks = [
        axes.plot(y, clip_on=False, **style)[0] for y, style in zip(values.T, styles, strict=True)
    ]
    ticks = range(0, len(windows), -(-len(windows) // (4 if len(windows[0]["start"]) == 10 else 2)))
    axes.set_xticks(ticks, [windows[at]["start"][:16] for at in ticks])
    axes.set(xlim=(-0.4, len(windows) - 0.6), ylim=(0, np.nanmax(values) * 1.15))
    names, numbered = canvas.short_names([row.label() for row in rows], _LONGEST_LABEL)
    canvas.legend(figure, marks, names)
    return Chart(figure, titles[0], wording.sentences("Each window has its own fit.", numbered))


def trade_off(dataset: Results, found: TradeOff) -> Chart | None:
    x, y, title = found.evenness, found.accuracy, METRICS[dataset.metric].title
    # Poor settings would squeeze those worth a look into a corner.
    drawn = (y >= 0.75 * np.nanmax(y)) & (x > 0)
    if not (line := [at for at in found.unbeaten if drawn[at]]):
        return None
    seed = f", seed {found.seed}" * (found.seed is not None and len(dataset.seeds) > 1)
    titles = (
        f"The trade-off on the {found.part} part",
        f"{dataset.label}, lists of {dataset.l}{seed}",
    )
    offered, base = shares(found), dataset.config.family(dataset.config.baseline)
    spread = str(spread_column(dataset, found.spread).title)
    figure, axes = canvas.plane(titles, spread, title, 2.4, len(offered) + 2)
    if x[drawn].max() > 8 * x[drawn].min():
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_locator=NullLocator())
        axes.xaxis.set_major_formatter("{x:g}")
    of_base = drawn & np.array([one.family == base for one in found.settings])
    axes.scatter(x[drawn & ~of_base], y[drawn & ~of_base], 6, "#b5b5b5", linewidths=0)
    crosses = axes.scatter(x[of_base], y[of_base], 10, canvas.GREY, marker="x", linewidths=0.6)
    joined: list[Any] = axes.plot(x[line], y[line], ".-", color=canvas.INK, ms=3.5, linewidth=0.8)
    marks = [axes.plot(x[at], y[at], **_mark(number))[0] for number, at in enumerate(offered)]
    axes.margins(0.07)
    labels = [f"loss of {text}: {found.settings[at].family}" for at, text in offered.items()]
    labels += ["nothing beats these on both axes"]
    # A search may have tried none of the baseline's settings on all users.
    if of_base.any():
        joined, labels = [*joined, crosses], [*labels, f"settings of {base}"]
    names, numbered = canvas.short_names(labels, _LONGEST_LABEL)
    canvas.legend(figure, [*marks, *joined], names)
    cut = f"Those below 75% of the best {title} are not drawn." * (not drawn.all())
    return Chart(figure, titles[0], wording.sentences("Each dot is a setting.", cut, numbered))


def spread(dataset: Results, table: ReportTable) -> Chart:
    roles, _, *bands = table.columns
    names, numbered = canvas.short_names(list(roles.values), 1.1)
    titles = "Where listings go, head to tail", f"{dataset.label}, lists of {dataset.l}"
    # The empty row makes room for the legend.
    figure, [axes] = canvas.by_rows(titles, ["", *names], ["share of listings, in percent"], 0.3)
    rows, left = np.arange(len(names)) + 1, np.zeros(len(names))
    for at, (band, shade) in enumerate(zip(bands, _SHADES, strict=True)):
        widths = 100 * np.nan_to_num(band.values)
        axes.barh(rows, widths, 0.75, left, color=shade, edgecolor=canvas.GREY, linewidth=0.4)
        style = {"color": "white" if at < 2 else canvas.INK, "va": "center", "ha": "center"}
        for row in np.flatnonzero(widths >= 9).tolist():
            axes.text(left[row] + widths[row] / 2, row + 1, f"{widths[row]:.0f}", style, size=7.5)
        left += widths
    axes.set_xlim(0, 100)
    axes.spines["left"].set_visible(False)
    place = (0.5, 1 - (canvas.TOP + 0.13) / figure.get_figheight())
    keys, labels = axes.patches[:: len(names)], [str(band.title) for band in bands]
    figure.legend(keys, labels, loc="center", bbox_to_anchor=place, ncols=4, handlelength=1)
    return Chart(figure, titles[0], wording.sentences(table.note, numbered))

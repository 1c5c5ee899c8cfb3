"""The figures that help to choose. They fit a phone, and one column of a paper."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from kpn_cli.report.best_tables import at_losses, unbeaten_places
from kpn_cli.report.comparison import Comparison
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.canvas import NARROW, Chart
from kpn_cli.report.table import Table

_SHADES = ("#08306b", "#2b7bba", "#9ecae1", "#f2e6c9")
_MOST_NAMED = 9


def _plane(c: Comparison, title: str, height: float) -> tuple[Figure, Axes]:
    figure = canvas.blank(c.a, title, height + 1, NARROW)
    axes = canvas.place(figure, 0.68, 0.52, NARROW - 0.8, height)
    axes.set(xlabel=c.spread_title, ylabel=c.title)
    axes.locator_params(nbins=4)
    axes.grid()
    return figure, axes


def picks(c: Comparison) -> Chart | None:
    places: dict[tuple[float, float], list[str]] = {}
    for label, key in c.featured.items():
        places.setdefault((c.spread[key], c.accuracy[key]), []).append(label)
    if len(places) < 2 or not np.min(list(places)) > 0:
        return None
    title = f"The picks, lists of {c.l}"
    figure, axes = _plane(c, title, 1.9)
    for place, labels in places.items():
        style = ("D", canvas.BLUE) if labels[0] in c.picks else ("o", canvas.INK)
        axes.plot(*place, marker=style[0], color=style[1], ms=6)
    right, top = np.max(list(places), axis=0)
    axes.set(xlim=(0, right * 1.25), ylim=(0, top * 1.3))
    names = (",\n".join(canvas.shortened(n, 1.3) for n in own) for own in places.values())
    canvas.name_points(axes, list(zip(names, places, strict=True)), len(places))
    return Chart(figure, title, "Up and right is better.")


def trade_off(c: Comparison) -> Chart | None:
    if not c.pool:
        return None
    y, x = c.pool.accuracy.mean(axis=0), c.pool.spread.mean(axis=0)
    # Poor settings would squeeze those worth a look into a corner.
    drawn = (y >= np.nan_to_num(y).max() / 2) & (x > 0)
    numbers = {at: n for n, at in enumerate(unbeaten_places(c.pool), 1) if drawn[at]}
    if not numbers:
        return None
    config, line = c.a.run.config, list(numbers)
    families, base = [config.family(n) for n, _ in c.pool.settings], config.family(config.baseline)
    title = f"The trade-off on the {'validation' if config.choose else 'test'} part"
    figure, axes = _plane(c, title, 3)
    if x[drawn].max() > 8 * x[drawn].min():
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_locator=NullLocator())
        axes.xaxis.set_major_formatter("{x:g}")
    own = drawn & (np.array(families) == base)
    axes.scatter(x[drawn & ~own], y[drawn & ~own], 7, "#b5b5b5", linewidths=0)
    axes.scatter(x[own], y[own], 11, canvas.INK, marker="x", linewidths=0.6)
    axes.plot(x[line], y[line], "D-", color=canvas.BLUE, ms=3.2, linewidth=1.2)
    axes.margins(0.1, 0.14)
    # The names stand right of the line, where no setting can be.
    axes.set_xlim(right=axes.transData.inverted().transform(axes.transAxes.transform((1.28, 0)))[0])
    offered = at_losses(c.pool).settings
    wanted = [at for at in line if c.pool.settings[at] in offered]
    evenly = line[:: len(line) // _MOST_NAMED + 1]
    named = list(dict.fromkeys([line[0], line[-1], *wanted, *evenly]))[:_MOST_NAMED]
    named.sort(key=line.index)
    texts = [(f"{numbers[i]} {canvas.shortened(families[i], 0.8)}", (x[i], y[i])) for i in named]
    canvas.name_points(axes, texts, len(texts))
    caption = (
        f"Each mark is a setting, and crosses are {base}'s. The line joins those that nothing "
        "beats on both axes, numbered as in their table."
    )
    cut = "" if drawn.all() else f" Settings below half the best {c.title} are not drawn."
    return Chart(figure, title, caption + cut)


def spread(c: Comparison, table: Table | None) -> Chart | None:
    if table is None:
        return None
    labels, *bands = table.columns
    names = [canvas.shortened(name, 1.1) for name in labels.values]
    title, axis = "Where listings go, head to tail", "share of listings, in percent"
    figure, [axes] = canvas.by_rows(c.a, title, ["", *names], [axis], 0.3, 0.2, NARROW)
    rows, left = np.arange(len(names)) + 1, np.zeros(len(names))
    for at, (band, shade) in enumerate(zip(bands, _SHADES, strict=True)):
        shares = 100 * np.nan_to_num(band.values)
        axes.barh(rows, shares, 0.75, left, color=shade, edgecolor=canvas.GREY, linewidth=0.4)
        for row in np.flatnonzero(shares >= 9).tolist():
            style = {"color": "white" if at < 2 else canvas.INK, "size": 7.5, "va": "center"}
            axes.text(
                left[row] + shares[row] / 2, row + 1, f"{shares[row]:.0f}", style, ha="center"
            )
        left += shares
    axes.set_xlim(0, 100)
    place = (0.5, 1 - 0.68 / figure.get_figheight())
    keys, titles = axes.patches[:: len(names)], [str(band.title) for band in bands]
    figure.legend(
        keys,
        titles,
        loc="center",
        bbox_to_anchor=place,
        ncols=4,
        fontsize=8,
        handlelength=1,
        columnspacing=1,
    )
    return Chart(figure, title, table.note)

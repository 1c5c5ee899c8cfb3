"""The page's two figures, from the committed results. Neither relies on hue."""

from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kpn_cli.paper.cells import LENGTHS
from kpn_cli.report.figures.canvas import BLUE, FAINT, GREY, INK, ORANGE, styled
from kpn_cli.report.run import Results, load_run
from kpn_cli.report.statistics import estimate
from reproduction.claims import Cells
from reproduction.runs import DATASETS
from reproduction.search import Outcome, choose, curve, outcomes

LENGTH = 10
_BARS = (
    ("k-NN, chosen per prediction", "paper", "k-NN", "white"),
    ("k-NN, chosen once per user", "like-for-like", "k-NN", "#bdbdbd"),
    ("k-PN, chosen once per user", "like-for-like", "k-PN", BLUE),
    ("uniform, chosen once per user", "like-for-like", "U", "white"),
)
_PANELS = {
    "aggregate_diversity": ("aggregate diversity", ".3f"),
    "f1_pooled": ("F1", ".4f"),
}
_LINES = (
    (INK, "-", "o"),
    (INK, "--", "s"),
    (BLUE, "-", "^"),
    (BLUE, "--", "v"),
    (ORANGE, "-", "D"),
    (GREY, "-", "P"),
)


def write_figures(reference: Path) -> None:
    with styled():
        for name, figure in (("scope", scope(reference)), ("frontier", frontier(reference))):
            figure.savefig(reference / f"{name}.png", dpi=170, metadata={"Software": None})


def scope(reference: Path) -> Figure:
    cells = pd.read_csv(reference / "cells.csv")
    figure = Figure(figsize=(7.4, 4.2), layout="constrained")
    figure.suptitle(
        "Most of k-PN's lead over k-NN appears with no sampling at all", weight="bold", size=11
    )
    figure.supxlabel(
        f"Top-{LENGTH} lists; means over k and 10 seeds, with 95% intervals. k-PN is the mean of "
        "the paper's nine methods.\nThe published tables seem to compare the first bar with the "
        "third: that is our inference.",
        size=8,
        color=GREY,
    )
    for dataset, row in zip(DATASETS, figure.subplots(2, 2, sharey=True), strict=True):
        for axes, (metric, (title, digits)) in zip(row, _PANELS.items(), strict=True):
            for at, (_, run, group, fill) in enumerate(_BARS):
                values = Cells.of(cells, run, dataset).values(metric, group)
                mean, _, high = estimate(values[:, LENGTHS.index(LENGTH)])
                hatch = "////" if group == "U" else None
                axes.barh(at, mean, 0.7, xerr=high - mean, color=fill, edgecolor=GREY, hatch=hatch)
                axes.text(float(high), at, f"  {mean:{digits}}", va="center", size=8)
            axes.set_title(f"{dataset}: {title}", loc="left", size=9)
            axes.set_yticks(range(len(_BARS)), [bar[0] for bar in _BARS], size=8.5)
            axes.set_ylim(len(_BARS) - 0.4, -0.6)
            axes.margins(x=0.22)
            axes.xaxis.set_major_locator(MaxNLocator(4))
    return figure


def frontier(reference: Path) -> Figure:
    fresh = load_run(reference / "frontier")
    found = outcomes(choose(load_run(reference / "choosing")), fresh)
    figure = Figure(figsize=(7.4, 4.6), layout="constrained")
    figure.suptitle(
        "Each model's k-NN over k (lines), and its chosen k-PN (hollow)", weight="bold", size=11
    )
    for axes, dataset in zip(figure.subplots(1, 2), fresh.datasets, strict=True):
        _curves(axes, dataset, [one for one in found if one.choice.dataset == dataset.name])
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, handlelength=3
    )
    return figure


def _curves(axes: Axes, dataset: Results, chosen: list[Outcome]) -> None:
    for one, (color, dashes, marker) in zip(chosen, _LINES, strict=True):
        model = one.choice.model
        axes.plot(one.diversity, one.ndcg, marker, ms=8, mfc="white", mec=color, zorder=3)
        line = curve(dataset, f"{model} k-NN").mean(axis=0)
        axes.plot(*line, color=color, ls=dashes, marker=marker, ms=2.8, lw=0.9, label=model)
    level = dataset.methods["popular"].mean("ndcg", LENGTH)
    axes.axhline(level, color=GREY, ls=":", lw=1, label="most popular items")
    axes.set_title(dataset.name, loc="left", size=9)
    axes.set(xlabel=f"aggregate diversity at {LENGTH}", ylabel=f"nDCG at {LENGTH}")
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.grid(color=FAINT)

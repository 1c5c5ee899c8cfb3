"""Bars by method: the paper's Figures 3, 6 and 8, and the error decomposition."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from kpn_cli.experiment.trials import Trial
from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import Tally
from kpn_cli.paper import from_splits
from kpn_cli.paper.analysis import Analysis
from kpn_cli.paper.figures.methods import FILLS, fills, labels
from kpn_cli.paper.published import Pair
from kpn_cli.report import wording
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.canvas import Chart
from kpn_cli.report.paired import StoredLists
from kpn_cli.report.rows import Row
from kpn_cli.report.statistics import Values, estimate
from kpn_cli.report.table import EMPTY, decimals


def _bars(
    a: Analysis,
    title: str,
    methods: Sequence[Row],
    panels: Mapping[str, Values],
    meaning: str,
    pairs: Sequence[Pair] = (),
) -> Chart | None:
    """`panels` are [seed, method], by their axis label. None if all values are empty."""
    if all(np.isnan(samples).any(axis=0).all() for samples in panels.values()):
        return None
    (names, explained), rows = labels(a, methods), np.arange(len(methods))
    theirs = {pair.method: pair.published for pair in pairs if pair.l == a.l}
    published = np.array([theirs.get(method, np.nan) for method in methods])
    sides = {"ours": 0.6, "published": 1.2} if theirs else {"": 0.6}
    figure, found = canvas.by_rows(
        (title, a.label), names, list(panels), right=max(sides.values()) + 0.05
    )
    for axes, samples in zip(found, panels.values(), strict=True):
        mean, low, high = estimate(samples)
        sizes, colors, form = np.nan_to_num(mean), fills(a, methods), decimals(mean)
        canvas.rectangles(
            axes, sizes / 2, rows, sizes, 0.66, facecolor=colors, edgecolor=canvas.INK
        )
        canvas.segments(axes, [low, high], [rows, rows], color="white", linewidth=2.2)
        canvas.segments(axes, [low, high], [rows, rows], linewidth=1)
        axes.plot(published, rows, "D", color=canvas.ORANGE, mec=canvas.INK, ms=4, mew=0.5)
        end = np.nanmax([sizes, high, published])
        axes.set_xlim(min(np.fmin(sizes, low).min(), 0), 1.05 * end if end > 0 else 1)
        # The numbers stand in columns, where none can be taken for another mark's.
        inches, place = axes.get_position().width * canvas.WIDTH, axes.get_yaxis_transform()
        for (side, right), values in zip(sides.items(), (mean, published), strict=False):
            texts = [side, *(f"{value:{form}}" if value == value else EMPTY for value in values)]
            for row, text in enumerate(texts, -1):
                axes.text(
                    1 + right / inches,
                    row,
                    text,
                    transform=place,
                    ha="right",
                    va="center",
                    size=7.5,
                )
    lines = "Lines are 95% t intervals over seeds." * bool(a.intervals)
    marks = "Diamonds are the published values." * bool(theirs)
    return Chart(
        figure, title, wording.sentences(meaning, a.averaging, lines, marks, FILLS, explained)
    )


def _metric_bars(
    a: Analysis, title: str, metric: str, rows: Sequence[Row], pairs: Sequence[Pair]
) -> Chart | None:
    if not rows or metric not in a.run.metrics:
        return None
    panel = {METRICS[metric].title: a.by_seed(metric, rows)[..., 0]}
    pairs = [pair for pair in pairs if pair.metric == metric]
    return _bars(a, f"{title}, lists of {a.l}", rows, panel, wording.definitions([metric]), pairs)


def overlap(a: Analysis, pairs: Sequence[Pair]) -> Chart | None:
    others = [row for row in a.drawn if row is not a.baseline]
    return _metric_bars(a, "Figure 3. Overlap", "overlap", others, pairs)


def f1(a: Analysis, metric: str, pairs: Sequence[Pair]) -> Chart | None:
    title = f"Figure 8. {wording.capitalized(METRICS[metric].title)}"
    return _metric_bars(a, title, metric, a.drawn, pairs)


def transitions(a: Analysis, rows: Sequence[Row], l: int) -> dict[str, Values]:
    """By metric, [seed, method]: the shares of head that becomes tail and the reverse, over k."""
    lists, metrics = StoredLists(a.dataset.record, [l]), ("mobility_down", "mobility_up")

    def measure(trial: Trial) -> Trial:
        tallies = [
            Tally(window.truth, window.lists.read(index), window.evaluated(trial.setting.k))
            for window, index in lists.of([trial])
        ]
        figures = {
            (name, l): fmean(METRICS[name].value(tally)[0] for tally in tallies) for name in metrics
        }
        return trial._replace(metrics=figures)

    measured = [Row(row.name, row.seeds, [*map(measure, row.trials)]) for row in rows]
    return {name: a.by_seed(name, measured, [l])[..., 0] for name in metrics}


def mobility(a: Analysis) -> Chart | None:
    if not a.dataset.record.splits:
        return None
    l = a.dataset.nearest_length(100)
    panels = {METRICS[name].title: one for name, one in transitions(a, a.drawn, l).items()}
    meaning = wording.definitions(["mobility_down", "mobility_up"])
    return _bars(a, f"Figure 6. Mobility, lists of {l}", a.drawn, panels, meaning)


def errors(a: Analysis, found: Sequence[from_splits.Errors]) -> Chart | None:
    if not (drawn := [one for one in found if one.method in a.drawn]):
        return None
    panels = {}
    for part in ("own", "shared", "rmse"):
        by_method = from_splits.errors_by_method(drawn, part)
        panels[from_splits.ERROR_PARTS[part][0]] = np.array([*by_method.values()]).T
    return _bars(a, "Error decomposition", list(by_method), panels, from_splits.ERRORS_BASIS)

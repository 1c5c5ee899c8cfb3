"""Bars by method: the paper's Figures 3, 6 and 8."""

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import from_splits, wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.figures import canvas
from kpn_cli.report.figures.bars import bar_chart
from kpn_cli.report.figures.canvas import Chart


def overlap(a: Analysis) -> Chart | None:
    if "overlap" not in a.run.metrics:
        return None
    title = f"Overlap with {canvas.labels(a, [a.run.baseline])[0]}, lists of {a.l}"
    panel = {
        "share of the baseline's listed items": a.dataset.by_seed("overlap")[:, a.others, a.at]
    }
    meaning = "The share of the items in the baseline's lists that a method lists too."
    return bar_chart(a, title, a.others, panel, meaning)


def f1(a: Analysis, metric: str) -> Chart | None:
    title = f"{wording.heading(metric)}, lists of {a.l}"
    panel = {METRICS[metric].title: a.dataset.by_seed(metric)[..., a.at]}
    return bar_chart(a, title, a.methods, panel, "")


def mobility(a: Analysis) -> Chart | None:
    l = a.dataset.lengths[a.dataset.nearest_length(100)]
    moves, title = from_splits.transitions(a.run, a.splits, l), f"Mobility, lists of {l}"
    panels = {"head that becomes tail": moves[..., 0], "tail that becomes head": moves[..., 1]}
    meaning = (
        "Transition probabilities from the head of the ratings, the most rated fifth of the "
        "items, to the head of the lists, the most listed fifth. The rest of each group stays. "
        "An item that is never listed is tail."
    )
    return bar_chart(a, title, a.methods, panels, meaning)

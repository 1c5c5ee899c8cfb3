"""The tables that compare methods over seeds. Each is None where the run cannot fill it."""

from collections.abc import Sequence

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.frontier import Point
from kpn_cli.report.gains import gain, kpn_methods
from kpn_cli.report.statistics import FEWEST_SEEDS, Estimate, estimate
from kpn_cli.report.table import Column, Table, best_rows, decimals
from kpn_cli.report.tables import k_column, method_columns, metric_columns, nemenyi_mark

_GAPS = (
    "A gap is a setting's nDCG minus the frontier's at the same aggregate diversity, per seed. "
    "Margins are 95% t intervals over seeds, Bonferroni-corrected for the {} with a gap. "
    "A setting that is more diverse than the frontier's end, in any seed, has none."
)


def overview(a: Analysis) -> Table:
    columns = method_columns(a.run, a.methods)
    for metric in dict.fromkeys([*a.run.main_metrics, *a.run.metrics]):
        found = estimate(a.dataset.by_seed(metric)[..., a.at])
        title = wording.short_title(metric) if metric in a.run.main_metrics else None
        best = best_rows(found.mean, METRICS[metric].lower_is_better)
        form, marked = decimals(found.mean), a.differing(metric, a.at)
        columns.append(Column(metric, title, found.mean, form, found.interval, best, marked))
    title, note = f"{a.label}, lists of {a.l}", a.note(a.averaging, a.intervals)
    return Table(f"{a.dataset.tables}/summary", title, note, columns, nemenyi_mark(a.run))


def gains(a: Analysis, l: int | None, metrics: Sequence[str] = ()) -> Table | None:
    """At one list length, or over all. Only `metrics` are shown, if any are given."""
    others, kpn = a.others, a.kpn
    together = "all k-PN" if kpn == kpn_methods(a.run) else "k-PN, same model"
    if not others:
        return None
    groups, columns = [[at] for at in others], method_columns(a.run, others)
    if len(kpn) > 1:
        groups.append(kpn)
        for at, column in enumerate(columns):
            own = {method_columns(a.run, [method])[at].values[0] for method in kpn}
            label = together if at == 0 else own.pop() if len(own) == 1 else "mixed"
            columns[at] = Column(column.key, column.title, [*column.values, label])
    for metric in metrics or dict.fromkeys([*a.run.main_metrics, *a.run.metrics]):
        found = Estimate(*np.array([gain(a.run, a.dataset, metric, g, l) for g in groups]).T)
        sure = np.flatnonzero((found.low > 0) | (found.high < 0)).tolist()
        marked = sure if len(a.dataset.seeds) >= FEWEST_SEEDS else []
        title, best = wording.short_title(metric), best_rows(found.mean)
        columns.append(Column(metric, title, found.mean, "+.1f", found.interval, best, marked))
    lengths = f"lists of {l}" if l else "mean of all list lengths"
    meaning = "Above 0 is better, which for the Gini coefficient and overlap means lower."
    return Table(
        f"{a.dataset.tables}/{'gains' if l else 'gains_all_lengths'}",
        f"Gains over {a.baseline_name} in percent on {a.label}, {lengths}",
        a.note(meaning, a.averaging, a.intervals),
        columns,
        "its interval excludes 0, with no correction for the number of cells.",
    )


def too_few_seeds(a: Analysis) -> str:
    if len(a.dataset.seeds) >= FEWEST_SEEDS:
        return ""
    return (
        f"With {a.over_seeds}, tests over seeds give no p-value: they need at least {FEWEST_SEEDS}."
    )


def friedman(a: Analysis) -> Table | None:
    if len(a.methods) < 2:
        return None
    tests = [a.friedman(metric) for metric in a.run.metrics]
    distances = [test.critical_difference for test in tests]
    columns = [
        *metric_columns(a.run.metrics),
        Column("l", None, [a.l] * len(tests)),
        Column("seeds", "seeds", [test.seeds for test in tests], "d"),
        Column("methods", "methods", [test.methods for test in tests], "d"),
        Column("statistic", "statistic", [test.statistic for test in tests], ".2f"),
        Column("p", "p", [test.p for test in tests], "p"),
        Column("critical_difference", "critical difference", distances, ".2f"),
    ]
    note = "Each seed is one block, and holds each method's mean over k."
    title = f"Friedman's test on {a.label}, lists of {a.l}"
    return Table(f"{a.dataset.tables}/friedman", title, a.note(note, too_few_seeds(a)), columns)


def nemenyi(a: Analysis) -> Table | None:
    if len(a.methods) < 2 or too_few_seeds(a):
        return None
    rows = [(metric, method) for metric in a.run.metrics for method in a.methods]
    p = np.concatenate([a.friedman(metric).nemenyi() for metric in a.run.metrics])
    ranks = [a.friedman(metric).mean_ranks[method] for metric, method in rows]
    columns = [
        *metric_columns([metric for metric, _ in rows]),
        *method_columns(a.run, [method for _, method in rows]),
        Column("mean_rank", "mean rank", ranks, ".2f"),
    ]
    for other, name in enumerate(a.dataset.methods):
        differing = {metric: a.friedman(metric).differing_from(other) for metric in a.run.metrics}
        marked = [at for at, (metric, method) in enumerate(rows) if method in differing[metric]]
        columns.append(Column(name, name, p[:, other], "p", marked=marked))
    return Table(
        f"{a.dataset.tables}/nemenyi",
        f"Nemenyi's p-values on {a.label}, lists of {a.l}",
        a.note("Rank 1 is the best method in a seed."),
        columns,
        "p < 0.05, and Friedman's test rejects too.",
        csv_form=".6g",
    )


def gap_note(points: Sequence[Point]) -> str:
    return _GAPS.format(wording.counted(sum(p.gap == p.gap for p in points), "setting"))


def frontier(a: Analysis) -> Table | None:
    title = f"Gaps to the frontier of {a.baseline_name} on {a.label}, lists of {a.l}"
    return _gap_table(a, a.frontier, "frontier", title)


def control_frontier(a: Analysis) -> Table | None:
    title = f"Sampling alone: k-PN against k-NN with the same model on {a.label}, lists of {a.l}"
    return _gap_table(a, a.control_frontier, "frontier_controls", title)


def _gap_table(a: Analysis, points: Sequence[Point], name: str, title: str) -> Table | None:
    if not points:
        return None
    diversity, ndcg, gap, low, high = np.array(
        [(p.diversity, p.ndcg, p.gap, p.low, p.high) for p in points]
    ).T
    sure = [at for at, point in enumerate(points) if point.verdict in ("beyond", "behind")]
    against = [a.dataset.methods[point.against] for point in points]
    columns = [
        *method_columns(a.run, [point.method for point in points]),
        Column("kpn", None, [int(a.roles[point.method] == "k-PN") for point in points]),
        Column("against", None if set(against) == {a.baseline_name} else "against", against),
        k_column([point.k for point in points]),
        Column("l", None, [a.l] * len(points)),
        Column("aggregate_diversity", "diversity", diversity, decimals(diversity)),
        Column("ndcg", "nDCG", ndcg, decimals(ndcg)),
        Column("gap", "gap", gap, f"+{decimals(ndcg)}", (low, high), best_rows(gap), sure),
        Column("verdict", "verdict", [point.verdict for point in points]),
    ]
    note = a.note(gap_note(points))
    return Table(f"{a.dataset.tables}/{name}", title, note, columns, "its interval excludes 0.")

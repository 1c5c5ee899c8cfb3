"""The tables that compare methods over seeds. Each is None where the run cannot fill it."""

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.analysis import MOST_DRAWN, Analysis
from kpn_cli.report.gains import gain_of, kpn_methods
from kpn_cli.report.statistics import FEWEST_SEEDS, Estimate, estimate
from kpn_cli.report.table import Column, Table, best_rows, decimals
from kpn_cli.report.tables import method_columns, metric_columns


def overview(a: Analysis) -> Table:
    columns = method_columns(a.run, a.methods)
    for metric in dict.fromkeys([*a.run.main_metrics, *a.run.metrics]):
        found = estimate(a.dataset.by_seed(metric)[..., a.at])
        title, form = wording.short_title(metric), decimals(found.mean)
        best = best_rows(found.mean, METRICS[metric].lower_is_better)
        columns.append(Column(metric, title, found.mean, form, found.interval, best))
    title, note = f"Summary of {a.label}, lists of {a.l}", a.note(a.averaging, a.intervals)
    return Table(f"{a.dataset.tables}/summary", title, note, columns)


def gains(a: Analysis, l: int | None) -> Table | None:
    """At one list length, or over all."""
    others, kpn = a.others, a.kpn
    together = "all k-PN" if kpn == kpn_methods(a.run) else "k-PN, same model"
    if not others:
        return None
    groups, columns = [[at] for at in others], method_columns(a.run, others)
    lengths = [a.dataset.lengths.index(l)] if l else slice(None)
    if len(kpn) > 1:
        groups.append(kpn)
        for at, column in enumerate(columns):
            own = {method_columns(a.run, [method])[at].values[0] for method in kpn}
            label = together if at == 0 else own.pop() if len(own) == 1 else "mixed"
            columns[at] = Column(column.key, column.title, [*column.values, label])
    for metric in dict.fromkeys([*a.run.main_metrics, *a.run.metrics]):
        values, base = a.dataset.by_seed(metric)[..., lengths], a.run.baseline
        each = [gain_of(values[:, g].mean(axis=1), values[:, base], metric) for g in groups]
        found = Estimate(*np.array(each).T)
        title, best = wording.short_title(metric), best_rows(found.mean)
        columns.append(Column(metric, title, found.mean, "+.1f", found.interval, best))
    which = f"lists of {l}" if l else "mean of all list lengths"
    meaning = "Above 0 is better, which for the Gini coefficient and overlap means lower."
    return Table(
        f"{a.dataset.tables}/{'gains' if l else 'gains_all_lengths'}",
        f"Gains over {a.baseline_name} in percent on {a.label}, {which}",
        a.note(meaning, a.averaging, a.intervals),
        columns,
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
    note = f"Each seed is a block of the methods' means over k. A p-value takes {FEWEST_SEEDS}."
    title = f"Friedman's test on {a.label}, lists of {a.l}"
    return Table(f"{a.dataset.tables}/friedman", title, a.note(note), columns)


def nemenyi(a: Analysis) -> Table | None:
    if not 2 <= len(a.methods) <= MOST_DRAWN or len(a.dataset.seeds) < FEWEST_SEEDS:
        return None
    rows = [(metric, method) for metric in a.run.metrics for method in a.methods]
    tests = [a.friedman(metric) for metric in a.run.metrics]
    p = np.concatenate([test.nemenyi() for test in tests])
    ranks = np.concatenate([test.mean_ranks for test in tests])
    columns = [
        *metric_columns([metric for metric, _ in rows]),
        *method_columns(a.run, [method for _, method in rows]),
        Column("mean_rank", "mean rank", ranks, ".2f"),
    ]
    columns += [Column(name, name, p[:, at], "p") for at, name in enumerate(a.dataset.methods)]
    title = f"Nemenyi's p-values on {a.label}, lists of {a.l}"
    note = "Rank 1 is the best in a seed."
    return Table(f"{a.dataset.tables}/nemenyi", title, a.note(note), columns, csv_form=".6g")

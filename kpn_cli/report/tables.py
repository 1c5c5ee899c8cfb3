"""The tables that every run writes."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from kpn_cli.experiment.tuning import CHOICE_METRICS
from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.paired import PairedTest
from kpn_cli.report.run import DatasetResults, Run
from kpn_cli.report.table import Column, Table, as_csv, best_rows, decimals


def method_columns(run: Run, methods: Iterable[int], scope_in_csv: bool = True) -> list[Column]:
    """Each row's method. People see its scope beside it whenever the run's scopes differ."""
    names, rows = run.names, list(methods)
    columns = [Column("method", "method", [names[row] for row in rows])]
    if scope_in_csv:
        columns.append(Column("scope", None, [run.methods[row].scope for row in rows]))
    if run.scopes_differ:
        scopes = [run.methods[row].scope_label for row in rows]
        columns.append(Column(None, "scope", scopes))
    return columns


def k_column(ks: Sequence[int | None]) -> Column:
    """Empty where k changes nothing, or is tuned; not shown if that is every row."""
    return Column("k", "k" if any(ks) else None, [k or None for k in ks], "d")


def metric_columns(metrics: Sequence[str]) -> list[Column]:
    """Each row's metric: its name in CSV, and its title for people."""
    titles = [METRICS[metric].title for metric in metrics]
    return [Column("metric", None, metrics), Column(None, "metric", titles)]


def paired_columns(tests: Sequence[PairedTest]) -> list[Column]:
    differences = [test.difference for test in tests]
    return [
        Column("users", "users", [test.users for test in tests], ","),
        Column("difference", "difference", differences, f"+{decimals(differences)}"),
        Column("t", "t", [test.t for test in tests], "+.2f"),
        Column("p", "p", [test.p for test in tests], "p"),
        Column("p_holm", "Holm's p", [test.p_holm for test in tests], "p"),
    ]


def metric_table(
    a: Analysis, metric: str, methods: Sequence[int] = (), lengths: Sequence[int] = ()
) -> Table:
    """A row per method and a column per list length: all of them, or those given."""
    rows = list(methods or a.methods)
    cells, lowest = a.dataset.table(metric)[rows], METRICS[metric].lower_is_better
    columns, form = method_columns(a.run, rows, scope_in_csv=False), decimals(cells.ravel())
    for l in lengths or a.dataset.lengths:
        at = a.dataset.lengths.index(l)
        best = best_rows(cells[:, at], lowest)
        columns.append(Column(str(l), f"l = {l}", cells[:, at], form, best=best))
    title = f"{wording.heading(metric)} on {a.label}"
    note = a.note(a.averaging, f"The {'lowest' if lowest else 'highest'} is bold.")
    return Table(f"{a.dataset.tables}/{metric}", title, note, columns)


def _setting_lines(run: Run, dataset: DatasetResults) -> Iterator[str]:
    """A whole line at a time, since cell by cell would be a noticeable part of a fast run."""
    cube = np.stack([dataset.values[metric] for metric in run.metrics], axis=-1)
    numbers = ",%.12g" * len(run.metrics)
    # Under `choose`, several rows may have picked one setting.
    distinct = {
        (seed, dataset.variants.get((seed, method), dataset.methods[method]), k): method
        for seed, method, k in np.argwhere(dataset.present).tolist()
    }
    for (seed, name, k), method in distinct.items():
        setting = as_csv([dataset.seeds[seed], name, dataset.ks[k] or ""], [])[:-1]
        scope = run.config.methods[name].scope
        users = dataset.splits[seed]["evaluated_users"][str(dataset.ks[k])]
        for l, values in zip(dataset.lengths, cube[seed, method, k].tolist(), strict=True):
            yield f"{setting},{l},{scope},{users}{(numbers % tuple(values)).replace('nan', '')}\n"


def write_records(a: Analysis) -> None:
    """Raw data: every tested setting and, under `choose`, the picks and all that was tried."""
    header = as_csv(["seed", "method", "k", "l", "scope", "users", *a.run.metrics], [])
    lines = "".join(_setting_lines(a.run, a.dataset))
    a.run.folder.write(f"{a.dataset.tables}/settings.csv", header + lines)
    if not a.run.config.choose:
        return
    picks = [one | pick for one in a.dataset.splits for pick in one["picks"] if not pick["among"]]
    tried = [{"seed": one.key[1]} | row for one in a.splits for row in one.results["tuning"]]
    for name, first, records in (
        ("choice", ["seed", "goal"], picks),
        ("validation", ["seed"], tried),
    ):
        if records:
            keys = [*first, "method", "k", *CHOICE_METRICS]
            rows = ([(one | {"k": one["k"] or None})[key] for key in keys] for one in records)
            a.run.folder.write(f"{a.dataset.tables}/{name}.csv", as_csv(keys, rows))


def write_tables(a: Analysis, more: Iterable[Table] = ()) -> None:
    """As CSV only. The caller holds the folder's lock."""
    write_records(a)
    for table in (*(metric_table(a, metric) for metric in a.run.metrics), *more):
        a.run.folder.write(f"{table.path}.csv", table.as_csv())

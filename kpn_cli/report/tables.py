"""The tables that every run writes."""

from collections.abc import Iterable, Sequence

from kpn_cli.experiment import tables
from kpn_cli.experiment.record import open_record
from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.paired import PairedTest
from kpn_cli.report.run import Run
from kpn_cli.report.table import Column, Table, best_rows, decimals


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


def write_records(a: Analysis) -> None:
    tables.write_tables(open_record(a.run.folder))


def write_tables(a: Analysis, more: Iterable[Table] = ()) -> None:
    """As CSV only. The caller holds the folder's lock."""
    write_records(a)
    for table in (*(metric_table(a, metric) for metric in a.run.metrics), *more):
        a.run.folder.write(f"{table.path}.csv", table.as_csv())

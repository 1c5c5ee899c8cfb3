"""The tables that every run writes."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.run import DatasetResults, Run
from kpn_cli.report.table import Column, Table, as_csv, best_rows, decimals

# From a metric and the index of a list length to the methods that differ from the baseline.
Differing = Callable[[str, int], Sequence[int]]


def untested(metric: str, at: int) -> Sequence[int]:
    return ()


def method_columns(run: Run, methods: Iterable[int], scope_in_csv: bool = True) -> list[Column]:
    """Each row's method. People see its scope beside it whenever the run's scopes differ."""
    names, rows = list(run.config.methods), list(methods)
    columns = [Column("method", "method", [names[row] for row in rows])]
    if scope_in_csv:
        columns.append(Column("scope", None, [run.methods[row].scope for row in rows]))
    if run.scopes_differ:
        scopes = [wording.scope_label(run.methods[row]) for row in rows]
        columns.append(Column(None, "scope", scopes))
    return columns


def k_column(ks: Sequence[int | None]) -> Column:
    """Empty where k changes nothing, or is tuned; not shown if that is every row."""
    return Column("k", "k" if any(ks) else None, ks, "d")


def nemenyi_mark(run: Run) -> str:
    return f"differs from {run.config.baseline} (Friedman, then Nemenyi, p < 0.05)."


def metric_table(
    run: Run,
    dataset: DatasetResults,
    metric: str,
    differing: Differing = untested,
    methods: Sequence[int] = (),
    lengths: Sequence[int] = (),
) -> Table:
    """A row per method and a column per list length: all of them, or those given."""
    rows = list(methods or range(len(dataset.methods)))
    cells, lowest = dataset.table(metric)[rows], METRICS[metric].lower_is_better
    columns, form = method_columns(run, rows, scope_in_csv=False), decimals(cells.ravel())
    for l in lengths or dataset.lengths:
        at = dataset.lengths.index(l)
        marked = [rows.index(method) for method in differing(metric, at) if method in rows]
        best = best_rows(cells[:, at], lowest)
        columns.append(Column(str(l), f"l = {l}", cells[:, at], form, best=best, marked=marked))
    return Table(
        f"{dataset.tables}/{metric}",
        f"{wording.heading(metric)} on {wording.dataset_label(dataset)}",
        wording.sentences(
            wording.averaging(run, dataset),
            f"The {'lowest' if lowest else 'highest'} is bold.",
            wording.scope_note(run),
        ),
        columns,
        nemenyi_mark(run),
    )


def _setting_lines(run: Run, dataset: DatasetResults) -> Iterator[str]:
    """A whole line at a time, since cell by cell would be a noticeable part of a fast run."""
    cube = np.stack([dataset.values[metric] for metric in run.metrics], axis=-1)
    numbers = ",%.12g" * len(run.metrics)
    for seed, method, k in np.argwhere(dataset.present).tolist():
        setting = as_csv([dataset.seeds[seed], dataset.methods[method], dataset.ks[k]], [])[:-1]
        scope = run.methods[method].scope
        users = dataset.splits[seed]["evaluated_users"][str(dataset.ks[k])]
        for l, values in zip(dataset.lengths, cube[seed, method, k].tolist(), strict=True):
            yield f"{setting},{l},{scope},{users}{(numbers % tuple(values)).replace('nan', '')}\n"


def write_settings(run: Run, dataset: DatasetResults) -> None:
    header = as_csv(["seed", "method", "k", "l", "scope", "users", *run.metrics], [])
    lines = "".join(_setting_lines(run, dataset))
    run.folder.write(f"{dataset.tables}/settings.csv", header + lines)


def write_tables(run: Run) -> None:
    """The caller holds the folder's lock."""
    for dataset in run.datasets:
        write_settings(run, dataset)
        for table in (metric_table(run, dataset, metric) for metric in run.metrics):
            run.folder.write(f"{table.path}.csv", table.as_csv())

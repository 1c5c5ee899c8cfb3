"""The values of Figure 4, the error decomposition, and our cells beside the published ones."""

import numpy as np

from kpn_cli.paper.cells import DECIMALS
from kpn_cli.report import from_splits, published, wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.published import Pair
from kpn_cli.report.statistics import estimate
from kpn_cli.report.table import Column, Table
from kpn_cli.report.tables import k_column, method_columns, metric_columns


def rank_correlation(a: Analysis) -> Table | None:
    methods = from_splits.compared_methods(a.run, a.splits)
    if len(methods) < 2:
        return None
    columns = method_columns(a.run, methods)
    for method, values in zip(methods, from_splits.rank_correlation(a.splits).T, strict=True):
        columns.append(Column(a.dataset.methods[method], a.dataset.methods[method], values, ".3f"))
    note = "How the column's method orders the row's top 100, in the mean over users, k and seeds."
    title = f"Spearman's rank correlation on {a.label}"
    return Table(f"{a.dataset.tables}/rank_correlation", title, a.note(note), columns)


def errors_basis(a: Analysis) -> str:
    one_k_each = (a.dataset.present.sum(axis=2) == 1).all()
    where = "" if one_k_each else " at the same k, so only equal k compare"
    return f"Errors are taken on the test ratings that all of these methods predict{where}."


def errors(a: Analysis) -> Table | None:
    if not a.errors:
        return None
    columns = method_columns(a.run, [one.method for one in a.errors])
    columns.append(k_column([one.k for one in a.errors]))
    titles = ("share predicted", "ratings compared", "RMSE", "own", "shared")
    for part, title in zip(from_splits.ERROR_PARTS, titles, strict=True):
        found = estimate(np.array([one.by_seed[part] for one in a.errors]).T)
        if part in ("predicted", "compared"):
            columns.append(
                Column(part, title, found.mean, ".3f" if part == "predicted" else ",.0f")
            )
        else:
            columns.append(Column(part, title, found.mean, ".4f", found.interval))
    note = f"The mean squared error is own + shared. {errors_basis(a)}"
    path, title = f"{a.dataset.tables}/error_decomposition", f"Error decomposition on {a.label}"
    return Table(path, title, a.note(note, a.intervals), columns)


def published_note(a: Analysis, found: list[Pair]) -> str:
    """Which methods are compared under another scope than we infer for the paper's row."""
    other = dict.fromkeys(a.dataset.methods[p.method] for p in found if not p.same_scope)
    warning = (
        f"For {wording.listed(other)}, the scope here (or, for overlap, the baseline's) is not "
        "the one that we infer for the paper."
        if other
        else "The scopes are those that we infer for the paper."
    )
    return f"{warning} {published.CREDIT}"


def published_cells(a: Analysis, found: list[Pair]) -> Table | None:
    if not found:
        return None
    differences = [pair.ours - pair.published for pair in found]
    columns = [
        Column("table", "table", [pair.table for pair in found]),
        *metric_columns([pair.metric for pair in found]),
        *method_columns(a.run, [pair.method for pair in found]),
        Column("paper_row", None, [pair.row for pair in found]),
        Column("same_scope", None, [int(pair.same_scope) for pair in found]),
        Column("l", "l", [pair.l for pair in found], "d"),
        Column("ours", "ours", [pair.ours for pair in found], DECIMALS),
        Column("published", "published", [pair.published for pair in found], DECIMALS),
        Column("difference", "difference", differences, f"+{DECIMALS}"),
    ]
    path, title = f"{a.dataset.tables}/published", f"Our cells and the published ones on {a.label}"
    return Table(path, title, published_note(a, found), columns, csv_form=DECIMALS)


def published_differences(a: Analysis, found: list[Pair]) -> Table | None:
    if not (tables := published.by_table(found)):
        return None
    signed, absolute = zip(*map(published.mean_differences, tables), strict=True)
    means = [np.mean([pair.published for pair in pairs]) for pairs in tables]
    columns = [
        Column("table", "table", [pairs[0].table for pairs in tables]),
        *metric_columns([pairs[0].metric for pairs in tables]),
        Column("cells", "cells", [len(pairs) for pairs in tables], "d"),
        Column("published_mean", "published mean", means, ".4f"),
        Column("mean_difference", "mean difference", signed, "+.4f"),
        Column("mean_absolute_difference", "mean absolute difference", absolute, ".4f"),
    ]
    title = f"Ours minus the published cells on {a.label}"
    return Table(
        f"{a.dataset.tables}/published_differences", title, published_note(a, found), columns
    )

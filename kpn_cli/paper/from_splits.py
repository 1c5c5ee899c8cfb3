"""What only splits/ holds: the rank correlation, and the parts of the squared error."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kpn_cli.paper.analysis import Analysis, scope
from kpn_cli.report import wording
from kpn_cli.report.rows import Row
from kpn_cli.report.statistics import Values, estimate
from kpn_cli.report.table import Column, ReportTable

# Each with its title and format.
ERROR_PARTS = {
    "predicted": ("share predicted", ".3f"),
    "compared": ("ratings compared", ",.0f"),
    "rmse": ("RMSE", ".4f"),
    "own": ("own part", ".4f"),
    "shared": ("shared part", ".4f"),
}
ERRORS_BASIS = (
    "The mean squared error is the neighbours' own errors plus the part that they share. Errors "
    "are taken on the test ratings that all of these methods predict, in a grid at the same k."
)


def rank_correlation(a: Analysis) -> tuple[list[Row], Values]:
    """The methods compared, and [i, j]: how method j orders the top items of method i."""
    results = [one.results for one in a.dataset.record.splits]
    if not results:
        return [], np.empty((0, 0))
    # A large grid compares only some methods, and a memory limit may leave one out of some seeds.
    rows = [[*map(a.dataset.row_of, one.get("compared", a.run.config.methods))] for one in results]
    found = [
        one["rank_correlation"] for one, its in zip(results, rows, strict=True) if its == rows[0]
    ]
    return rows[0], np.array(found, float).mean(axis=0)


def rank_correlation_table(a: Analysis) -> ReportTable | None:
    rows, matrix = rank_correlation(a)
    if len(rows) < 2:
        return None
    columns = a.method_columns(rows)
    columns += [Column(row.name, row.name, matrix[:, at], ".3f") for at, row in enumerate(rows)]
    note = "How the column's method orders the row's top 100, in the mean over users, k and seeds."
    title, path = (
        f"Spearman's rank correlation on {a.label}",
        f"{a.dataset.tables}/rank_correlation",
    )
    return ReportTable(path, title, wording.sentences(note, a.scope_note), columns)


class Errors(NamedTuple):
    """A setting's error decomposition. `k` is None for a pick, where it may vary by seed."""

    method: Row
    k: int | None
    by_seed: dict[str, Values]


def error_decomposition(a: Analysis) -> list[Errors]:
    splits, found = a.dataset.record.splits, defaultdict(list)
    for stored in splits:
        for entry in stored.results["error_decomposition"]:
            row, setting = a.dataset.row_of(entry["method"]), (entry["method"], entry["k"])
            if any((t.part.seed, t.setting.key) == (stored.key[1], setting) for t in row.trials):
                k = None if a.dataset.on_validation else entry["k"]
                found[row, k].append([entry[part] for part in ERROR_PARTS])
    return [
        Errors(row, k, dict(zip(ERROR_PARTS, np.array(parts, float).T, strict=True)))
        for (row, k), parts in found.items()
        if len(parts) == len(splits)
    ]


def errors_by_method(errors: Sequence[Errors], part: str) -> dict[Row, Values]:
    """By method: [seed], the mean of one part over its k."""
    found = defaultdict(list)
    for one in errors:
        found[one.method].append(one.by_seed[part])
    return {row: np.mean(values, axis=0) for row, values in found.items()}


def errors_table(a: Analysis, errors: Sequence[Errors]) -> ReportTable | None:
    if not errors:
        return None
    columns, ks = a.method_columns([one.method for one in errors]), [one.k for one in errors]
    columns.append(Column("k", "k" if any(ks) else None, ks))
    for part, (title, form) in ERROR_PARTS.items():
        found = estimate(np.array([one.by_seed[part] for one in errors]).T)
        interval = None if part in ("predicted", "compared") else found.interval
        columns.append(Column(part, title, found.mean, form, interval))
    path, title = f"{a.dataset.tables}/error_decomposition", f"Error decomposition on {a.label}"
    return ReportTable(
        path, title, wording.sentences(ERRORS_BASIS, a.intervals, a.scope_note), columns
    )


def shared_error(a: Analysis, errors: Sequence[Errors]) -> str:
    shared, own = (errors_by_method(errors, part) for part in ("shared", "own"))
    base = a.baseline
    # Errors at another k are taken on other test ratings.
    same_k = [row for row in a.kpn if row in shared and list(row.per_k()) == list(base.per_k())]
    if base not in shared or not same_k:
        return ""
    changes = [
        estimate(np.mean([part[row] for row in same_k], axis=0) - part[base])
        for part in (shared, own)
    ]
    if np.isnan(changes[0].mean):
        return ""
    texts = [f"{m:+.4f}" + f" ({lo:+.4f} to {hi:+.4f})" * bool(lo == lo) for m, lo, hi in changes]
    return wording.sentences(
        "The paper credits its gains to a smaller shared part of the squared error. From "
        f"{base.name}'s {shared[base].mean():.4f}, k-PN changes that part by {texts[0]}, "
        f"and the neighbours' own part by {texts[1]}.",
        "This compares across scopes." * any(scope(row) != scope(base) for row in same_k),
    )

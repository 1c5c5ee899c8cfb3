"""Our cells beside the paper's.

published.csv holds the cells of Tables 2-19 of Panagiotis Adamopoulos and Alexander Tuzhilin,
"Probabilistic Neighborhood Selection in Collaborative Filtering Systems", NYU Stern working paper
CBA-13-04, 2013. The figures are theirs; the names of the metrics are our reading of their tables.
"""

import csv
from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from kpn_cli.config.builtin import builtin_text
from kpn_cli.config.document import parse_yaml
from kpn_cli.config.experiment import Config
from kpn_cli.config.formula import parse_formula
from kpn_cli.config.load import load_config
from kpn_cli.config.methods import Method
from kpn_cli.metrics.registry import METRICS
from kpn_cli.paper.analysis import Analysis, parameters, scope
from kpn_cli.paper.cells import DECIMALS, ROWS, table_numbers
from kpn_cli.report import wording
from kpn_cli.report.rows import Row
from kpn_cli.report.table import Column, ReportTable

CREDIT = (
    "Published values: Adamopoulos and Tuzhilin, Probabilistic Neighborhood Selection in "
    "Collaborative Filtering Systems, NYU Stern working paper CBA-13-04, 2013."
)


class Pair(NamedTuple):
    """`row` is the paper's name for our `method`."""

    table: int
    metric: str
    method: Row
    row: str
    same_scope: bool
    l: int
    ours: float
    published: float


@cache
def published_cells() -> dict[tuple[int, str, int], float]:
    """By table, row and list length."""
    text = (resources.files("kpn_cli.paper") / "published.csv").read_text(encoding="utf-8")
    return {
        (int(cell["table"]), cell["method"], int(cell["l"])): float(cell["value"])
        for cell in csv.DictReader(text.splitlines())
    }


@cache
def paper_config() -> Config:
    # From its text, since a file named `paper` in the current folder would win over the name.
    return load_config(parse_yaml(builtin_text("paper"), "the built-in config paper").content)


def _definition(method: Method, config: Config) -> dict[str, Any]:
    """All that decides a method's cells, but for its scope."""
    keys = method.model_dump(mode="json", by_alias=True)
    keys["parameters"] = {name: parse_formula(text) for name, text in keys.get("parameters", ())}
    keys["k"] = list(keys.get("k") or config.k)
    return {
        key: value
        for key, value in keys.items()
        if key not in ("neighborhood", "draw", "variant_of")
    }


def paper_rows(a: Analysis) -> dict[Row, str]:
    """By method: the paper's row with the same definition, scope aside. Names don't count."""
    config = paper_config()
    theirs = {name: _definition(method, config) for name, method in config.methods.items()}
    ours = {row: _definition(parameters(row), a.run.config) for row in a.rows}
    return {row: name for name in ROWS for row in a.rows if ours[row] == theirs[name]}


def departures(a: Analysis) -> list[str]:
    """The config keys that keep the whole run from being compared with the paper."""
    theirs, keys = paper_config(), ("task", "split", "evaluate_users", "relevant")
    found = [key for key in keys if getattr(a.run.config, key) != getattr(theirs, key)]
    # The baseline decides which users are evaluated, and what overlap is measured against.
    return found if paper_rows(a).get(a.baseline) == theirs.baseline else [*found, "baseline"]


def pairs(a: Analysis) -> list[Pair]:
    """Every cell that both we and the paper have."""
    numbers = table_numbers(a.dataset.record.info["source"], a.run.metrics)
    if not numbers or departures(a):
        return []
    rows, cells, found = paper_rows(a), published_cells(), []
    theirs: Any = paper_config().methods
    same = {method: scope(method) == theirs[row].scope for method, row in rows.items()}
    for metric, table in numbers.items():
        for method, row in rows.items():
            ours = method.by_seed(metric, a.dataset.lengths).mean(axis=0).tolist()
            same_scope = same[method] and (metric != "overlap" or same[a.baseline])
            found += [
                Pair(table, metric, method, row, same_scope, l, value, cells[table, row, l])
                for l, value in zip(a.dataset.lengths, ours, strict=True)
                if (table, row, l) in cells and value == value
            ]
    return found


def by_table(found: Sequence[Pair]) -> list[list[Pair]]:
    tables = sorted({pair.table for pair in found})
    return [[pair for pair in found if pair.table == table] for table in tables]


def mean_differences(found: Sequence[Pair]) -> tuple[float, float]:
    """Ours minus the published: the mean, and the mean of its absolute value."""
    differences = np.array([pair.ours - pair.published for pair in found])
    return float(differences.mean()), float(np.abs(differences).mean())


def not_compared(a: Analysis) -> str:
    if not table_numbers(a.dataset.record.info["source"], a.run.metrics):
        return ""
    if keys := departures(a):
        return (
            "No cell is compared with the published ones: this run differs from the built-in "
            f"config `paper` in its {wording.listed(f'`{key}`' for key in keys)}."
        )
    rows = paper_rows(a)
    if others := [row.name for row in a.rows if row not in rows]:
        return (
            "Not compared with the published cells, as the built-in config `paper` has no such "
            f"method: {wording.listed(others)}."
        )
    return ""


def note(found: Sequence[Pair]) -> str:
    """Which methods are compared under another scope than we infer for the paper's row."""
    if other := dict.fromkeys(pair.method.name for pair in found if not pair.same_scope):
        return (
            f"For {wording.listed(other)}, the scope here (or, for overlap, the baseline's) is not "
            f"the one that we infer for the paper. {CREDIT}"
        )
    return f"The scopes are those that we infer for the paper. {CREDIT}"


def side_by_side(a: Analysis, found: Sequence[Pair]) -> ReportTable:
    """One of the paper's tables, with the published value beside each of ours."""
    rows = {pair.method: pair for pair in found}
    known, number = {(pair.method, pair.l): pair for pair in found}, found[0].table
    columns = [
        *a.method_columns(list(rows)),
        Column("paper_row", None, [pair.row for pair in rows.values()]),
        Column("same_scope", None, [int(pair.same_scope) for pair in rows.values()]),
    ]
    for l in sorted({pair.l for pair in found}):
        for side in ("ours", "published"):
            values = [getattr(known.get((row, l)), side, np.nan) for row in rows]
            columns.append(Column(f"{l}_{side}", side, values, DECIMALS, group=f"l = {l}"))
    title = f"The paper's Table {number}: {METRICS[found[0].metric].title} on {a.label}"
    caption = wording.sentences(a.averaging, a.scope_note, note(found))
    path = f"tables/published/table-{number:02}"
    return ReportTable(path, f"{title}, ours and published", caption, columns, DECIMALS)


def differences(a: Analysis, found: Sequence[Pair]) -> ReportTable | None:
    if not (tables := by_table(found)):
        return None
    signed, absolute = zip(*map(mean_differences, tables), strict=True)
    means = [np.mean([pair.published for pair in table]) for table in tables]
    firsts = [table[0] for table in tables]
    columns = [
        Column(None, "table", [f"{one.table}: {METRICS[one.metric].title}" for one in firsts]),
        Column("table", None, [one.table for one in firsts]),
        Column("metric", None, [one.metric for one in firsts]),
        Column("cells", "cells", [*map(len, tables)], "d"),
        Column("published_mean", "published mean", means, ".4f"),
        Column("mean_difference", "mean difference", signed, "+.4f"),
        Column("mean_absolute_difference", "mean absolute difference", absolute, ".4f"),
    ]
    title = f"Ours minus the published cells on {a.label}"
    return ReportTable(f"{a.dataset.tables}/published_differences", title, note(found), columns)

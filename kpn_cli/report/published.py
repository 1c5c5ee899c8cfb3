"""Our cells beside the paper's.

paper/published.csv holds the cells of Tables 2-19 of Panagiotis Adamopoulos and Alexander Tuzhilin,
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
from kpn_cli.paper.cells import table_numbers
from kpn_cli.report.run import DatasetResults, Run

CREDIT = (
    "Published values: Adamopoulos and Tuzhilin, Probabilistic Neighborhood Selection in "
    "Collaborative Filtering Systems, NYU Stern working paper CBA-13-04, 2013."
)


class Pair(NamedTuple):
    """`row` is the paper's name for our `method`."""

    table: int
    metric: str
    method: int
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


def paper_rows(run: Run) -> dict[int, str]:
    """By method: the paper's row with the same definition, scope aside. Names don't count."""
    theirs = paper_config()
    return {
        number: row
        for number, method in enumerate(run.methods)
        for row, original in theirs.methods.items()
        if _definition(method, run.config) == _definition(original, theirs)
    }


def departures(run: Run) -> list[str]:
    """The config keys that keep the whole run from being compared with the paper."""
    theirs, keys = paper_config(), ("split", "evaluate_users", "relevant")
    found = [key for key in keys if getattr(run.config, key) != getattr(theirs, key)]
    # The baseline decides which users are evaluated, and what overlap is measured against.
    return found if paper_rows(run).get(run.baseline) == theirs.baseline else [*found, "baseline"]


def pairs(run: Run, dataset: DatasetResults) -> list[Pair]:
    """Every cell that both we and the paper have."""
    numbers = table_numbers(dataset.info["source"], run.metrics)
    if not numbers or departures(run):
        return []
    rows, cells, found = paper_rows(run), published_cells(), []
    same = {at: run.methods[at].scope == paper_config().methods[rows[at]].scope for at in rows}
    for metric, table in numbers.items():
        ours = dataset.table(metric)
        for method, row in rows.items():
            same_scope = same[method] and (metric != "overlap" or same[run.baseline])
            found += [
                Pair(table, metric, method, row, same_scope, l, value, cells[table, row, l])
                for l, value in zip(dataset.lengths, ours[method].tolist(), strict=True)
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

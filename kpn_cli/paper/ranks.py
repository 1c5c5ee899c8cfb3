"""Friedman's and Nemenyi's tests of the methods' ranks over seeds."""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import ratio
from kpn_cli.paper.analysis import MOST_DRAWN, Analysis
from kpn_cli.report import wording
from kpn_cli.report.statistics import ALPHA, FEWEST_SEEDS, Values
from kpn_cli.report.table import Column, ReportTable


class Friedman(NamedTuple):
    """Rank 1 is best. A method with an empty value is not tested, and its mean rank is NaN."""

    seeds: int
    mean_ranks: Values
    statistic: float
    p: float

    @property
    def methods(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.mean_ranks)))

    @property
    def critical_difference(self) -> float:
        """Mean ranks further apart than this differ at p < 0.05 by Nemenyi's test."""
        return _range_quantile(self.methods) * self._unit if self.p == self.p else np.nan

    def nemenyi(self) -> Values:
        """[i, j]: the p-value of the difference between two mean ranks."""
        distances = np.abs(self.mean_ranks[:, None] - self.mean_ranks)
        if self.p != self.p:
            return distances * np.nan
        tail = np.vectorize(_range_tail, otypes=[float])
        known = ~np.isnan(distances)
        distances[known] = tail(np.round(distances[known] / self._unit, 12), self.methods)
        return distances

    @property
    def _unit(self) -> float:
        return np.sqrt(self.methods * (self.methods + 1) / (12 * self.seeds))


def friedman(blocks: Values, lower_is_better: bool = False) -> Friedman:
    """(m - 1) n^2 sum of (mean rank - c)^2 / sum of (rank - c)^2, with c = (m + 1) / 2.

    `blocks` is [seed, method]. This form corrects for ties, and holds for two methods too.
    """
    tested = ~np.isnan(blocks).any(axis=0)
    seeds, methods = len(blocks), int(tested.sum())
    costs = np.round(blocks[:, tested] if lower_is_better else -blocks[:, tested], 12)
    ranks, mean_ranks = scipy.stats.rankdata(costs, axis=1), np.full(blocks.shape[1], np.nan)
    mean_ranks[tested] = ranks.mean(axis=0)
    centred = ranks - (methods + 1) / 2
    statistic = float(ratio((methods - 1) * np.sum(centred.sum(axis=0) ** 2), np.sum(centred**2)))
    p = float(scipy.stats.chi2.sf(statistic, methods - 1)) if seeds >= FEWEST_SEEDS else np.nan
    return Friedman(seeds, mean_ranks, statistic, p)


@cache
def _range_quantile(methods: int) -> float:
    return float(scipy.stats.studentized_range.isf(ALPHA, methods, np.inf))


@cache
def _range_tail(distance: float, methods: int) -> float:
    return float(scipy.stats.studentized_range.sf(distance, methods, np.inf))


def tests_of(a: Analysis) -> dict[str, Friedman]:
    """By metric. Each seed is a block that holds each method's mean over k."""
    if len(a.rows) < 2 or len(a.dataset.seeds) < FEWEST_SEEDS:
        return {}
    return {
        name: friedman(a.by_seed(name, a.rows)[..., 0], METRICS[name].lower_is_better)
        for name in a.run.metrics
    }


def friedman_table(a: Analysis, tests: dict[str, Friedman]) -> ReportTable | None:
    if not tests:
        return None
    columns = [
        Column("metric", None, list(tests)),
        Column(None, "metric", [METRICS[name].title for name in tests]),
        Column("l", None, [a.l] * len(tests)),
    ]
    forms = {
        "seeds": "d",
        "methods": "d",
        "statistic": ".2f",
        "p": "p",
        "critical_difference": ".2f",
    }
    for key, form in forms.items():
        values = [getattr(test, key) for test in tests.values()]
        columns.append(Column(key, key.replace("_", " "), values, form))
    title = f"Friedman's test on {a.label}, lists of {a.l}"
    note = wording.sentences("Each seed is a block.", a.averaging, a.scope_note)
    return ReportTable(f"{a.dataset.tables}/friedman", title, note, columns)


def nemenyi_table(a: Analysis, tests: dict[str, Friedman]) -> ReportTable | None:
    """A pair's one p-value on the page is that of the test over users, so these are CSV only."""
    if not tests or len(a.rows) > MOST_DRAWN:
        return None
    metrics = [name for name in tests for _ in a.rows]
    ranks = np.concatenate([test.mean_ranks for test in tests.values()])
    p = np.concatenate([test.nemenyi() for test in tests.values()])
    columns = [
        Column("metric", None, metrics),
        *a.method_columns(a.rows * len(tests)),
        Column(None, "metric", [METRICS[name].title for name in metrics]),
        Column("mean_rank", "mean rank", ranks, ".2f"),
        *(Column(row.name, None, p[:, at]) for at, row in enumerate(a.rows)),
    ]
    title = f"Mean ranks for Nemenyi's test on {a.label}, lists of {a.l}"
    note = "Rank 1 is the best. Methods differ if they are over the critical difference apart."
    return ReportTable(f"{a.dataset.tables}/nemenyi", title, note, columns, csv_form=".6g")

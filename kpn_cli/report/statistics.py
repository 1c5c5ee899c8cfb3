"""Intervals and tests: arrays in, numbers out."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

# It loads scipy.stats on first use, which `kpn run` never comes to.
import scipy

from kpn_cli.metrics.tally import ratio
from kpn_cli.report.run import Values

ALPHA = 0.05
# Below this, the chi-squared distribution is a poor stand-in for that of Friedman's statistic.
FEWEST_SEEDS = 5


def t_tails(t: float, freedom: int) -> float:
    """P(|T| > |t|) = I_x(freedom / 2, 1 / 2), the incomplete beta at x = freedom / (freedom + t^2).

    `kpn run` needs this, and importing SciPy's would take longer than the rest of its answer.
    """
    if not 0 < t * t < math.inf:
        return float(t * t == 0)
    x, y, a, b = freedom / (freedom + t * t), t * t / (freedom + t * t), freedom / 2, 0.5
    # The continued fraction converges fast below this x, and I_x(a, b) = 1 - I_y(b, a).
    if turned := x > (a + 1) / (a + b + 2):
        x, y, a, b = y, x, b, a
    fraction = 1.0
    for m in range(100, -1, -1):
        fraction = 1 + (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2)) / fraction
        fraction = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / fraction
    beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    area = math.exp(a * math.log(x) + b * math.log(y) - beta) / (a * fraction)
    return 1 - area if turned else area


@cache
def t_quantile(p: float, freedom: int) -> float:
    """The t whose two tails hold p, by bisection."""
    low, high = 1e-3, 1e12
    while low < (middle := math.sqrt(low * high)) < high:
        low, high = (middle, high) if t_tails(middle, freedom) > p else (low, middle)
    return middle


class Estimate(NamedTuple):
    mean: Values
    low: Values
    high: Values

    @property
    def interval(self) -> tuple[Values, Values]:
        return self.low, self.high


def estimate(samples: Values, comparisons: int = 1) -> Estimate:
    """The mean over the first axis, with its 95% t interval, Bonferroni-corrected.

    All three are NaN if any sample is; a single sample has no interval.
    """
    count, mean = len(samples), np.mean(samples, axis=0)
    if count < 2:
        return Estimate(mean, mean * np.nan, mean * np.nan)
    quantile = t_quantile(ALPHA / max(comparisons, 1), count - 1)
    margin = quantile * np.std(samples, axis=0, ddof=1) / np.sqrt(count)
    return Estimate(mean, mean - margin, mean + margin)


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


def paired_t(differences: Values) -> tuple[float, float]:
    """t and its two-sided p-value; NaN with fewer than two pairs, or if no pair differs."""
    if len(differences) < 2 or not differences.any():
        return np.nan, np.nan
    with np.errstate(divide="ignore"):
        t = differences.mean() / (differences.std(ddof=1) / np.sqrt(len(differences)))
    return float(t), t_tails(float(t), len(differences) - 1)


def holm(p: Values) -> Values:
    """The i-th smallest of m p-values times m - i + 1, kept rising. NaN is no test."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)

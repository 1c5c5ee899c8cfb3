"""Intervals and tests: arrays in, numbers out."""

from typing import NamedTuple

import numpy as np

# It loads scipy.special on first use.
import scipy
from numpy.typing import NDArray

Values = NDArray[np.float64]

ALPHA = 0.05
# With fewer, no verdict rests on the spread over seeds.
FEWEST_SEEDS = 5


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
    quantile = -scipy.special.stdtrit(count - 1, ALPHA / 2 / max(comparisons, 1))
    margin = quantile * np.std(samples, axis=0, ddof=1) / np.sqrt(count)
    return Estimate(mean, mean - margin, mean + margin)


def paired_t(differences: Values) -> tuple[float, float]:
    """t and its two-sided p-value; NaN with fewer than two pairs, or if no pair differs."""
    if len(differences) < 2 or not differences.any():
        return np.nan, np.nan
    with np.errstate(divide="ignore"):
        t = differences.mean() / (differences.std(ddof=1) / np.sqrt(len(differences)))
    return float(t), float(2 * scipy.special.stdtr(len(differences) - 1, -abs(t)))


def holm(p: Values) -> Values:
    """The i-th smallest of m p-values times m - i + 1, kept rising. NaN is no test."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)

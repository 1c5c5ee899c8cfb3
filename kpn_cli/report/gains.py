"""Percentage gains over the baseline."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import ratio
from kpn_cli.report.rows import Row
from kpn_cli.report.run import Results, Run
from kpn_cli.report.statistics import Estimate, Values, estimate


def samples_neighbors(method: Any) -> bool:
    """Whether it draws them by their weight or rank, as opposed to uniformly or in order."""
    return getattr(method, "samples", False) and method.select != "uniform"


def samples(row: Row) -> bool:
    return all(samples_neighbors(trial.setting.parameters) for trial in row.trials)


def kpn_methods(run: Run) -> list[str]:
    """The methods, but for the baseline, that sample their neighbours on every dataset."""
    first, *others = (
        [name for name, row in one.methods.items() if samples(row) and row is not one.baseline]
        for one in run.datasets
    )
    return [name for name in first if all(name in names for names in others)]


def gain(
    run: Run, dataset: Results, metric: str, methods: Sequence[str], l: int | None = None
) -> Estimate:
    """The methods' gain over the baseline, in the mean over k: at `l`, or over all lengths."""
    lengths = [l] if l else run.config.list_lengths
    if not methods:
        return estimate(np.array([np.nan]))
    values = np.mean([dataset.methods[name].by_seed(metric, lengths) for name in methods], axis=0)
    return gain_of(values, dataset.baseline.by_seed(metric, lengths), metric)


def gain_of(values: Values, base: Values, metric: str) -> Estimate:
    """From [sample, ..., l]: the mean over l of 100 x (value - base) / base; above 0 is better.

    The samples are seeds or users. Each ratio is of their means: a mean of each one's ratio would
    be inflated by those in which the baseline has few hits.
    """
    quotient = ratio(values.mean(axis=0), base.mean(axis=0))
    # The delta method: these have the quotient as their mean, and its variance.
    each = (quotient + ratio(values - quotient * base, base.mean(axis=0))).mean(axis=-1)
    return estimate(100 * (1 - each if METRICS[metric].lower_is_better else each - 1))

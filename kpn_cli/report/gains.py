"""Percentage gains over the baseline."""

from collections.abc import Sequence

from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import ratio
from kpn_cli.report.run import DatasetResults, Run, Values
from kpn_cli.report.statistics import Estimate, estimate


def kpn_methods(run: Run) -> list[int]:
    return [at for at, m in enumerate(run.methods) if m.role == "k-PN" and at != run.baseline]


def gain(
    run: Run, dataset: DatasetResults, metric: str, methods: Sequence[int], l: int | None = None
) -> Estimate:
    """The methods' gain over the baseline, in the mean over k: at `l`, or over all lengths."""
    values = dataset.by_seed(metric)
    if l is not None:
        values = values[..., [dataset.lengths.index(l)]]
    return gain_of(values[:, list(methods)].mean(axis=1), values[:, run.baseline], metric)


def gain_of(own: Values, base: Values, metric: str) -> Estimate:
    """From [seed, l]: the mean over l of 100 x (own - base) / base; above 0 is better.

    Each ratio is of means over seeds. A mean of each seed's own ratio would be inflated by the
    seeds in which the baseline has few hits.
    """
    quotient = ratio(own.mean(axis=0), base.mean(axis=0))
    # The delta method: these have the quotient as their mean, and its variance over seeds.
    by_seed = (quotient + ratio(own - quotient * base, base.mean(axis=0))).mean(axis=1)
    return estimate(100 * (1 - by_seed if METRICS[metric].lower_is_better else by_seed - 1))

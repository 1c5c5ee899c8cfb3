"""Percentage gains over the baseline, as the paper's sections 5.1 to 5.5 quote them."""

from collections.abc import Sequence

from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import ratio
from kpn_cli.report.run import DatasetResults, Run
from kpn_cli.report.statistics import Estimate, estimate


def kpn_methods(run: Run) -> list[int]:
    return [at for at, method in enumerate(run.methods) if method.is_kpn and at != run.baseline]


def gain(
    run: Run, dataset: DatasetResults, metric: str, methods: Sequence[int], l: int | None = None
) -> Estimate:
    """100 x (the methods' mean - the baseline's) / the baseline's; above 0 is better.

    The means are over seeds and k, and over all list lengths unless `l` is given. A mean of each
    seed's own ratio would be inflated by the seeds in which the baseline has few hits.
    """
    values = dataset.by_seed(metric)
    if l is not None:
        values = values[..., [dataset.lengths.index(l)]]
    own, base = values[:, list(methods)].mean(axis=(1, 2)), values[:, run.baseline].mean(axis=1)
    quotient = ratio(own.mean(), base.mean())
    # The delta method: these have the quotient as their mean, and its variance over seeds.
    by_seed = quotient + ratio(own - quotient * base, base.mean())
    return estimate(100 * (1 - by_seed if METRICS[metric].lower_is_better else by_seed - 1))

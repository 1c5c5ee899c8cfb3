"""Every metric by name."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kpn_cli.metrics import accuracy, diversity, mobility
from kpn_cli.metrics.overlap import overlap
from kpn_cli.metrics.tally import Tally, ratio

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Metric:
    """`compute` gives a value per list length or, if `per_user`, per user and list length."""

    title: str
    compute: Callable[[Tally], Values]
    per_user: bool = False
    lower_is_better: bool = False
    by_default: bool = True

    def value(self, tally: Tally) -> Values:
        """Per list length; NaN where there is nothing to average over."""
        if not len(tally.users):
            return np.full(len(tally.lengths), np.nan)
        values = self.compute(tally)
        if not self.per_user:
            return values
        # Each length is summed alone, so that its rounding doesn't depend on the other lengths.
        counted = np.ascontiguousarray(values[~np.isnan(values[:, 0])].T)
        return ratio(counted.sum(axis=1), counted.shape[1])


METRICS = {
    # The paper seeks lists that differ from the baseline's.
    "overlap": Metric("overlap", overlap, lower_is_better=True),
    "aggregate_diversity": Metric("aggregate diversity", diversity.aggregate_diversity),
    "gini": Metric("Gini coefficient", diversity.gini, lower_is_better=True),
    "mobility": Metric("mobility", mobility.mobility),
    "mobility_balanced": Metric("balanced mobility", mobility.mobility_balanced),
    "precision": Metric("precision", accuracy.precision, per_user=True),
    "recall": Metric("recall", accuracy.recall, per_user=True),
    "f1": Metric("F1", accuracy.f1, per_user=True),
    "f1_pooled": Metric("pooled F1", accuracy.f1_pooled),
    "ndcg": Metric("nDCG", accuracy.ndcg, per_user=True),
    "ndcg_pooled": Metric("pooled nDCG", accuracy.ndcg_pooled),
    "hit_rate": Metric("hit rate", accuracy.hit_rate, per_user=True, by_default=False),
    "mrr": Metric("MRR", accuracy.reciprocal_rank, per_user=True, by_default=False),
    "map": Metric("MAP", accuracy.average_precision, per_user=True, by_default=False),
    "novelty": Metric("novelty", diversity.novelty, by_default=False),
    "tail_share": Metric("tail share", diversity.tail_share, by_default=False),
    "list_fill": Metric("list fill", diversity.list_fill, by_default=False),
    "mobility_up": Metric("upward mobility", mobility.mobility_up, by_default=False),
    "mobility_down": Metric("downward mobility", mobility.mobility_down, by_default=False),
}


def chosen_metrics(names: Iterable[str] | None) -> list[str]:
    """A config's metrics, or the default ones."""
    return list(names or (name for name, metric in METRICS.items() if metric.by_default))

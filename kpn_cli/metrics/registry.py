"""Every metric by name."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from kpn_cli.metrics import accuracy, diversity, mobility
from kpn_cli.metrics.overlap import overlap
from kpn_cli.metrics.tally import Tally, ratio
from kpn_cli.metrics.within_lists import intra_list_diversity

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Metric:
    """`compute` gives a value per list length or, if `per_user`, per user and list length."""

    title: str
    compute: Callable[[Tally], Values]
    per_user: bool = False
    lower_is_better: bool = False
    by_default: bool = False

    def value(self, tally: Tally) -> Values:
        """Per list length; NaN where there is nothing to average over."""
        if not len(tally.users):
            return np.full(len(tally.lengths), np.nan)
        values = self.compute(tally)
        if not self.per_user:
            return values
        # Each length is summed alone, so that its rounding doesn't depend on the other lengths.
        counted = [column[~np.isnan(column)] for column in values.T]
        return ratio(
            np.array([column.sum() for column in counted]),
            np.array([len(column) for column in counted]),
        )


METRICS = {
    # The paper seeks lists that differ from the baseline's.
    "overlap": Metric("overlap", overlap, lower_is_better=True, by_default=True),
    "aggregate_diversity": Metric(
        "aggregate diversity", diversity.aggregate_diversity, by_default=True
    ),
    "gini": Metric("Gini coefficient", diversity.gini, lower_is_better=True, by_default=True),
    "mobility": Metric("mobility", mobility.mobility, by_default=True),
    "mobility_balanced": Metric("balanced mobility", mobility.mobility_balanced, by_default=True),
    "precision": Metric("precision", accuracy.precision, per_user=True, by_default=True),
    "recall": Metric("recall", accuracy.recall, per_user=True, by_default=True),
    "f1": Metric("F1", accuracy.f1, per_user=True, by_default=True),
    "f1_pooled": Metric("pooled F1", accuracy.f1_pooled, by_default=True),
    "ndcg": Metric("nDCG", accuracy.ndcg, per_user=True, by_default=True),
    "ndcg_pooled": Metric("pooled nDCG", accuracy.ndcg_pooled, by_default=True),
    "hit_rate": Metric("hit rate", accuracy.hit_rate, per_user=True),
    "mrr": Metric("MRR", accuracy.reciprocal_rank, per_user=True),
    "map": Metric("MAP", accuracy.average_precision, per_user=True),
    "novelty": Metric("novelty", diversity.novelty),
    "tail_share": Metric("tail share", diversity.tail_share),
    "list_fill": Metric("list fill", diversity.list_fill),
    "mobility_up": Metric("upward mobility", mobility.mobility_up),
    "mobility_down": Metric("downward mobility", mobility.mobility_down),
    "intra_list_diversity": Metric("intra-list diversity", intra_list_diversity, per_user=True),
    "average_popularity": Metric(
        "average popularity", diversity.average_popularity, lower_is_better=True
    ),
    "entropy": Metric("entropy", diversity.entropy),
    **{
        f"ndcg_{name}": Metric(
            f"nDCG of {name} users", partial(accuracy.ndcg_of_third, third), per_user=True
        )
        for third, name in enumerate(("light", "medium", "heavy"))
    },
}


def chosen_metrics(names: Iterable[str] | None) -> list[str]:
    """A config's metrics, or the default ones."""
    return list(names or (name for name, metric in METRICS.items() if metric.by_default))

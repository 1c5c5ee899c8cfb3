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
    """`compute` gives a value per list length or, if `per_user`, per user and list length.

    `title` is its one name in reports. `definition` completes the sentence "TITLE is ...".
    """

    title: str
    compute: Callable[[Tally], Values]
    per_user: bool = False
    lower_is_better: bool = False
    by_default: bool = False
    definition: str = ""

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
    "overlap": Metric(
        "overlap",
        overlap,
        lower_is_better=True,
        by_default=True,
        definition="the share of the baseline's listed items that a method lists too",
    ),
    "aggregate_diversity": Metric(
        "aggregate diversity",
        diversity.aggregate_diversity,
        by_default=True,
        definition="the share of the training items that are ever listed",
    ),
    "gini": Metric(
        "Gini",
        diversity.gini,
        lower_is_better=True,
        by_default=True,
        definition="0 if all training items, listed or not, are listed equally often, and nears "
        "1 if few are",
    ),
    "mobility": Metric(
        "mobility",
        mobility.mobility,
        by_default=True,
        definition="the share of items that enter or leave the top fifth, from most rated to "
        "most listed",
    ),
    "mobility_balanced": Metric(
        "balanced mobility",
        mobility.mobility_balanced,
        by_default=True,
        definition="the mean of the shares of head items that become tail and the reverse",
    ),
    "precision": Metric(
        "precision",
        accuracy.precision,
        per_user=True,
        by_default=True,
        definition="hits / l, also for a shorter list",
    ),
    "recall": Metric(
        "recall",
        accuracy.recall,
        per_user=True,
        by_default=True,
        definition="hits / all of the user's relevant items",
    ),
    "f1": Metric(
        "F1", accuracy.f1, per_user=True, by_default=True, definition="the mean of each user's F1"
    ),
    "f1_pooled": Metric(
        "pooled F1",
        accuracy.f1_pooled,
        by_default=True,
        definition="the F1 of all users' hits together",
    ),
    "ndcg": Metric(
        "nDCG",
        accuracy.ndcg,
        per_user=True,
        by_default=True,
        definition="DCG over that of the user's l best test items, with the rating itself as the"
        " gain and 1 / log2(rank + 1) as the discount",
    ),
    "ndcg_pooled": Metric(
        "pooled nDCG",
        accuracy.ndcg_pooled,
        by_default=True,
        definition="that of one list with the mean gain of all hits at each rank",
    ),
    "hit_rate": Metric(
        "hit rate", accuracy.hit_rate, per_user=True, definition="the share of lists with a hit"
    ),
    "mrr": Metric(
        "MRR",
        accuracy.reciprocal_rank,
        per_user=True,
        definition="the mean of 1 / the first hit's rank, or 0 without a hit",
    ),
    "map": Metric(
        "MAP",
        accuracy.average_precision,
        per_user=True,
        definition="the sum of the precision at each hit, divided by all of the user's relevant "
        "items, even if they exceed l",
    ),
    "novelty": Metric(
        "novelty", diversity.novelty, definition="the mean of -log2(raters / users) over listings"
    ),
    "tail_share": Metric(
        "tail share",
        diversity.tail_share,
        definition="the share of listings outside the most rated fifth of the items",
    ),
    "list_fill": Metric(
        "list fill", diversity.list_fill, definition="the share of places that hold an item"
    ),
    "mobility_up": Metric(
        "upward mobility",
        mobility.mobility_up,
        definition="the share of tail items that enter the most listed fifth",
    ),
    "mobility_down": Metric(
        "downward mobility",
        mobility.mobility_down,
        definition="the share of the most rated fifth that is not in the most listed fifth",
    ),
    "intra_list_diversity": Metric(
        "intra-list diversity",
        intra_list_diversity,
        per_user=True,
        definition="1 - the mean cosine of the training ratings of two items of a list",
    ),
    "average_popularity": Metric(
        "average popularity",
        diversity.average_popularity,
        lower_is_better=True,
        definition="a listed item's mean number of training ratings",
    ),
    "entropy": Metric(
        "entropy",
        diversity.entropy,
        definition="that of the items' shares of all listings, in bits",
    ),
    **{
        f"ndcg_{name}": Metric(
            f"nDCG of {name} users",
            partial(accuracy.ndcg_of_third, third),
            per_user=True,
            definition=f"that of the {('least active', 'middle', 'most active')[third]} third",
        )
        for third, name in enumerate(("light", "medium", "heavy"))
    },
}


def chosen_metrics(names: Iterable[str] | None) -> list[str]:
    """A config's metrics, or the default ones."""
    return list(names or (name for name, metric in METRICS.items() if metric.by_default))

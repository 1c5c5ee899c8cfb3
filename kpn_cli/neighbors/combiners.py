"""The combiners: what a neighbour's rating counts as, and how the sums become a score."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.methods import Method
from kpn_cli.data.rows import Rows
from kpn_cli.data.splits import Split
from kpn_cli.neighbors.readout import Formula


class Combiner(NamedTuple):
    """A prediction is the `formula` over the `marks`, plus the user's `baselines` entry."""

    marks: Rows
    formula: Formula
    baselines: NDArray[np.float64]


def combiner_key(method: Method) -> tuple[str, str, float]:
    """Equal for methods that have the same combiner."""
    return method.combiner, method.orientation, method.popularity_discount


def combiner_for(method: Method, split: Split, barred_items: NDArray[np.int64]) -> Combiner:
    train, popularity = split.train, split.popularity
    marks, baselines, offsets = train.values, np.zeros(train.height), np.zeros(len(popularity))
    if method.combiner == "vote":
        marks = np.ones(len(marks))
    elif method.combiner == "mean_centered" and method.orientation == "user":
        baselines = train.means()
        marks = marks - np.repeat(baselines, train.sizes)
    elif method.combiner == "mean_centered":
        offsets = np.bincount(train.columns, marks) / popularity
        marks = marks - offsets[train.columns]

    factors = popularity.astype(np.float64) ** -method.popularity_discount
    factors[barred_items] = np.nan
    if (factors == 1).all() and not offsets.any():
        factors = offsets = np.empty(0)
    formula = Formula(method.averages, factors, offsets, split.item_ties)
    return Combiner(train.with_values(marks), formula, baselines)

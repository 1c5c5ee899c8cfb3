"""The combiners: what a neighbour's rating counts as, and how the sums become a score."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR
from kpn_cli.config.methods import Method
from kpn_cli.data.splits import Split
from kpn_cli.models.neighborhood.scores import Formula


class Combiner(NamedTuple):
    """A prediction is the `formula` over the `marks`, plus the user's `baselines`, x `unit`."""

    marks: CSR
    formula: Formula
    baselines: NDArray[np.float64]
    unit: float


def combiner_key(method: Method) -> tuple[str, str, float, bool]:
    """Equal for methods that have the same combiner."""
    all_vote = method.combiner == "vote" and method.sign < 0
    return method.combiner, method.orientation, method.popularity_discount, all_vote


def combiner_for(method: Method, split: Split, excluded_items: NDArray[np.int64]) -> Combiner:
    (train, unit), popularity = split.scaled, split.popularity
    marks, baselines, offsets = train.values, np.zeros(train.height), np.zeros(len(popularity))
    if method.combiner == "vote":
        marks, unit = ((marks > 0) | (method.sign < 0)).astype(np.float64), 1.0
    elif method.combiner == "mean_centered" and method.orientation == "user":
        baselines = train.means()
        marks = marks - np.repeat(baselines, train.sizes)
    elif method.combiner == "mean_centered":
        offsets = np.bincount(train.columns, marks) / popularity
        marks = marks - offsets[train.columns]

    factors = popularity.astype(np.float64) ** -method.popularity_discount
    factors[excluded_items] = np.nan
    if (factors == 1).all() and not offsets.any():
        factors = offsets = np.empty(0)
    formula = Formula(method.averages, factors, offsets, split.item_ties)
    return Combiner(train.with_values(marks), formula, baselines, unit)

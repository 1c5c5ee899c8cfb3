"""Equation 1 and the other combiners: from neighbours' ratings to scores, and on to lists.

    mean_centered   the user's mean + sum of w x (rating - the neighbour's mean) / sum of w
    weighted_mean   sum of w x rating / sum of w
    weighted_sum    sum of w x rating
    vote            sum of w, over the ratings above 0

`Combiner` gives each rating's term, `sums.py` adds the terms up, and `_score` finishes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.cells import NO_CELL, Cells, row
from kpn_cli._kernels.compiling import inlined, subkernel
from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.shortlist import ABSENT
from kpn_cli.data.interactions import Interactions
from kpn_cli.models.interface import Queries
from kpn_cli.models.neighborhood.parameters import Parameters
from kpn_cli.ranking.top_n import (
    PRECISION,
    Lists,
    Rankings,
    RankingWorkspace,
    merit,
    shortlist_items,
    write_list,
)


class Formula(NamedTuple):
    """A prediction is (score + `user_means[user]`) x `unit`; `item_means` is part of the score.

    Either means may be empty, or 0.
    """

    averages: bool
    item_means: NDArray[np.float64]
    user_means: NDArray[np.float64]
    unit: float


def combiner_key(method: Parameters) -> tuple[str, str, bool]:
    """Equal for methods that have the same combiner. Under `least_liked`, every rater votes."""
    return method.combiner, method.orientation, method.combiner == "vote" and method.sign < 0


class Combiner:
    def __init__(self, method: Parameters, train: Interactions) -> None:
        self._name, self._orientation, self._all_vote = combiner_key(method)
        self._averages, self._item_means = method.averages, np.empty(0)
        if self._name == "mean_centered" and self._orientation == "item":
            totals = np.bincount(train.scaled.columns, train.scaled.values)
            self._item_means = totals / train.catalog.popularity
        self.training_terms = self.terms(train) if self._orientation == "user" else None

    def terms(self, users: Interactions) -> CSR:
        """What each of their ratings adds, before it is weighed."""
        ratings = users.scaled
        if self._name == "vote":
            return ratings.with_values(((ratings.values > 0) | self._all_vote).astype(np.float64))
        if len(self._item_means):
            return ratings.with_values(ratings.values - self._item_means[ratings.columns])
        if self._name == "mean_centered":
            return ratings.with_values(ratings.values - np.repeat(ratings.means(), ratings.sizes))
        return ratings

    def formula(self, users: Interactions) -> Formula:
        centered = self._name == "mean_centered" and self._orientation == "user"
        means = users.scaled.means() if centered else np.zeros(len(users))
        unit = 1.0 if self._name == "vote" else users.catalog.unit
        return Formula(self._averages, self._item_means, means, unit)


@inlined
def _total(sums: NDArray[np.float64], cell: Any) -> Any:
    """The sum of w x term; 0 where they cancel but for rounding."""
    total = sums[2 * np.int64(cell)]
    return total if abs(total) > PRECISION * sums[2 * np.int64(cell) + 1] else 0.0


@inlined
def _score(formula: Formula, sums: NDArray[np.float64], cell: Any, item: Any) -> Any:
    """`sums` has a pair per cell: the sum of w x term, and the sum of w. NaN for no score."""
    total, weight = _total(sums, cell), sums[2 * np.int64(cell) + 1]
    score = total / weight if formula.averages else total
    if len(formula.item_means):
        score += formula.item_means[item]
    return score if weight > 0 else np.nan


class Output(NamedTuple):
    """`slots[size, r]` is the setting with a neighbourhood size and the r-th of the `rankings`.

    It gets `lists` if those have a length. Otherwise `answers[setting, query]` gets the merit of a
    query's score and, if it has the width, the two sums. The batch starts at user `first_user`.
    """

    slots: NDArray[np.int64]
    rankings: Rankings
    first_user: int
    lists: Lists
    queries: Queries
    answers: NDArray[np.float64]


@subkernel
def _estimate(
    formula: Formula, sums: NDArray[np.float64], items: NDArray[np.uint32], estimates: NDArray[Any]
) -> None:
    if len(formula.item_means):
        for cell in range(len(items)):
            score = _score(formula, sums, cell, items[cell])
            estimates[cell] = np.float32(score) if score == score else ABSENT
        return
    # Single precision doubles the speed, and is enough where nothing can cancel.
    averages = formula.averages
    for cell in range(len(items)):
        total, weight = np.float32(_total(sums, cell)), np.float32(sums[2 * cell + 1])
        estimates[cell] = total / (weight if averages else np.float32(1)) if weight > 0 else ABSENT


@inlined
def _answer(
    formula: Formula,
    sums: NDArray[np.float64],
    cells: Cells,
    user: int,
    r: int,
    slot: int,
    output: Output,
) -> None:
    asked, first_row = output.queries.items, output.queries.first_rows[slot]
    if first_row < 0:
        return
    items, factors = (
        row(asked, first_row + user)[0],
        output.rankings.factors[output.rankings.rows[r]],
    )
    answers = output.answers[slot, asked.starts[first_row + user] - asked.starts[first_row] :]
    for at in range(len(items)):
        cell = cells.of_column[items[at]]
        if cell != NO_CELL:
            score = _score(formula, sums, cell, items[at]) * factors[items[at]]
            answers[at, 0] = merit(score, formula.averages) if score == score else score
            if answers.shape[1] > 1:
                answers[at, 1], answers[at, 2] = sums[2 * cell], sums[2 * cell + 1]


@subkernel
def finish(
    formula: Formula,
    sums: NDArray[np.float64],
    cells: Cells,
    member: int,
    size: int,
    same_as: int,
    work: RankingWorkspace,
    output: Output,
) -> None:
    """For one member of the batch. `same_as` is a size that had the same sums, or -1."""
    user, rankings, (items, scores, _) = output.first_user + member, output.rankings, output.lists
    n = items.shape[2]
    if n and same_as < 0:
        _estimate(formula, sums, cells.columns, work.estimates)
    for r in range(len(rankings.signs)):
        slot = output.slots[size, r]
        if not n:
            _answer(formula, sums, cells, user, r, slot, output)
            continue
        listed, shown = items[slot, user], scores[slot, user]
        if same_as >= 0:
            earlier = output.slots[same_as, r]
            for at in range(n):
                listed[at], shown[at] = items[earlier, user, at], scores[earlier, user, at]
            continue
        best = work.shortlist.places[: shortlist_items(rankings, r, cells.columns, n, work)]
        for at in range(len(best)):
            work.scores[at] = _score(formula, sums, best[at], cells.columns[best[at]])
        write_list(rankings, r, cells.columns, best, work, listed, shown)
        mean = formula.user_means[member]
        for at in range(n):
            prediction = shown[at] + mean
            is_zero = formula.averages and abs(prediction) < PRECISION
            shown[at] = 0.0 if is_zero else prediction * formula.unit

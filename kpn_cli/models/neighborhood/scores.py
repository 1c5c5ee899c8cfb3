"""Equation 1 and the other combiners: from neighbours' ratings to scores, and on to lists.

    mean_centered   the user's mean + sum of w x (rating - the neighbour's mean) / sum of w
    z_score         the same, with each deviation over that neighbour's standard deviation, and
                    the quotient times the user's
    weighted_mean   sum of w x rating / sum of w
    weighted_sum    sum of w x rating
    vote            sum of w, over the ratings above 0

`Combiner` gives each rating's term, `sums.py` adds the terms up, and `_score` finishes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.buckets import NO_BUCKET, Buckets, row
from kpn_cli._kernels.compiling import inlined, subkernel
from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.linear import transposed
from kpn_cli._kernels.shortlist import ABSENT
from kpn_cli.config.methods import seconds_of
from kpn_cli.data.interactions import Interactions
from kpn_cli.models.interface import Queries
from kpn_cli.models.neighborhood.parameters import Parameters
from kpn_cli.ranking.top_n import (
    PRECISION,
    Lists,
    Rankings,
    RankingWorkspace,
    shortlist_items,
    sort_key,
    write_list,
)

_NO_MOMENTS = np.empty((0, 2))
_ZERO = np.float32(0)


class ScoreFormula(NamedTuple):
    """A score is the item's `mean + deviation x` the combined terms, where `items` has rows.

    A prediction is the user's `mean + deviation x` that score, in the ratings' `unit`. A sum
    below `precision` x the sum of |w| is 0.
    """

    averages: bool
    items: NDArray[np.float64]
    users: NDArray[np.float64]
    unit: float
    precision: float


def combiner_key(method: Parameters) -> tuple[str, str, bool, str | None]:
    """Equal for methods that have the same combiner. Under `least_liked`, every rater votes."""
    all_vote = method.combiner == "vote" and method.sign < 0
    return method.combiner, method.orientation, all_vote, None if method.trend else method.half_life


class Combiner:
    def __init__(self, method: Parameters, train: Interactions) -> None:
        self._name, orientation, self._all_vote, half_life = combiner_key(method)
        self._averages, centers = method.averages, self._name in ("mean_centered", "z_score")
        self._centers_users, self._items = centers and orientation == "user", _NO_MOMENTS
        # It stands in for the deviation of a profile that has none.
        self._usual_deviation = (
            self._name == "z_score" and float(train.scaled.values.std())
        ) or 1.0
        if centers and orientation == "item":
            self._items = self._moments(transposed(train.scaled, len(train.catalog)))
        self.training_terms = terms = self.terms(train) if orientation == "user" else None
        self.only_adds = terms is not None and terms.values.min(initial=0) >= 0
        self.unit = 1.0 if self._name == "vote" else train.catalog.unit
        # Old ratings give sums that are tiny, and not 0.
        self._precision = 0.0 if half_life else PRECISION
        if terms and half_life:
            self.training_terms = terms.with_values(
                terms.values * train.decay(seconds_of(half_life))
            )

    def _moments(self, rows: CSR) -> NDArray[np.float64]:
        """[row]: the mean, and for a z-score the standard deviation, else 1."""
        means, deviations = rows.means(), np.ones(rows.height)
        if self._name == "z_score":
            squares = (rows.values - np.repeat(means, rows.sizes)) ** 2
            deviations = np.sqrt(rows.with_values(squares).means())
            deviations[deviations <= PRECISION * np.abs(means)] = self._usual_deviation
        return np.column_stack([means, deviations])

    def terms(self, users: Interactions) -> CSR:
        """What each of their ratings adds, before it is weighed."""
        ratings = users.scaled
        if self._name == "vote":
            return ratings.with_values(((ratings.values > 0) | self._all_vote).astype(np.float64))
        if self._centers_users:
            means, deviations = np.repeat(self._moments(ratings), ratings.sizes, axis=0).T
        elif len(self._items):
            means, deviations = self._items[ratings.columns].T
        else:
            return ratings
        return ratings.with_values((ratings.values - means) / deviations)

    def formula(self, users: Interactions) -> ScoreFormula:
        of_users = self._moments(users.scaled) if self._centers_users else _NO_MOMENTS
        return ScoreFormula(self._averages, self._items, of_users, self.unit, self._precision)


@inlined
def _total(sums: NDArray[np.float64], bucket: Any, precision: float) -> Any:
    """The sum of w x term; 0 where they cancel but for rounding."""
    total = sums[2 * np.int64(bucket)]
    return total if abs(total) > precision * sums[2 * np.int64(bucket) + 1] else 0.0


@inlined
def _score(formula: ScoreFormula, sums: NDArray[np.float64], bucket: Any, item: Any) -> Any:
    """`sums` has a pair per bucket: the sum of w x term, and that of |w|. NaN for no score."""
    total, weight = _total(sums, bucket, formula.precision), sums[2 * np.int64(bucket) + 1]
    score = total / weight if formula.averages else total
    if len(formula.items):
        score = formula.items[item, 0] + formula.items[item, 1] * score
    return score if weight > 0 else np.nan


class Output(NamedTuple):
    """`settings[size, r]` is the setting with that size and the r-th ranking.

    It gets `lists` if those have a length. Otherwise `answers[setting, query]` gets the key of a
    query's score and, if it has the width, the two sums. The batch starts at user `first_user`.
    """

    settings: NDArray[np.int64]
    rankings: Rankings
    first_user: int
    lists: Lists
    queries: Queries
    answers: NDArray[np.float64]


@subkernel
def _estimate(
    formula: ScoreFormula,
    sums: NDArray[np.float64],
    items: NDArray[np.uint32],
    estimates: NDArray[Any],
) -> None:
    if len(formula.items):
        for bucket in range(len(items)):
            score = _score(formula, sums, bucket, items[bucket])
            estimates[bucket] = np.float32(score) if score == score else ABSENT
        return
    # Single precision doubles the speed, and is enough where nothing can cancel.
    averages, precision = formula.averages, np.float32(formula.precision)
    for bucket in range(len(items)):
        total, weight = np.float32(sums[2 * bucket]), np.float32(sums[2 * bucket + 1])
        score = total / weight if averages else total if abs(total) > precision * weight else _ZERO
        estimates[bucket] = score if weight > _ZERO else ABSENT


@inlined
def _answer(
    formula: ScoreFormula,
    sums: NDArray[np.float64],
    buckets: Buckets,
    user: int,
    r: int,
    setting: int,
    output: Output,
) -> None:
    asked, first_row = output.queries.items, output.queries.first_rows[setting]
    if first_row < 0:
        return
    items, factors = (
        row(asked, first_row + user)[0],
        output.rankings.factors[output.rankings.rows[r]],
    )
    answers = output.answers[setting, asked.starts[first_row + user] - asked.starts[first_row] :]
    for at in range(len(items)):
        bucket = buckets.of_column[items[at]]
        if bucket != NO_BUCKET:
            score = _score(formula, sums, bucket, items[at]) * factors[items[at]]
            answers[at, 0] = sort_key(score, formula.averages) if score == score else score
            if answers.shape[1] > 1:
                answers[at, 1], answers[at, 2] = sums[2 * bucket], sums[2 * bucket + 1]


@subkernel
def finish(
    formula: ScoreFormula,
    sums: NDArray[np.float64],
    buckets: Buckets,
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
        _estimate(formula, sums, buckets.columns, work.estimates)
    for r in range(len(rankings.signs)):
        setting = output.settings[size, r]
        if not n:
            _answer(formula, sums, buckets, user, r, setting, output)
            continue
        listed, shown = items[setting, user], scores[setting, user]
        if same_as >= 0:
            earlier = output.settings[same_as, r]
            for at in range(n):
                listed[at], shown[at] = items[earlier, user, at], scores[earlier, user, at]
            continue
        best = work.shortlist.places[: shortlist_items(rankings, r, buckets.columns, n, work)]
        for at in range(len(best)):
            work.scores[at] = _score(formula, sums, best[at], buckets.columns[best[at]])
        write_list(rankings, r, buckets.columns, best, work, listed, shown)
        for at in range(n):
            prediction = shown[at]
            if len(formula.users):
                prediction = formula.users[member, 0] + formula.users[member, 1] * prediction
            is_zero = formula.averages and abs(prediction) < PRECISION
            shown[at] = 0.0 if is_zero else prediction * formula.unit

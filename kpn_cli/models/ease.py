"""EASE (Steck 2019): scores = X B, with B = I - P / diag(P) by columns and P = (X'X + l2 I)^-1.

With fewer users than items, K = (X X' + l2 I)^-1 takes P's place: l2 P = I - X' K X.

Normalised, B is fitted on Y, which is X with column i times n_i^-idf and row u times
n_u^-activity_discount, and then scaled as a whole to X's mean square. The scores undo that scaling.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.linear import (
    Matrix,
    gram,
    invert,
    quadratic_forms,
    times_dense,
    times_sparse,
    transposed,
)
from kpn_cli.config.methods import Method, Setting
from kpn_cli.data.interactions import Interactions
from kpn_cli.errors import KpnError
from kpn_cli.models.interface import Reasons
from kpn_cli.models.scoring import Scorer, ScoringModel
from kpn_cli.workers import Threads, blocks_of, in_order

# Limits on G_ii / l2 before the solve, and on G_ii x (G + l2 I)^-1_ii after it, for the Gram matrix
# G. The second is never larger, and a few large ratings alone do not raise it. On real data, lists
# equal those from a singular value decomposition up to its limit, and part from them near 4e6.
_WORST_RATIO, _WORST_CONDITION = 1e11, 3e5
# Up to this G_ii / l2, single precision leaves a score's first four digits.
_SINGLE_RATIO = 300
# A difference that is so many times smaller than its terms has lost half its digits.
_WORST_CANCELLATION = 1e8


class Ease(ScoringModel):
    """A linear model that predicts each item from the other items that a user has."""

    only_positive = True

    class Parameters(Method):
        main_keys: ClassVar = ("l2",)
        ranges: ClassVar = {
            **Method.ranges,
            "l2": (1, 2.5, 6, 15, 40, 100, 250, 600, 1500, 4000, 10_000, 25_000, 60_000, 150_000),
            "idf": (0, 0.1, 0.2, 0.35, 0.5),
            "activity_discount": (0, 0.25, 0.5, 0.75),
        }

        l2: Annotated[float, Field(gt=0)] = Field(
            default=250.0, description="the penalty on large weights"
        )
        idf: Annotated[float, Field(ge=0, le=1)] = Field(
            default=0.0, description="how much less popular items weigh in the fit"
        )
        activity_discount: Annotated[float, Field(ge=0, le=1)] = Field(
            default=0.0, description="how much less active users weigh in the fit"
        )
        standardize: bool = Field(
            default=False, description="scales the ratings, so that one l2 suits any unit"
        )

    @classmethod
    def memory(cls, counts: Mapping[str, int], settings: Sequence[Setting]) -> int:
        size = min(counts["users"], counts["items"])
        return 8 * size * (size + 2000)

    def scorer(self, train: Interactions, parameters: Any, k: int) -> Scorer:
        ratings = train.scaled if parameters.standardize else train.ratings
        of_items = train.catalog.popularity**-parameters.idf
        of_users = ratings.sizes**-parameters.activity_discount
        values = ratings.values * of_items[ratings.columns] * np.repeat(of_users, ratings.sizes)
        wanted = len(values) if parameters.standardize else (ratings.values**2).sum()
        overall = np.sqrt(wanted / squares) if (squares := (values**2).sum()) else 1.0
        by_user = ratings.with_values(values * overall)
        by_item = transposed(by_user, len(of_items))
        threads, l2 = self.workers.local, parameters.l2
        if len(train) >= len(of_items):
            is_single = self.learned.rough and by_item.lengths().max() ** 2 <= _SINGLE_RATIO * l2
            kind = np.float32 if is_single else np.float64

            def weights() -> Matrix:
                return _weights(
                    _inverse(by_item, by_user, l2, threads, kind), of_items.astype(kind)
                )

            return _AmongItems(self.learned.dense("weights", (len(of_items),) * 2, weights, kind))
        of_users *= overall / (train.catalog.unit if parameters.standardize else 1)
        inverse = self.learned.dense(
            "inverse", (len(train),) * 2, lambda: _inverse(by_user, by_item, l2, threads)
        )
        refinements = 2 * bool(by_user.lengths().max() ** 2 > 1e4 * l2)
        ridge = _Ridge(inverse, by_item, l2, refinements)
        forms = self.learned.dense("forms", of_items.shape, lambda: ridge.forms(threads))
        divisors = (1 - forms) * of_items
        return _AmongUsers(ridge, -l2 / of_users, of_items, divisors, ridge.cancels(forms))


def _inverse(
    rows: CSR, columns: CSR, l2: float, threads: Threads, kind: Any = np.float64
) -> Matrix:
    matrix = gram(rows, columns, threads, kind)
    squares = matrix.diagonal().copy()
    if squares.max() <= _WORST_RATIO * l2:
        matrix[np.diag_indices(len(matrix))] += l2
        invert(matrix, threads)
        if (squares * matrix.diagonal()).max() <= _WORST_CONDITION:
            return matrix
    # With room to spare, since a run fits on several parts of the data.
    enough = 10 ** np.ceil(np.log10(3 * squares.max() / _WORST_CONDITION))
    raise KpnError(
        f"EASE cannot be solved precisely with l2 = {l2:g} on ratings this large. "
        f"Use an l2 of {enough:g} or more, or smaller ratings: see `standardize` and `transform`."
    )


def _weights(inverse: Matrix, of_items: Matrix) -> Matrix:
    inverse /= -inverse.diagonal() * of_items
    inverse *= of_items[:, None]
    np.fill_diagonal(inverse, 0)
    return inverse


@dataclass(frozen=True)
class _AmongItems:
    weights: Matrix

    def __call__(self, histories: Interactions) -> Matrix:
        ratings = histories.ratings
        return times_dense(
            ratings.with_values(ratings.values.astype(self.weights.dtype)), self.weights
        )

    def explain(self, histories: Interactions, listed: CSR) -> Reasons:
        return Reasons.of_product(histories.ratings, self.weights, listed)


@dataclass(frozen=True)
class _Ridge:
    """The ridge regression of a history on the training users' ratings. `inverse` is K."""

    inverse: Matrix
    by_item: CSR
    l2: float
    refinements: int

    def solve(self, rows: CSR) -> Matrix:
        """w = x X' K for each row x. Where l2 is small its terms cancel, so it is then refined."""
        size = len(self.inverse)
        weights = times_dense(CSR.of_dense(times_sparse(rows, self.by_item, size)), self.inverse)
        for _ in range(self.refinements):
            errors = CSR.of_dense(self._errors(rows, weights))
            residual = times_sparse(errors, self.by_item, size) - self.l2 * weights
            weights += times_dense(CSR.of_dense(residual), self.inverse)
        return weights

    def _errors(self, rows: CSR, weights: Matrix) -> Matrix:
        """x - w X"""
        errors = -times_dense(self.by_item, np.ascontiguousarray(weights.T)).T
        errors[rows.owners(), rows.columns] += rows.values
        return errors

    def forms(self, threads: Threads) -> Matrix:
        """diag(X' K X). Where 1 minus it cancels, that is found as a sum of squares instead.

        It is the regression's loss, |x - w X|^2 + l2 |w|^2, for the history of that item alone.
        """
        forms = quadratic_forms(self.by_item, self.inverse, threads)
        items = np.flatnonzero(self.cancels(forms))

        def mend(_: None, block: NDArray[np.int64]) -> None:
            rows = _alone(items[block])
            weights = self.solve(rows)
            errors = np.ascontiguousarray(self._errors(rows, weights))
            forms[items[block]] = 1 - ((errors**2).sum(axis=1) + self.l2 * (weights**2).sum(axis=1))

        if len(items):
            in_order(threads, mend, None, blocks_of(len(items)))
        return forms

    def cancels(self, forms: Matrix) -> NDArray[np.bool_]:
        """By item: whether 1 - its form is too small beside the terms of the form."""
        _, users, ratings = self.by_item
        limits = _WORST_CANCELLATION * (1 - forms)
        # K is at most 1 / l2, which usually settles it at no cost.
        largest = max(ratings.max(), -ratings.min())
        if self.by_item.sizes.max() * largest**2 / self.l2 < limits.min():
            return np.zeros(len(forms), np.bool_)
        return self.by_item.per_row(np.add, ratings**2 * self.inverse.diagonal()[users]) > limits


def _alone(items: NDArray[np.int64]) -> CSR:
    """For each item, a history that has only it."""
    return CSR(np.arange(len(items) + 1), items.astype(np.uint32), np.ones(len(items)))


@dataclass(frozen=True)
class _AmongUsers:
    """An unrated item scores (x X' K) X / d, where d = l2 diag(P) = 1 - diag(X' K X).

    For a training user, x X' K is their row of I - l2 K. The factors hold the scaling too.
    An item with the rating r scores r (1 - 1 / d) more, which takes out its own part.
    """

    ridge: _Ridge
    user_factors: Matrix
    item_factors: Matrix
    divisors: Matrix
    cancels: NDArray[np.bool_]

    def __call__(self, histories: Interactions) -> Matrix:
        ridge, numbers = self.ridge, histories.numbers
        weights = self.user_factors[numbers, None] * ridge.inverse[numbers]
        if len(visitors := np.flatnonzero(numbers < 0)):
            rows = histories.ratings.select(visitors)
            rows = rows.with_values(rows.values * self.item_factors[rows.columns])
            weights[visitors] = ridge.solve(rows)
        scores = times_dense(ridge.by_item, np.ascontiguousarray(weights.T))
        scores = np.divide(scores.T, self.divisors, order="C")
        users, (_, items, ratings) = histories.ratings.owners(), histories.ratings
        # A training user's weights lack the row of I, which would add r / d.
        own = (numbers < 0)[users] * self.item_factors[items] / self.divisors[items]
        scores[users, items] += ratings * (1 - own)
        return scores

    def explain(self, histories: Interactions, listed: CSR) -> Reasons:
        """B_ji = (column j of X)' K (column i of X) / d_i"""
        ridge, pairs = self.ridge, histories.ratings.select(listed.owners().astype(np.int64))
        for user in range(listed.height):
            first, last = listed.starts[user : user + 2]
            targets = listed.columns[first:last].astype(np.int64)
            rated = histories.ratings.select(np.array([user])).columns.astype(np.int64)
            solved = times_dense(ridge.by_item.select(targets), ridge.inverse)
            if (inexact := self.cancels[targets]).any():
                solved[inexact] = ridge.solve(_alone(targets[inexact]))
            solved /= self.divisors[targets, None]
            weights = times_dense(ridge.by_item.select(rated), np.ascontiguousarray(solved.T))
            pairs.values[pairs.starts[first] : pairs.starts[last]] *= (
                weights.T * self.item_factors[rated] * (targets[:, None] != rated)
            ).ravel()
        return Reasons(pairs)

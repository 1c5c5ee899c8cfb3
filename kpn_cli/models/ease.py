"""EASE (Steck 2019): scores = X B, with B = I - P / diag(P) by columns and P = (X'X + l2 I)^-1.

With fewer users than items, K = (X X' + l2 I)^-1 takes P's place: l2 P = I - X' K X.

Normalised, B is fitted on Y, which is X with column i times n_i^-idf and row u times
n_u^-activity_discount, and then scaled as a whole to X's mean square. The scores undo that scaling.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.linear import (
    Matrix,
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
from kpn_cli.workers import Threads

# Past this ratio of a profile's squared length to l2, doubles no longer give the inverse.
_WORST_CONDITION = 1e11


class Ease(ScoringModel):
    only_positive = True

    class Parameters(Method):
        l2: Annotated[float, Field(gt=0)] = 250.0
        idf: Annotated[float, Field(ge=0, le=1)] = 0.0
        activity_discount: Annotated[float, Field(ge=0, le=1)] = 0.0
        standardize: bool = False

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
            return _AmongItems(
                self.learned.dense(
                    "weights",
                    (len(of_items),) * 2,
                    lambda: _weights(_inverse(by_item, by_user, l2, threads), of_items),
                )
            )
        of_users *= overall / (train.catalog.unit if parameters.standardize else 1)
        inverse = self.learned.dense(
            "inverse", (len(train),) * 2, lambda: _inverse(by_user, by_item, l2, threads)
        )
        forms = self.learned.dense(
            "forms", of_items.shape, lambda: quadratic_forms(by_item, inverse, threads)
        )
        divisors = (1 - forms) * of_items
        refinements = 2 * bool(by_user.lengths().max() ** 2 > 1e4 * l2)
        return _AmongUsers(inverse, by_item, -l2 / of_users, of_items, divisors, l2, refinements)


def _inverse(rows: CSR, columns: CSR, l2: float, threads: Threads) -> Matrix:
    gram = times_sparse(rows, columns, rows.height, threads)
    if (least := gram.diagonal().max() / _WORST_CONDITION) > l2:
        raise KpnError(
            f"EASE cannot be solved precisely with l2 = {l2:g} on ratings this large. "
            f"Use `standardize: true`, or an l2 above {least:.1g}."
        )
    gram[np.diag_indices(len(gram))] += l2
    invert(gram, threads)
    return gram


def _weights(inverse: Matrix, of_items: Matrix) -> Matrix:
    inverse /= -inverse.diagonal() * of_items
    inverse *= of_items[:, None]
    np.fill_diagonal(inverse, 0)
    return inverse


@dataclass(frozen=True)
class _AmongItems:
    weights: Matrix

    def __call__(self, histories: Interactions) -> Matrix:
        return times_dense(histories.ratings, self.weights)

    def explain(self, histories: Interactions, listed: CSR) -> Reasons:
        return Reasons.of_product(histories.ratings, self.weights, listed)


@dataclass(frozen=True)
class _AmongUsers:
    """An unrated item scores (x X' K) X / d, where d = l2 diag(P) = 1 - diag(X' K X).

    For a training user, x X' K is their row of I - l2 K. The factors hold the scaling too.
    """

    inverse: Matrix
    by_item: CSR
    user_factors: Matrix
    item_factors: Matrix
    divisors: Matrix
    l2: float
    refinements: int

    def __call__(self, histories: Interactions) -> Matrix:
        weights = self.user_factors[histories.numbers, None] * self.inverse[histories.numbers]
        if len(visitors := np.flatnonzero(histories.numbers < 0)):
            own = histories.ratings.select(visitors)
            own = own.with_values(own.values * self.item_factors[own.columns])
            weights[visitors] = self._solved(own)
        scores = times_dense(self.by_item, np.ascontiguousarray(weights.T))
        return np.divide(scores.T, self.divisors, order="C")

    def explain(self, histories: Interactions, listed: CSR) -> Reasons:
        """B_ji = (column j of X)' K (column i of X) / d_i"""
        pairs = histories.ratings.select(listed.owners().astype(np.int64))
        for user in range(listed.height):
            first, last = listed.starts[user : user + 2]
            targets = listed.columns[first:last].astype(np.int64)
            own = histories.ratings.select(np.array([user])).columns.astype(np.int64)
            solved = (
                times_dense(self.by_item.select(targets), self.inverse)
                / self.divisors[targets, None]
            )
            weights = times_dense(self.by_item.select(own), np.ascontiguousarray(solved.T))
            pairs.values[pairs.starts[first] : pairs.starts[last]] *= (
                weights.T * self.item_factors[own]
            ).ravel()
        return Reasons(pairs)

    def _solved(self, rows: CSR) -> Matrix:
        """x X' K for each row x. Where l2 is small its terms cancel, so it is then refined."""
        size = len(self.inverse)
        weights = times_dense(CSR.of_dense(times_sparse(rows, self.by_item, size)), self.inverse)
        for _ in range(self.refinements):
            missed = -times_dense(self.by_item, np.ascontiguousarray(weights.T)).T
            missed[rows.owners(), rows.columns] += rows.values
            residual = times_sparse(CSR.of_dense(missed), self.by_item, size) - self.l2 * weights
            weights += times_dense(CSR.of_dense(residual), self.inverse)
        return weights

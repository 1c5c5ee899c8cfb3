"""EASE (Steck 2019): scores = X B, with B = I - P / diag(P) by columns and P = (X'X + l2 I)^-1.

With fewer users than items, K = (X X' + l2 I)^-1 takes P's place: l2 P = I - X' K X.
"""

from collections.abc import Mapping, Sequence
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
from kpn_cli.models.scoring import Scorer, ScoringModel
from kpn_cli.workers import Threads

# Past this ratio of a profile's squared length to l2, doubles no longer give the inverse.
_WORST_CONDITION = 1e11


class Ease(ScoringModel):
    class Parameters(Method):
        l2: Annotated[float, Field(gt=0)] = 250.0

    @classmethod
    def memory(cls, counts: Mapping[str, int], settings: Sequence[Setting]) -> int:
        size = min(counts["users"], counts["items"])
        return 8 * size * (size + 2000)

    def scorer(self, train: Interactions, parameters: Any, k: int) -> Scorer:
        by_user, by_item = train.ratings, transposed(train.ratings, len(train.catalog))
        threads, l2 = self.workers.local, parameters.l2
        if len(train) < len(train.catalog):
            return _AmongUsers(_inverse(by_user, by_item, l2, threads), by_item, l2, threads)
        return _AmongItems(_inverse(by_item, by_user, l2, threads))


def _inverse(rows: CSR, columns: CSR, l2: float, threads: Threads) -> Matrix:
    gram = times_sparse(rows, columns, rows.height, threads)
    if (least := gram.diagonal().max() / _WORST_CONDITION) > l2:
        raise KpnError(
            f"EASE cannot be solved precisely with l2 = {l2:g} on ratings this large. "
            f"Use an l2 above {least:.1g}, or smaller ratings, such as their logarithms."
        )
    gram[np.diag_indices(len(gram))] += l2
    invert(gram, threads)
    return gram


class _AmongItems:
    def __init__(self, inverse: Matrix) -> None:
        inverse /= -inverse.diagonal().copy()
        np.fill_diagonal(inverse, 0)
        self.weights = inverse

    def __call__(self, histories: Interactions) -> Matrix:
        return times_dense(histories.ratings, self.weights)


class _AmongUsers:
    """An unrated item scores (x X' K) X / d, where d = l2 diag(P) = 1 - diag(X' K X).

    For a training user, x X' K is their row of I - l2 K.
    """

    def __init__(self, inverse: Matrix, by_item: CSR, l2: float, threads: Threads) -> None:
        self.inverse, self.by_item, self.l2 = inverse, by_item, l2
        self.diagonal = 1 - quadratic_forms(by_item, inverse, threads)

    def __call__(self, histories: Interactions) -> Matrix:
        weights = -self.l2 * self.inverse[histories.numbers]
        if len(visitors := np.flatnonzero(histories.numbers < 0)):
            overlaps = times_sparse(
                histories.ratings.select(visitors), self.by_item, len(self.inverse)
            )
            weights[visitors] = times_dense(CSR.of_dense(overlaps), self.inverse)
        scores = times_dense(self.by_item, np.ascontiguousarray(weights.T))
        return np.divide(scores.T, self.diagonal, order="C")

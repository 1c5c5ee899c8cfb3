"""RP3beta (Paudel, Christoffel, Newell and Bernstein 2017): a random walk of three steps.

    W_ij = n_i^-alpha x (the sum of n_u^-alpha over the users of both) x n_j^-beta,   i != j

Each row keeps its k largest and is scaled to sum to 1, which cancels n_i^-alpha. Each column then
keeps its k largest, and scores = X W. Each rating above 0 counts as 1, and no other at all.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.linear import transposed
from kpn_cli.config.methods import Method, Setting
from kpn_cli.data.interactions import Interactions
from kpn_cli.models.interface import Reasons
from kpn_cli.models.scoring import Scorer, ScoringModel
from kpn_cli.ranking.matrices import Product, lists_of
from kpn_cli.ranking.top_n import rankings_of
from kpn_cli.workers import block_size, blocks_of, in_order

Exponent = Annotated[float, Field(ge=0, le=3)]


class RP3beta(ScoringModel):
    """A random walk from a user's items, through their other users, to those users' items."""

    class Parameters(Method):
        main_keys: ClassVar = ("k", "beta", "alpha")
        ranges: ClassVar = {
            **Method.ranges,
            "alpha": (0, 0.2, 0.4, 0.6, 0.8, 1, 1.3, 1.6),
            "beta": (0, 0.15, 0.3, 0.45, 0.6, 0.8, 1),
        }

        alpha: Exponent = Field(default=1.0, description="the power of each step's probability")
        beta: Exponent = Field(
            default=0.0, description="the power of popularity that divides a weight"
        )

        @property
        def uses_k(self) -> bool:
            return True

    @classmethod
    def memory(cls, counts: Mapping[str, int], settings: Sequence[Setting]) -> int:
        return 40 * min(
            counts["items"] * min(settings[0].k, counts["items"]), counts["ratings"] ** 2
        )

    def scorer(self, train: Interactions, parameters: Any, k: int) -> Scorer:
        shape = len(train.catalog), len(train.catalog)
        return _Walk(
            self.learned.sparse("weights", shape, lambda: self._weights(train, parameters, k))
        )

    def _weights(self, train: Interactions, parameters: Any, k: int) -> CSR:
        liked, size = _likes(train), len(train.catalog)
        by_item = transposed(liked, size)
        to_users = by_item.with_values((liked.sizes.clip(1) ** -parameters.alpha)[by_item.columns])
        to_items = liked.with_values((by_item.sizes.clip(1) ** -parameters.beta)[liked.columns])
        # Each item asks for its k best items, as a visitor who has that one item would.
        items = train.visitors(train.catalog.ids, CSR.identity(size))
        columns = self._best_as_columns(Product(to_users, to_items), items, k, to_one=True)
        return self._best_as_columns(Product(CSR.identity(size), columns), items, k, to_one=False)

    def _best_as_columns(self, product: Product, items: Interactions, k: int, to_one: bool) -> CSR:
        """Each row's k largest, perhaps scaled to sum to 1, as columns."""
        size, k = len(items), min(k, len(items))
        blocks = blocks_of(size, block_size(size, k))
        rows = in_order(self.workers, _best_of_block, (product, items, k, to_one), blocks)
        return transposed(rows, size, self.workers.local)


def _likes(users: Interactions) -> CSR:
    ratings = users.ratings
    liked = ratings if (ratings.values > 0).all() else ratings.only(ratings.values > 0)
    return liked.with_values(np.ones(len(liked.values)))


def _best_of_block(shared: tuple[Product, Interactions, int, bool], rows: NDArray[np.int64]) -> CSR:
    (left, right), items, k, to_one = shared
    plain = rankings_of([Method()], items, {})
    best = lists_of(Product(left.select(rows), right), items.select(rows), plain, k).as_csr(0)
    if to_one:
        best.values[:] /= np.repeat(best.per_row(np.add, best.values), best.sizes)
    return best


class _Walk:
    is_sparse = True

    def __init__(self, weights: CSR) -> None:
        self.weights = weights

    def __call__(self, histories: Interactions) -> Product:
        return Product(_likes(histories), self.weights)

    def explain(self, histories: Interactions, listed: CSR) -> Reasons:
        return Reasons.of_product(_likes(histories), self.weights, listed)

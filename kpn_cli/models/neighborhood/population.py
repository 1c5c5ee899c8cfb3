"""Those among whom neighbours are chosen: all the training users or, item-based, all the items."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.linear import transposed
from kpn_cli.config.distributions import DISTRIBUTIONS
from kpn_cli.data.interactions import Interactions
from kpn_cli.models.learned import Learned
from kpn_cli.models.neighborhood.parameters import Parameters
from kpn_cli.models.neighborhood.rank_weights import RankWeights
from kpn_cli.models.neighborhood.similarity import Profiles, profiles_of
from kpn_cli.workers import Threads


def space_key(method: Parameters) -> tuple[str, float, int]:
    """Equal for methods that compare the same profiles."""
    return method.similarity, method.idf, method.factors


class ProfileSpace:
    """Everyone's profile under one similarity: as `members`, and transposed `by_column`."""

    def __init__(self, method: Parameters, ratings: CSR, width: int, vectors: Any) -> None:
        """`vectors` are a matrix factorisation's, where those are the profiles."""
        self._similarity, self._vectors, self._idf = method.similarity, vectors, None
        if vectors:
            factors = vectors.users if method.orientation == "user" else vectors.items.T
            ratings, width = CSR.of_dense(factors), method.factors
        self.width, self.column_sizes = width, np.bincount(ratings.columns, minlength=width)
        if method.idf:
            self._idf = self.column_sizes.clip(1) ** -method.idf
        self.members = profiles_of(ratings, self._similarity, self._idf)
        self.by_column = self.members._replace(rows=transposed(self.members.rows, width))

    def of(self, ratings: CSR, numbers: NDArray[np.int64]) -> Profiles:
        """For members, by their numbers, or else for visitors."""
        if (numbers >= 0).all():
            formula, rows, defined, sizes, lengths = self.members
            return Profiles(
                formula, rows.select(numbers), defined[numbers], sizes[numbers], lengths[numbers]
            )
        if self._vectors:
            ratings = CSR.of_dense(self._vectors.of(ratings, numbers))
        return profiles_of(ratings, self._similarity, self._idf)

    def reach(self, rows: CSR) -> NDArray[np.int64]:
        """An upper bound on each profile's number of candidates."""
        totals = rows.per_row(np.add, self.column_sizes[rows.columns])
        return np.minimum(totals, len(self.members.sizes))


class Population:
    def __init__(
        self,
        train: Interactions,
        orientation: str,
        methods: Sequence[Parameters],
        threads: Threads,
        learned: Learned,
    ) -> None:
        catalog, self.seed, self.unit = train.catalog, train.catalog.seed, train.catalog.unit
        if orientation == "user":
            self.ratings, self.width = train.scaled, len(catalog)
            self.ids, self.ties = train.user_ids, train.numbers.astype(np.uint32)
        else:
            self.ratings, self.width = transposed(train.scaled, len(catalog)), len(train)
            self.ids, self.ties = catalog.ids, catalog.ties
        oriented = [method for method in methods if method.orientation == orientation]
        self.spaces = {
            key: ProfileSpace(
                method, self.ratings, self.width, _vectors(method, train, threads, learned)
            )
            for key, method in {space_key(method): method for method in oriented}.items()
        }
        # A cluster's workers know no plug-in's distribution but through this.
        self._distributions = {m.select: DISTRIBUTIONS[m.select] for m in oriented if m.by_rank}
        self._rank_weights: dict[tuple[Parameters, int], RankWeights] = {}
        self.column_loads = self.loads(np.ones(self.ratings.height))

    def rank_weights(self, method: Parameters, k: int) -> RankWeights:
        if (method, k) not in self._rank_weights:
            distribution = self._distributions[method.select]
            self._rank_weights[method, k] = RankWeights(method, distribution, k)
        return self._rank_weights[method, k]

    def loads(self, amounts: NDArray[Any]) -> tuple[NDArray[Any], float]:
        """The sum of `amounts` over the members that each column leads to, and over all."""
        if any(similarity == "factors" for similarity, *_ in self.spaces):
            return np.full(self.width, amounts.sum()), amounts.sum()
        each = np.repeat(amounts, self.ratings.sizes)
        return np.bincount(self.ratings.columns, each, self.width), amounts.sum()


def _vectors(method: Parameters, train: Interactions, threads: Threads, learned: Learned) -> Any:
    if method.similarity != "factors":
        return None
    from kpn_cli.models.ials import Ials, Vectors

    settings = Ials.Parameters.model_construct(factors=method.factors)
    return Vectors(replace(train, ratings=train.scaled), settings, threads, learned)

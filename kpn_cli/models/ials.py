"""iALS (Hu, Koren and Volinsky 2008), by the library `implicit`: scores = user x item vectors.

The vectors minimise the sum of c (p - x'y)^2 over all pairs + l2 x their squared lengths, where
c = 1 + confidence x |rating|, and p is 1 for a rating above 0 and else 0.
"""

import importlib.util
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationInfo, model_validator
from threadpoolctl import threadpool_limits

from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.linear import Matrix, times_dense
from kpn_cli.config.methods import Method, Setting
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.randomness import hashes, uniforms
from kpn_cli.errors import KpnError, pasteable
from kpn_cli.models.learned import Learned
from kpn_cli.models.scoring import Scorer, ScoringModel
from kpn_cli.workers import Threads

Factors = Annotated[int, Field(ge=1, le=1024)]

# Beside a system's largest eigenvalue, a smaller one than this is lost in rounding.
_RESOLUTION = 1e-13


def require_implicit(what: str, info: ValidationInfo) -> None:
    """A stored run's report needs no library."""
    if not (info.context or {}).get("stored") and not importlib.util.find_spec("implicit"):
        install = f"pip install {pasteable('.[ials]')}"
        raise ValueError(f"`{what}` needs implicit. In kpn's source folder, run: {install}")


class Ials(ScoringModel):
    """Matrix factorisation: a score is the product of a user's vector and an item's."""

    only_positive = True

    class Parameters(Method):
        main_keys: ClassVar = ("l2", "confidence", "factors")
        ranges: ClassVar = {
            **Method.ranges,
            "factors": (8, 16, 32, 64, 128, 256, 512),
            "l2": (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000),
            "confidence": (0, 0.5, 1, 2, 5, 10, 20, 50),
        }

        factors: Factors = Field(default=64, description="the length of the vectors")
        l2: Annotated[float, Field(gt=0)] = Field(
            default=10.0, description="the penalty on long vectors"
        )
        confidence: Annotated[float, Field(ge=0)] = Field(
            default=2.0, description="how much more a rated pair counts than an unrated one"
        )
        iterations: Annotated[int, Field(ge=1, le=1000)] = Field(
            default=15, description="the number of rounds of the fit"
        )

        @model_validator(mode="after")
        def _has_its_library(self, info: ValidationInfo) -> Self:
            require_implicit("algorithm: ials", info)
            return self

    @classmethod
    def memory(cls, counts: Mapping[str, int], settings: Sequence[Setting]) -> int:
        return 24 * (counts["users"] + counts["items"]) * settings[0].parameters.factors

    def scorer(self, train: Interactions, parameters: Any, k: int) -> Scorer:
        return Vectors(train, parameters, self.workers.local, self.learned)


class Vectors:
    """`users` has a row for each training user, and `items` a column for each item."""

    def __init__(
        self, train: Interactions, parameters: Any, threads: Threads, learned: Learned
    ) -> None:
        self.l2, self.confidence, factors = parameters.l2, parameters.confidence, parameters.factors
        shape = len(train) + len(train.catalog), factors
        vectors = learned.dense(
            f"vectors {factors}", shape, lambda: self._fit(train, parameters, threads), np.float32
        )
        self.users, items = np.split(vectors.astype(float), [len(train)])
        self.items = np.ascontiguousarray(items.T)
        self.gram = times_dense(CSR.of_dense(self.items), items)

    def _fit(self, train: Interactions, parameters: Any, threads: Threads) -> NDArray[np.float32]:
        from implicit.cpu.als import AlternatingLeastSquares
        from scipy.sparse import csr_matrix

        matrix = csr_matrix(train.matrix)
        # The library reads a negative confidence as p = 0.
        matrix.data = np.where(matrix.data > 0, 1, -1) * self._confidences(matrix.data)
        # Its threads solve one row each, so their number changes nothing. BLAS's would.
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(
                parameters.factors,
                self.l2,
                iterations=parameters.iterations,
                num_threads=threads.jobs,
            )
            for side, count in zip(("user_factors", "item_factors"), matrix.shape, strict=True):
                stream = int(hashes([f"{train.catalog.seed} {side}"])[0])
                start = 0.01 * uniforms(stream, count * parameters.factors).reshape(count, -1)
                setattr(model, side, start.astype(np.float32))
            try:
                model.fit(matrix, show_progress=False)
            except Exception as error:
                if type(error).__name__ != "ModelFitError":
                    raise
                raise KpnError(
                    "iALS diverged. Lower `confidence`, or use smaller ratings."
                ) from None
        return np.concatenate([model.user_factors, model.item_factors])

    def _confidences(self, ratings: Matrix) -> Matrix:
        return 1 + self.confidence * np.abs(ratings)

    def of(self, histories: CSR, numbers: NDArray[np.int64]) -> Matrix:
        """A visitor's vector is the least-squares solution for the fixed item vectors."""
        vectors, (starts, items, ratings) = self.users[numbers], histories
        for visitor in np.flatnonzero(numbers < 0):
            entries = slice(starts[visitor], starts[visitor + 1])
            rated, weights = self.items[:, items[entries]], self._confidences(ratings[entries])
            system = self.gram + (rated * (weights - 1)) @ rated.T + self.l2 * np.eye(len(rated))
            is_tiny = self.l2 < _RESOLUTION * system.trace()
            if is_tiny and np.linalg.cond(system) * _RESOLUTION > 1:
                raise KpnError(
                    f"iALS cannot serve a visitor precisely with l2 = {self.l2:g}. "
                    "Fit it with a larger l2, or fewer `factors`."
                )
            vectors[visitor] = np.linalg.solve(system, rated @ (weights * (ratings[entries] > 0)))
        return vectors

    def __call__(self, histories: Interactions) -> Matrix:
        return times_dense(CSR.of_dense(self.of(histories.ratings, histories.numbers)), self.items)

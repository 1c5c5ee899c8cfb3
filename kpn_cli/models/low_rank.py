"""`svd: w` blends any model's scores s with a low-rank model's z, as (1 - w) s + w z.

    z_i = the sum over j of (x . V_j) sqrt(1 - sigma_f^2 / sigma_j^2) V_ij

x is a history. V and sigma are the first f right singular vectors and values of the ratings, with
row u times n_u^-0.5 and column i times n_i^-svd_idf. Only the model's best items are scored again.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.buckets import row
from kpn_cli._kernels.compiling import kernel, vectorised_sum
from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.svd import Single, right_singular
from kpn_cli.config.methods import Method
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.randomness import hashes, uniforms
from kpn_cli.errors import KpnError
from kpn_cli.models.interface import Explainer, Fitted, Reasons
from kpn_cli.models.learned import Learned
from kpn_cli.ranking.top_n import Lists, blank_lists, item_factors
from kpn_cli.workers import Threads

RESCORED = 200
# z is scaled so that the mean of so many of its best equals that of the model's.
_MATCHED = 20


def rank_of(method: Method, users: int, items: int) -> int:
    """By default one factor for 32 users or items, whichever are fewer, from 32 to 1,024."""
    side = min(users, items)
    return min(method.svd_factors or min(max(side // 32, 32), 1024), side)


class LowRank(NamedTuple):
    """V, and the weight of each of its columns."""

    vectors: Single
    weights: Single

    @classmethod
    def of(
        cls, train: Interactions, method: Method, threads: Threads, learned: Learned
    ) -> "LowRank":
        ratings, catalog = train.scaled, train.catalog
        rank = rank_of(method, len(train), len(catalog))

        @functools.cache
        def solved() -> LowRank:
            scales = np.repeat(ratings.sizes**-0.5, ratings.sizes)
            scales *= (catalog.popularity**-method.svd_idf)[ratings.columns]
            start = functools.partial(uniforms, int(hashes([f"{catalog.seed} svd"])[0]))
            matrix = ratings.with_values(ratings.values * scales)
            vectors, values = right_singular(matrix, len(catalog), rank, start, threads)
            ratios = np.divide(values[-1], values, where=values > 0, out=np.ones(rank))
            return cls(vectors, np.sqrt(1 - ratios**2).astype(np.float32))

        name = f"svd {rank} {method.svd_idf:g}"
        return cls(
            learned.dense(
                f"{name} vectors", (len(catalog), rank), lambda: solved().vectors, np.float32
            ),
            learned.dense(f"{name} weights", (rank,), lambda: solved().weights, np.float32),
        )

    def scores(self, histories: CSR, items: NDArray[np.int32]) -> NDArray[np.float64]:
        """z for each row's `items`, and NaN for padding."""
        scores, tastes = (
            np.full(items.shape, np.nan),
            np.zeros((len(items), len(self.weights)), "f"),
        )
        # Reading V takes the time, so the pairs go by item, and each vector is read once.
        pairs = np.sort(items.ravel().astype(np.int64) << 32 | np.arange(items.size))
        _low_rank_scores(histories, pairs[pairs >= 0], self, tastes, scores)
        return scores


@vectorised_sum
def _dot(one: Single, other: Single) -> Any:
    total = np.float32(0)
    for at in range(len(one)):
        total += one[at] * other[at]
    return total


@kernel
def _low_rank_scores(
    histories: CSR, pairs: NDArray[np.int64], model: LowRank, tastes: Single, scores: Any
) -> None:
    """A pair has its item in the upper 32 bits, and its place in `scores` in the lower."""
    for user in range(len(tastes)):
        (rated, ratings), taste = row(histories, user), tastes[user]
        for at in range(len(rated)):
            vector, rating = model.vectors[rated[at]], np.float32(ratings[at])
            for j in range(len(taste)):
                taste[j] += rating * vector[j]
        for j in range(len(taste)):
            taste[j] *= model.weights[j]
    last, score = (-1, -1), np.float32(0)
    for pair in pairs:
        item, (user, place) = pair >> 32, divmod(pair & 0xFFFFFFFF, scores.shape[1])
        if (item, user) != last:
            last, score = (item, user), _dot(tastes[user], model.vectors[item])
        scores[user, place] = score


def _matched(z: NDArray[np.float64], scores: NDArray[np.float64]) -> tuple[Any, Any]:
    """z at the size of the scores, and each user's scale. They stand in where no z is positive."""
    if (scores[:, :_MATCHED] < 0).any():
        raise KpnError(
            "`svd` matches the sizes of two scores, and some listed ones are below 0. "
            "Make the model's scores 0 or more, as exp() does."
        )
    # Sorting puts the padding, which is NaN, last.
    best, wanted = (np.nansum(v[:, :_MATCHED], axis=1) for v in (-np.sort(-z), scores))
    scale = np.divide(wanted, best, where=best > 0, out=np.zeros(len(z)))[:, None]
    return np.where(scale > 0, scale * z, scores), scale[:, 0]


def _falling_order(scores: NDArray[np.float64]) -> NDArray[np.int64]:
    """For rows of up to 256 scores of 0 or more, padded with NaN. The earlier wins a tie.

    Such numbers rise with their bits. With its place in each one's last byte, a plain sort serves,
    which is over twice as fast as a stable `argsort`.
    """
    keys = ~np.fmax(np.abs(scores), -1.0).view(np.int64) & -256 | np.arange(scores.shape[1])
    return np.sort(keys) & 255


class Blend(NamedTuple):
    """A `method` that blends the lists of a fit's setting number `base`."""

    base: int
    method: Method


class Blended:
    """Lists for the settings of the `plain` fit, and after them for each of the `blends`."""

    def __init__(
        self, plain: Fitted, blends: Sequence[Blend], models: Sequence[LowRank], train: Interactions
    ) -> None:
        self._plain, self._blends, self._models = plain, blends, models
        # z knows no time, so it takes the items' trends. For popularity, it has `svd_idf`.
        self._sources: dict[Any, tuple[LowRank, dict[int, Any]]] = {}
        for (base, method), model in zip(blends, models, strict=True):
            key = method.svd_factors, method.svd_idf
            trends = self._sources.setdefault(key, (model, {}))[1]
            trends[base] = item_factors(train, 0, method.half_life)

    def top_n(self, histories: Interactions, n: int) -> Lists:
        plain = self._plain.top_n(histories, max(n, min(RESCORED, len(histories.catalog))))
        count, shared = len(plain.items), self._scaled(histories, plain)
        lists = blank_lists(count + len(self._blends), len(histories), n)
        lists.items[:count], lists.scores[:count] = plain.items[..., :n], plain.scores[..., :n]
        lists.candidates[:] = plain.candidates[[*range(count), *(b.base for b in self._blends)]]
        for at, (base, method) in enumerate(self._blends):
            items, scores = plain.items[base], plain.scores[base]
            blended = (1 - method.svd) * scores
            blended[:, :RESCORED] += (
                method.svd * shared[base, method.svd_factors, method.svd_idf][0]
            )
            # A score below 0 is no worse a reason than none, and `balance` needs none below.
            blended = np.maximum(blended, 0)
            order = np.tile(np.arange(items.shape[1]), (len(items), 1))
            order[:, :RESCORED] = _falling_order(blended[:, :RESCORED])
            lists.items[count + at] = np.take_along_axis(items, order[:, :n], axis=1)
            lists.scores[count + at] = np.take_along_axis(blended, order[:, :n], axis=1)
        return lists

    def _scaled(self, histories: Interactions, plain: Lists) -> dict[Any, tuple[Any, Any]]:
        """By setting, rank and `svd_idf`: z for the best items, and each user's scale."""
        scaled = {}
        for key, (model, trends) in self._sources.items():
            items = [plain.items[base, :, :RESCORED] for base in trends]
            z = np.hsplit(model.scores(histories.scaled, np.hstack(items)), len(items))
            for (base, trend), its, unscaled in zip(trends.items(), items, z, strict=True):
                scaled[base, *key] = _matched(
                    unscaled * trend[its], plain.scores[base, :, :RESCORED]
                )
        return scaled

    def explain(self, histories: Interactions, listed: CSR) -> Reasons:
        """For the first blend. z is a sum over the history too, so each item's parts add up."""
        assert isinstance(self._plain, Explainer)
        terms, counts = self._plain.explain(histories, listed)
        if terms is None:
            return Reasons(counts=counts)
        (base, method), model, users = self._blends[0], self._models[0], listed.owners()
        plain = self._plain.top_n(histories, min(RESCORED, len(histories.catalog)))
        scale = self._scaled(histories, plain)[base, method.svd_factors, method.svd_idf][1][users]
        weight = method.svd * (scale > 0) * (plain.as_csr(base).find(listed) >= 0)
        # The model's terms come before its discount and the trend, so z's parts must too.
        scale *= histories.catalog.popularity[listed.columns] ** method.popularity_discount
        pairs = histories.scaled.select(users.astype(np.int64))
        sources = CSR(np.arange(len(pairs.values) + 1), pairs.columns, pairs.values)
        z = model.scores(sources, listed.columns[pairs.owners(), None].astype(np.int32))[:, 0]
        parts = z * (weight * scale)[pairs.owners()]
        parts[pairs.find(terms)] += terms.values * (1 - weight)[terms.owners()]
        return Reasons(pairs.with_values(parts))

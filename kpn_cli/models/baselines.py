"""Lists that ignore the user: the most liked items, and a random order."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, positions_in, starts_of
from kpn_cli.config.methods import SVD_KEYS, Method, Setting, seconds_of
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.randomness import streams
from kpn_cli.models.interface import Fitted, Model, Queries
from kpn_cli.models.neighborhood.sampling import shuffle
from kpn_cli.ranking.matrices import lists_of
from kpn_cli.ranking.top_n import Lists, rankings_of


class Unpersonal(Method):
    """The config's `model` is for methods that learn from the users' tastes."""

    @classmethod
    def inherited_keys(cls) -> set[str]:
        return super().inherited_keys() - {"popularity_discount", *SVD_KEYS}


class Ordered(Unpersonal):
    """Its score is 1 / rank, which no factor would suit."""

    @classmethod
    def unused_keys(cls, keys: Mapping[str, Any]) -> set[str]:
        return super().unused_keys(keys) | {"popularity_discount", "half_life", *SVD_KEYS}


def by_rank(starts: NDArray[np.int64], items: NDArray[np.uint32]) -> CSR:
    return CSR(starts, items, 1 / (positions_in(np.diff(starts)) + 1))


def _depths(histories: Interactions, n: int) -> NDArray[np.int64]:
    """How far down an order n items are sure to be found."""
    closed = 0 if histories.allowed is None else np.count_nonzero(~histories.allowed)
    return n + histories.excluded.sizes + closed


class Popular(Model):
    """The same order for everyone: by the item's number of ratings above 0."""

    class Parameters(Unpersonal):
        @property
        def trend(self) -> None:
            """Its ratings decay one by one."""

    @classmethod
    def group_of(cls, setting: Setting) -> Any:
        return setting.parameters.unbalanced

    def fit(self, train: Interactions, settings: Sequence[Setting]) -> Fitted:
        return _MostLiked(train, settings)


class _MostLiked:
    def __init__(self, train: Interactions, settings: Sequence[Setting]) -> None:
        ratings, catalog = train.ratings, train.catalog
        half_life = settings[0].parameters.half_life
        likes = (ratings.values > 0) * (train.decay(seconds_of(half_life)) if half_life else 1.0)
        self._likes = np.bincount(ratings.columns, likes, len(catalog)).astype(float)
        self._rankings = rankings_of([one.parameters for one in settings], train, {})
        self._scores = self._likes * self._rankings.factors[0]
        # The list of a user without ratings is the whole order.
        nobody = train.visitors([""], CSR(np.zeros(2, np.int64), ratings.columns[:0], np.empty(0)))
        everything = CSR(
            np.array([0, len(catalog)]), np.arange(len(catalog), dtype=np.uint32), self._likes
        )
        order = lists_of(everything, nobody, self._rankings, len(catalog)).items[0, 0]
        self._order = order[order >= 0].astype(np.uint32)

    def top_n(self, histories: Interactions, n: int) -> Lists:
        sizes = np.minimum(_depths(histories, n), len(self._order))
        items = self._order[positions_in(sizes)]
        scores = CSR(starts_of(sizes), items, self._likes[items])
        return lists_of(scores, histories, self._rankings, n)

    def item_scores(self, histories: Interactions, queries: Queries) -> NDArray[np.float64]:
        asked = [queries.of(setting, len(histories)) for setting in range(len(queries.first_rows))]
        scores = np.full((len(asked), queries.most(len(histories))), np.nan)
        for answers, items in zip(scores, asked, strict=True):
            answers[: len(items.columns)] = self._scores[items.columns]
        return scores

    def obstacle(self, setting: int) -> str:
        return "no item that a user lacks has a rating above 0"


class Random(Model):
    """The catalogue in a seeded order, which is another for each user."""

    Parameters = Ordered

    def fit(self, train: Interactions, settings: Sequence[Setting]) -> Fitted:
        return _Shuffled(train, settings)


class _Shuffled:
    def __init__(self, train: Interactions, settings: Sequence[Setting]) -> None:
        self._rankings = rankings_of([one.parameters for one in settings], train, {})

    def top_n(self, histories: Interactions, n: int) -> Lists:
        catalog = histories.catalog
        user_streams = streams(catalog.seed, "random lists", histories.user_hashes)
        order = shuffle(np.full(len(histories), len(catalog)), _depths(histories, n), user_streams)
        items = by_rank(*order)
        kept = histories.excluded.find(items) < 0
        kept &= True if histories.allowed is None else histories.allowed[items.columns]
        return lists_of(by_rank(*items.only(kept)[:2]), histories, self._rankings, n)

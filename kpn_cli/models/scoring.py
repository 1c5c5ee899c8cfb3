"""The short way to a model: give users' scores, and leave the lists to `ranking`."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from kpn_cli._kernels.csr import CSR
from kpn_cli.config.methods import Method, Setting
from kpn_cli.data.interactions import Interactions
from kpn_cli.errors import KpnError
from kpn_cli.models.interface import Explainer, Fitted, Model
from kpn_cli.ranking.matrices import Product, lists_of
from kpn_cli.ranking.top_n import Lists, Rankings, rankings_of

Scorer = Callable[[Interactions], Any]

# Dense scores are made for so many cells at a time.
_DENSE_CELLS = 2_000_000


class ScoringModel(Model):
    """Settings that differ only after scoring share one scorer."""

    # Whether a dense score of 0 or less means that there is no reason to list the item.
    only_positive: ClassVar[bool] = False

    @abstractmethod
    def scorer(self, train: Interactions, parameters: Any, k: int) -> Scorer:
        """A function from histories to scores: users by items, dense or sparse.

        Dense scores are ranked whatever their sign, and NaN or -inf keeps an item out. Of sparse
        ones, only those above 0 are listed.
        """

    @classmethod
    def group_of(cls, setting: Setting) -> Any:
        return setting.parameters.scoring, setting.k * setting.parameters.uses_k

    def fit(self, train: Interactions, settings: Sequence[Setting]) -> Fitted:
        _, k, parameters = settings[0]
        return Scored(self.scorer(train, parameters, k), train, settings, self.only_positive)


class Scored:
    def __init__(
        self, scorer: Scorer, train: Interactions, settings: Sequence[Setting], only_positive: bool
    ) -> None:
        self.scorer, self._name = scorer, settings[0].method
        self.rankings = rankings_of([one.parameters for one in settings], train, {})
        self._plain, self._only_positive = rankings_of([Method()], train, {}), only_positive
        if isinstance(scorer, Explainer):
            self.explain = scorer.explain

    def similar(self, items: Interactions, n: int) -> CSR:
        """The plain list for each."""
        return self._lists(items, self._plain, n).as_csr(0)

    def top_n(self, histories: Interactions, n: int) -> Lists:
        step = max(_DENSE_CELLS // len(histories.catalog), 32)
        if len(histories) <= step or getattr(self.scorer, "is_sparse", False):
            return self._lists(histories, self.rankings, n)
        rows = np.arange(len(histories))
        parts = [self.top_n(histories.select(rows[at : at + step]), n) for at in rows[::step]]
        return Lists(*(np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True)))

    def _lists(self, histories: Interactions, rankings: Rankings, n: int) -> Lists:
        scores = self._scores(histories)
        if self._only_positive or not isinstance(scores, np.ndarray):
            return lists_of(scores, histories, rankings, n)
        lists = lists_of(scores, histories, rankings._replace(any_sign=True), n)
        if (lists.scores[~rankings.plain] < 0).any():
            raise KpnError(
                f"{self._name} lists scores below 0, which `popularity_discount` and `half_life` "
                "would raise instead of lowering. Make its scores 0 or more, as exp() does."
            )
        return lists

    def _scores(self, histories: Interactions) -> Any:
        scores, shape = self.scorer(histories), (len(histories), len(histories.catalog))
        if isinstance(scores, Product):
            return scores
        if (found := getattr(scores, "shape", None)) != shape:
            raise KpnError(f"{self._name} gave scores of shape {found} for {shape} users by items.")
        if not hasattr(scores, "tocsr"):
            return np.require(scores, np.float64, ["C", "W", "E"])
        scores = scores.tocsr()
        scores.check_format()
        starts, columns = scores.indptr.astype(np.int64), scores.indices.astype(np.uint32)
        return CSR(starts, columns, scores.data.astype(np.float64))

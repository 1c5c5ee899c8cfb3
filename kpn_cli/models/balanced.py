"""One setting of any model, balanced. A run balances many at once, in `experiment.listing`."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.methods import Method, Setting, model_class
from kpn_cli.data.interactions import Interactions
from kpn_cli.models.interface import Fitted
from kpn_cli.models.learned import Learned
from kpn_cli.ranking.balance import Balance, candidates_needed, reordered, solve
from kpn_cli.ranking.top_n import Lists
from kpn_cli.workers import Workers, blocks_of, in_order


def fit_setting(
    setting: Setting, train: Interactions, workers: Workers, learned: Learned
) -> tuple[Fitted, Fitted]:
    """The model that makes the setting's lists, and the plain one under it."""
    method = setting.parameters
    plain = setting._replace(parameters=method.unbalanced)
    fitted = model_class(method.algorithm)(workers, learned).fit(train, [plain])
    return Balanced(fitted, method, train, workers, learned) if method.balance else fitted, fitted


def _plain_block(shared: Any, users: NDArray[np.int64]) -> Lists:
    fitted, train, depth = shared
    return fitted.top_n(train.select(users), depth)


class Balanced:
    """Everyone's choice is made in the fit, so a list is the same whoever else is asked for."""

    def __init__(
        self, plain: Fitted, method: Method, train: Interactions, workers: Workers, learned: Learned
    ) -> None:
        self.plain, size = plain, len(train.catalog)
        self._depth = min(candidates_needed(method.balance_top), size)

        @functools.cache
        def solved() -> Balance:
            blocks = in_order(
                workers, _plain_block, (plain, train, self._depth), blocks_of(len(train))
            )
            items, scores = (
                np.concatenate([block[part][0] for block in blocks]) for part in (0, 1)
            )
            return solve(items, scores, method.balance, method.balance_top, size)

        shape = len(train), min(method.balance_top, size)
        self.balance = Balance.of(
            learned.dense("balance.chosen", shape, lambda: solved().chosen, np.int32),
            learned.dense("balance.prices", (size,), lambda: solved().prices),
            method.balance,
        )

    def top_n(self, histories: Interactions, n: int) -> Lists:
        (items,), (scores,), candidates = self.plain.top_n(histories, max(n, self._depth))
        items, scores = reordered(items, scores, histories.numbers, self.balance, n)
        return Lists(items[None], scores[None], candidates)

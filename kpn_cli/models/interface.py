"""What every model does, and the further things that only some can."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.linear import entries_at
from kpn_cli.config.methods import Method, Setting
from kpn_cli.data.interactions import Interactions
from kpn_cli.models.learned import Learned
from kpn_cli.ranking.top_n import Lists
from kpn_cli.workers import Workers


class Fitted(Protocol):
    """Threads may share one, and it pickles."""

    def top_n(self, histories: Interactions, n: int) -> Lists:
        """For every setting at once. A user's list does not depend on who else is asked for."""


class Model(ABC):
    Parameters: ClassVar[type[Method]] = Method

    def __init__(self, workers: Workers, learned: Learned | None = None) -> None:
        self.workers, self.learned = workers, learned or Learned()

    @abstractmethod
    def fit(self, train: Interactions, settings: Sequence[Setting]) -> Fitted:
        """Gets settings together, so that it can share work among them."""

    @classmethod
    def group_of(cls, setting: Setting) -> Any:
        """Equal for the settings to fit together. One group at a time is held in memory."""
        return None

    @classmethod
    def memory(cls, counts: Mapping[str, int], settings: Sequence[Setting]) -> int:
        """Roughly the bytes that a group takes, on so many `users`, `items` and `ratings`."""
        return 0

    @classmethod
    def lacks(cls, train: Interactions) -> str:
        """What it needs to learn from, if this part has none. A pick then leaves it out."""
        return ""


class Queries(NamedTuple):
    """A setting is asked for the scores in row `first_rows[setting] + user` of `items`, or none."""

    items: CSR
    first_rows: NDArray[np.int64]

    def of(self, setting: int, users: int) -> CSR:
        first = self.first_rows[setting]
        return self.items.select(first + np.arange(users if first >= 0 else 0))

    def most(self, users: int) -> int:
        """The largest number of scores that one setting is asked for."""
        first = self.first_rows[self.first_rows >= 0]
        return int((self.items.starts[first + users] - self.items.starts[first]).max(initial=0))


@runtime_checkable
class ItemScorer(Protocol):
    def item_scores(self, histories: Interactions, queries: Queries) -> NDArray[np.float64]:
        """[setting, query]: numbers in the order of the scores; NaN for an item that has none."""


@runtime_checkable
class RatingPredictor(Protocol):
    def errors(self, histories: Interactions, test: CSR) -> dict[int, NDArray[np.float64]]:
        """By setting: [squared error, its own part, its shared part; test rating], or NaN."""


@runtime_checkable
class NeighborSampler(Protocol):
    def sample(self, setting: int, user: int) -> dict[str, NDArray[Any]]:
        """An example neighbourhood: `probabilities` by rank, the `ranks` chosen, and `k`."""


class Reasons(NamedTuple):
    """Per listed item: the history's items with what each added, or a count of neighbours."""

    items: CSR | None = None
    counts: NDArray[np.int64] | None = None

    @classmethod
    def of_product(
        cls, histories: CSR, weights: CSR | NDArray[np.float64], listed: CSR
    ) -> "Reasons":
        """For the scores `histories` x `weights`."""
        pairs, targets = histories.select(listed.owners().astype(np.int64)), listed.columns
        wanted = np.repeat(targets, pairs.sizes)
        if isinstance(weights, CSR):
            found = entries_at(weights, pairs.columns, wanted)
        else:
            found = weights[pairs.columns, wanted]
        return cls(pairs.with_values(pairs.values * found))


@runtime_checkable
class Explainer(Protocol):
    def explain(self, histories: Interactions, listed: CSR) -> Reasons:
        """For the first setting."""


@runtime_checkable
class ItemRelater(Protocol):
    def similar(self, items: Interactions, n: int) -> CSR:
        """For histories of one item each: its n nearest that are allowed, by the first setting."""


@runtime_checkable
class Diagnosing(Protocol):
    def obstacle(self, setting: int) -> str:
        """Why a setting that lists nothing could list nothing at any k; else empty."""


@runtime_checkable
class Noting(Protocol):
    """`notes` are sentences on what a fit left out."""

    notes: list[str]

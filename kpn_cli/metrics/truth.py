"""What lists are judged against: the relevant test ratings, and the catalogue."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, positions_in
from kpn_cli._kernels.linear import transposed
from kpn_cli.data.tasks import Split


def relevant_ratings(split: Split, relevant: str | float) -> CSR:
    """The test ratings that count, each with its gain: the rating, or 0 if that is negative."""
    test = split.test
    if relevant == "positive":
        test = test.only(test.values > 0)
    elif relevant == "above_mean":
        train = split.histories.ratings
        # A rating that equals the mean on paper may differ from it by rounding.
        margins = 1e-12 * train.with_values(np.abs(train.values)).means()
        test = test.only(test.values > (train.means() + margins)[test.owners()])
    elif not isinstance(relevant, str):
        test = test.only(test.values >= relevant)
    return test.with_values(np.maximum(test.values, 0))


class Truth:
    """The same for every setting of a split."""

    def __init__(self, split: Split, relevant: str | float, lengths: tuple[int, ...]) -> None:
        self.relevant = relevant_ratings(split, relevant)
        self.lengths = np.array(lengths)
        self.train, self.histories, self.users = split.train, split.histories, len(split.histories)
        self.popularity, self.ties = split.train.catalog.popularity, split.train.catalog.ties
        # Items are numbered by falling popularity, so the head is the first of them.
        self.head_size = -(-len(self.popularity) // 5)

    def within_lengths(
        self, users: NDArray[np.integer], positions: NDArray[np.integer], amounts: NDArray | None
    ) -> NDArray[np.float64]:
        """[user, length]: the sum of a user's amounts at the positions within that length."""
        width = len(self.lengths) + 1
        cells = users.astype(np.int64) * width + np.searchsorted(self.lengths, positions, "right")
        sums = np.bincount(cells, amounts, self.users * width).reshape(self.users, width)
        return np.cumsum(sums[:, :-1], axis=1, dtype=np.float64)

    def dcg(
        self, users: NDArray[np.integer], positions: NDArray[np.integer], gains: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """The sum of gain / log2(rank + 1), where a list's first position, 0, has rank 1."""
        return self.within_lengths(users, positions, gains / np.log2(positions + 2.0))

    @cached_property
    def has_equal_gains(self) -> bool:
        gains = self.relevant.values
        return bool((gains == gains[:1]).all())

    @cached_property
    def ideal_dcg(self) -> NDArray[np.float64]:
        users, gains = self.relevant.owners(), self.relevant.values
        best_first = np.lexsort((-gains, users))
        return self.dcg(users, positions_in(self.relevant.sizes), gains[best_first])

    @cached_property
    def item_vectors(self) -> CSR:
        """Each item's training ratings, at length 1."""
        return transposed(self.train.scaled, len(self.popularity)).normalized()

    @cached_property
    def activity(self) -> NDArray[np.int64]:
        """Each user's third by number of training ratings, from 0 for the lightest."""
        places = np.argsort(np.argsort(self.histories.ratings.sizes, kind="stable"))
        return 3 * places // self.users

"""How much the items of one list differ from each other."""

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.buckets import row
from kpn_cli._kernels.compiling import kernel
from kpn_cli._kernels.csr import CSR
from kpn_cli.metrics.tally import Tally


def intra_list_diversity(tally: Tally) -> NDArray[np.float64]:
    """1 - the mean cosine of the training ratings of two listed items; NaN without two."""
    values = np.full((tally.truth.users, len(tally.lengths)), np.nan)
    totals = np.zeros(len(tally.truth.train))
    _mean_cosines(tally.lists, tally.users, tally.lengths, tally.truth.item_vectors, totals, values)
    return 1 - values


@kernel
def _mean_cosines(
    lists: NDArray[np.int32],
    users: NDArray[np.int64],
    lengths: NDArray[np.int64],
    vectors: CSR,
    totals: NDArray[np.float64],
    means: NDArray[np.float64],
) -> None:
    """An item's cosines with all the earlier ones are one product with their vectors' `totals`."""
    for user in users:
        size, cosines = 0, 0.0
        for band in range(len(lengths)):
            while size < min(lengths[band], lists.shape[1]) and lists[user, size] >= 0:
                raters, values = row(vectors, lists[user, size])
                for at in range(len(raters)):
                    cosines += totals[raters[at]] * values[at]
                    totals[raters[at]] += values[at]
                size += 1
            if size > 1:
                means[user, band] = 2 * cosines / (size * (size - 1))
        for position in range(size):
            for rater in row(vectors, lists[user, position])[0]:
                totals[rater] = 0

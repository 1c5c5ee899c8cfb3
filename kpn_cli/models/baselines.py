"""Lists that need no neighbours: the most popular items, a random order, and another tool's."""

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, positions_in, starts_of
from kpn_cli.config.methods import Method
from kpn_cli.data.randomness import hashes, streams
from kpn_cli.data.splits import Split
from kpn_cli.models.neighborhood.sampling import shuffle


def item_order(
    method: Method, split: Split, users: NDArray[np.int64], depths: NDArray[np.int64]
) -> CSR:
    """The first `depths` items of the catalogue for each user, rated ones included."""
    if method.select == "popular":
        depths = np.minimum(depths, len(split.most_liked))
        starts, items = starts_of(depths), split.most_liked[positions_in(depths)].astype(np.uint32)
    else:
        sizes = np.full(len(users), len(split.item_ids))
        own_hashes = hashes(split.user_ids[user] for user in users.tolist())
        starts, items = shuffle(sizes, depths, streams(split.seed, "random lists", own_hashes))
    return CSR(starts, items, np.zeros(len(items)))


def scores_of(method: Method, split: Split, listed: CSR, asked: CSR) -> NDArray[np.float64]:
    """An item's number of likes for `popular`; otherwise 1 / rank, and NaN if not listed."""
    if method.select == "popular":
        return split.likes[asked.columns].astype(np.float64)
    return np.append(1 / (positions_in(listed.sizes) + 1), np.nan)[listed.find(asked)]

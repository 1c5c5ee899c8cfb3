"""Top lists from a block of users' scores: a dense or sparse matrix, or a product of two."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.buckets import BucketSpace, bucket_space, row, sum_rows
from kpn_cli._kernels.compiling import inlined, kernel, subkernel
from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.shortlist import ABSENT
from kpn_cli._kernels.workspace import thread_workspace
from kpn_cli.data.interactions import Interactions
from kpn_cli.ranking.top_n import (
    Lists,
    Rankings,
    RankingWorkspace,
    blank_lists,
    ranking_workspace,
    shortlist_items,
    write_list,
)

_SPARSITY = 2


class Product(NamedTuple):
    """The scores `left` x `right`, which are made and ranked one user at a time."""

    left: CSR
    right: CSR


def lists_of(scores: Any, histories: Interactions, rankings: Rankings, n: int) -> Lists:
    users, items = len(histories), len(histories.catalog)
    lists, rankings = blank_lists(len(rankings.signs), users, n), rankings.within(histories.allowed)
    work, space = thread_workspace(ranking_workspace, items), thread_workspace(bucket_space, items)
    if isinstance(scores, CSR):
        scores = Product(CSR.identity(users), scores)
    if isinstance(scores, Product):
        sums = thread_workspace(np.empty, items)
        _rank_product(scores, histories.excluded, rankings, work, space, sums, lists)
    else:
        _rank_dense(scores, histories.excluded, rankings, work, space.identity, lists)
    return lists


@inlined
def _estimate(scores: NDArray[np.float64], least: float, work: RankingWorkspace) -> None:
    for bucket in range(len(scores)):
        work.estimates[bucket] = np.float32(scores[bucket]) if scores[bucket] > least else ABSENT


@subkernel
def _rank_buckets(
    scores: NDArray[np.float64],
    items: NDArray[np.uint32],
    user: int,
    rankings: Rankings,
    work: RankingWorkspace,
    lists: Lists,
) -> None:
    for r in range(len(rankings.signs)):
        count = shortlist_items(rankings, r, items, lists.items.shape[2], work)
        best = work.shortlist.places[:count]
        for at in range(len(best)):
            work.scores[at] = scores[best[at]]
        listed = lists.items[r, user]
        write_list(rankings, r, items, best, work, listed, lists.scores[r, user])


@kernel
def _rank_dense(
    scores: NDArray[np.float64],
    excluded: CSR,
    rankings: Rankings,
    work: RankingWorkspace,
    identity: NDArray[np.uint32],
    lists: Lists,
) -> None:
    for user in range(len(scores)):
        _estimate(scores[user], -np.inf if rankings.any_sign else 0.0, work)
        for item in row(excluded, user)[0]:
            work.estimates[item] = ABSENT
        _rank_buckets(scores[user], identity, user, rankings, work, lists)


@kernel
def _rank_product(
    product: Product,
    excluded: CSR,
    rankings: Rankings,
    work: RankingWorkspace,
    space: BucketSpace,
    sums: NDArray[np.float64],
    lists: Lists,
) -> None:
    for user in range(len(product.left.starts) - 1):
        rows, weights = row(product.left, user)
        skipped = row(excluded, user)[0]
        items, scores = sum_rows(product.right, rows, weights, skipped, _SPARSITY, space, sums)
        _estimate(scores, 0.0, work)
        _rank_buckets(scores, items, user, rankings, work, lists)

"""Top lists from a block of users' scores: a dense or sparse matrix, or a product of two."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.cells import (
    NO_CELL,
    Cells,
    CellSpace,
    cell_space,
    close_cells,
    fetch_ahead,
    in_cells,
    open_cells,
    row,
)
from kpn_cli._kernels.compiling import kernel, subkernel
from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.shortlist import ABSENT
from kpn_cli._kernels.workspace import own_workspace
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
    work, space = own_workspace(ranking_workspace, items), own_workspace(cell_space, items)
    if isinstance(scores, CSR):
        scores = Product(CSR.identity(users), scores)
    if isinstance(scores, Product):
        sums = own_workspace(np.zeros, items)
        _rank_product(scores, histories.excluded, rankings, work, space, sums, lists)
    else:
        _rank_dense(scores, histories.excluded, rankings, work, space.identity, lists)
    return lists


@subkernel
def _rank_cells(
    scores: NDArray[np.float64],
    cells: Cells,
    user: int,
    excluded: CSR,
    rankings: Rankings,
    work: RankingWorkspace,
    lists: Lists,
) -> None:
    for cell in range(len(cells.columns)):
        work.estimates[cell] = np.float32(scores[cell]) if scores[cell] > 0 else ABSENT
    for item in row(excluded, user)[0]:
        if cells.of_column[item] != NO_CELL:
            work.estimates[cells.of_column[item]] = ABSENT
    for r in range(len(rankings.signs)):
        count = shortlist_items(rankings, r, cells.columns, lists.items.shape[2], work)
        best = work.shortlist.places[:count]
        for at in range(len(best)):
            work.scores[at] = scores[best[at]]
        listed = lists.items[r, user]
        write_list(rankings, r, cells.columns, best, work, listed, lists.scores[r, user])


@kernel
def _rank_dense(
    scores: NDArray[np.float64],
    excluded: CSR,
    rankings: Rankings,
    work: RankingWorkspace,
    identity: NDArray[np.uint32],
    lists: Lists,
) -> None:
    cells = Cells(identity, identity, identity, False)
    for user in range(len(scores)):
        _rank_cells(scores[user], cells, user, excluded, rankings, work, lists)


@kernel
def _rank_product(
    product: Product,
    excluded: CSR,
    rankings: Rankings,
    work: RankingWorkspace,
    space: CellSpace,
    sums: NDArray[np.float64],
    lists: Lists,
) -> None:
    right = product.right
    for user in range(len(product.left.starts) - 1):
        rows, weights = row(product.left, user)
        cells, done = open_cells(right, rows, _SPARSITY, space), 0
        for at in range(len(rows)):
            fetch_ahead(right, right.starts[rows[min(at + 1, len(rows) - 1)]])
            first, last = right.starts[rows[at]], right.starts[rows[at] + 1]
            own_cells, values = in_cells(right, first, last, cells, done)
            done += len(values)
            for entry in range(len(values)):
                sums[own_cells[entry]] += weights[at] * values[entry]
        _rank_cells(sums, cells, user, excluded, rankings, work, lists)
        for cell in range(len(cells.columns)):
            sums[cell] = 0
        close_cells(cells)

"""Another tool's lists, on one split's users and items."""

from pathlib import Path

import numpy as np

from kpn_cli._kernels.csr import CSR, starts_of
from kpn_cli.data.list_files import RankedLists
from kpn_cli.data.splits import Split, numbers_in


def align(lists: RankedLists, split: Split, path: Path) -> tuple[CSR, str]:
    """The lists without what kpn's own could not hold, and a sentence that counts it.

    Later items move up, as they would had the tool known the training part.
    """
    users = numbers_in(split.user_ids, lists.user_ids)[lists.users]
    items = numbers_in(split.item_ids, lists.item_ids)[lists.items]
    known = np.flatnonzero((users >= 0) & (items >= 0))
    order = known[np.lexsort((lists.ranks[known], users[known]))]
    sizes = np.bincount(users[order], minlength=split.train.height)
    rows = CSR(starts_of(sizes), items[order].astype(np.uint32), np.zeros(len(order)))
    rated = split.train.find(rows) >= 0
    rows = rows.only(~rated)
    return rows, (
        f"{path.name}: of {len(users):,} listed items, {rated.sum():,} were rated in training, "
        f"{((users >= 0) & (items < 0)).sum():,} are unknown and {(users < 0).sum():,} are for "
        f"unknown users. These are left out. {(rows.sizes == 0).sum():,} of "
        f"{rows.height:,} users have no list."
    )

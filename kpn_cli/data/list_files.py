"""Other tools' lists, and what all files that take no reading keys share."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import pair_keys
from kpn_cli.data.assigning.layout import assign
from kpn_cli.data.draft import LISTS, Doubt, Draft
from kpn_cli.data.opening.archives import check_file
from kpn_cli.data.opening.files import open_file
from kpn_cli.data.parsing.complete import complete_table, encoding_note, releasing_memory
from kpn_cli.data.parsing.values import read_ids, read_numbers
from kpn_cli.data.table import Layout, Source, Table
from kpn_cli.errors import KpnError, Note, quoted

log = logging.getLogger(__name__)

MAX_RANK = 2**31 - 1


class RankedLists(NamedTuple):
    """Rows sorted by user and then rank. `users` and `items` index the sorted ids.

    Ranks are as in the file: they may start at 0 or 1, and have gaps.
    """

    user_ids: list[str]
    item_ids: list[str]
    users: NDArray[np.int32]
    items: NDArray[np.int32]
    ranks: NDArray[np.int32]


def read_lists(path: Path) -> RankedLists:
    check_file(path)
    draft = Draft(schema=LISTS)
    with without_keys():
        source = open_file(path, draft)
        table = logged_table(source, assign(source, draft), draft) if source.head else None
        if table is None:
            raise KpnError(f"{path} has no lists. Give it {LISTS}.")
        ranks = read_numbers(table, "rank", draft)
    user_ids, users = read_ids(table, "user")
    item_ids, items = read_ids(table, "item")
    bad = (ranks < 0) | (ranks > MAX_RANK) | (ranks != np.floor(ranks))
    if bad.any():
        raise KpnError(
            f"{table.describe('rank', int(bad.argmax()))} is not a position in a list. "
            "Number each user's items 1, 2, 3 and so on, the best first."
        )
    _sorted_without_repeats(table, "item", users, items, user_ids)
    whole = ranks.astype(np.int32)
    order = _sorted_without_repeats(table, "rank", users, whole, user_ids)
    return RankedLists(user_ids, item_ids, users[order], items[order], whole[order])


def logged_table(source: Source, layout: Layout, draft: Draft) -> Table | None:
    """The complete rows, if there are any. The notes on them are logged."""
    table, notes = complete_table(source, layout, draft)
    if len(table) and source.encoding != "utf-8":
        ids = [one for role in table.columns if role != "rank" for one in read_ids(table, role)[0]]
        notes |= encoding_note(source, ids, "ids", "save it as UTF-8")
    for note in notes.values():
        log.info(Note(f"{source.label}: ", note))
    return table if len(table) else None


@contextmanager
def without_keys() -> Iterator[None]:
    """These files take no reading keys, so a message must not offer one."""
    try:
        with releasing_memory():
            yield
    except Doubt as doubt:
        raise KpnError(doubt.problem) from None


def _sorted_without_repeats(
    table: Table, role: str, users: NDArray[np.int32], codes: NDArray[np.int32], ids: list[str]
) -> NDArray[np.intp]:
    keys = pair_keys(users, codes)
    order = np.argsort(keys, kind="stable")
    repeats = np.flatnonzero(np.diff(keys[order]) == 0)
    if len(repeats):
        earliest = repeats[order[repeats + 1].argmin()]
        first, second = int(order[earliest]), int(order[earliest + 1])
        raise KpnError(
            f"{table.describe(role, second)} is already in the list of user "
            f"{quoted(ids[users[first]])}, on {table.unit} {table.lines[first]}. "
            "The file must hold one list for each user: one method, k and seed."
        )
    return order

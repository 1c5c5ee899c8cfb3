"""Other tools' lists, and what all files that take no reading keys share."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import pair_keys
from kpn_cli.config.datasets import ReadOptions
from kpn_cli.data.reading.archives import check_file
from kpn_cli.data.reading.columns import LISTS
from kpn_cli.data.reading.layout import find_layout
from kpn_cli.data.reading.opening import complete_rows, encoding_notes, open_file, releasing_memory
from kpn_cli.data.reading.table import Layout, Source, Table, UnsettledError
from kpn_cli.data.reading.values import read_ids, read_numbers
from kpn_cli.errors import KpnError, quoted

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
    with without_keys():
        source, table = open_file(path, str(path), LISTS, ReadOptions()), None
        if source.head:
            table = complete_table(source, find_layout(source, LISTS, ReadOptions()))
        if table is None:
            raise KpnError(f"{path} has no lists. Give it rows of user,rank,item.")
        ranks = read_numbers(table, "rank", None, european=False)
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


def complete_table(source: Source, layout: Layout) -> Table | None:
    """None if it has no rows."""
    table, dropped = complete_rows(source.read(layout), layout, "refuse")
    notes = [*source.notes, *layout.notes, *dropped]
    if len(table) and source.encoding != "utf-8":
        ids = [
            text for role in table.columns if role != "rank" for text in read_ids(table, role)[0]
        ]
        notes += encoding_notes(source.encoding, ids, "If that is garbled, save it as UTF-8.")
    for note in notes:
        log.info("%s: %s", source.label, note)
    return table if len(table) else None


@contextmanager
def without_keys() -> Iterator[None]:
    """These files take no reading keys, so a message must not offer one."""
    try:
        with releasing_memory():
            yield
    except UnsettledError as error:
        raise KpnError(error.problem) from None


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

"""Lists for many users, block by block, and what fills their gaps."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR, blank_csr, positions_in, stacked
from kpn_cli.data.interactions import Interactions
from kpn_cli.errors import Note
from kpn_cli.serving.audience import FALLBACK
from kpn_cli.workers import Threads, blocks_of, in_order

log = logging.getLogger(__name__)


class Listed(NamedTuple):
    """The `served` users' whole `lists`, and the part of each that the model `scored`."""

    served: Interactions
    lists: CSR
    scored: CSR

    @property
    def is_filler(self) -> NDArray[np.bool_]:
        return np.isnan(self.lists.values)

    @property
    def bought_before(self) -> NDArray[np.bool_]:
        ratings = self.served.ratings
        return ratings.only(ratings.values > 0).find(self.lists) >= 0


def in_blocks(
    list_for: Callable[[Interactions], CSR], served: Interactions, size: int, threads: Threads
) -> CSR:
    if len(served) <= size:
        return list_for(served) if len(served) else blank_csr(np.empty(0))
    blocks = blocks_of(len(served), size)
    return stacked(in_order(threads, lambda _, rows: list_for(served.select(rows)), None, blocks))


def filled(lists: CSR, fillers: CSR, length: int) -> CSR:
    """Each list followed by the fillers that it lacks, without a score, up to `length`."""
    fillers = fillers.only(lists.find(fillers) < 0)
    fillers = fillers.only(positions_in(fillers.sizes) < (length - lists.sizes)[fillers.owners()])
    order = np.argsort(np.append(lists.owners(), fillers.owners()), kind="stable")
    scores = np.append(lists.values, np.full(len(fillers.values), np.nan))
    items = np.append(lists.columns, fillers.columns)
    return CSR(lists.starts + fillers.starts, items[order], scores[order])


def log_shortfall(
    sizes: NDArray[np.int64], scored: NDArray[np.int64], l: int, fallback: str | None
) -> None:
    if count := np.count_nonzero(sizes > scored):
        log.info(f"Popular items fill the lists of {count:,} of {len(sizes):,} users.")
    empty = np.count_nonzero(sizes == 0)
    if (short := np.count_nonzero(sizes < l) - empty) or empty:
        counts = f"{short:,} got a list shorter than {l} and {empty:,} got none."
        advice = () if fallback else (" ", FALLBACK, " fills them.")
        log.warning(Note(f"Of {len(sizes):,} users, {counts}", *advice))

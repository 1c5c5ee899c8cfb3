"""Adding up ballots: one pass in their order serves every k."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.data.rows import Rows
from kpn_cli.kernels import inlined, kernel, subkernel
from kpn_cli.neighbors.ballots import Ballots
from kpn_cli.neighbors.cells import (
    NO_CELL,
    Cells,
    CellSpace,
    add_to_cell,
    aligned_zeros,
    cell_of,
    cell_space,
    close_cells,
    open_cells,
    row,
)
from kpn_cli.neighbors.ordering import Sorter, sorter
from kpn_cli.neighbors.readout import Formula, Output, read_out

_SPARSITY = 2
_NEVER = 2**31 - 1


class Cuts(NamedTuple):
    """An item's score for each k counts the first k ballots, or the first k that mark the item."""

    ks: NDArray[np.int64]
    per_item: bool


class Progress(NamedTuple):
    """Per cell: the cuts that it has `passed`, and the marks `due` before the next.

    Per cut: the `counts` of cells that reached it, those `cells`, and their `sums` at that time.
    """

    passed: NDArray[np.uint32]
    due: NDArray[np.int32]
    arrivals: NDArray[np.uint32]
    counts: NDArray[np.int64]
    cells: NDArray[np.uint32]
    sums: NDArray[np.float64]


class ScoringRoom(NamedTuple):
    """`sums` has a pair per cell: the sum of w x value, and the sum of w."""

    sums: NDArray[np.float64]
    cells: CellSpace
    sorter: Sorter
    progress: Progress


def scoring_room(items: int, cuts: int) -> ScoringRoom:
    progress = Progress(
        passed=np.empty(items, np.uint32),
        due=np.empty(items, np.int32),
        arrivals=np.empty(items + 1, np.uint32),
        counts=np.empty(cuts, np.int64),
        cells=np.empty((cuts, items), np.uint32),
        sums=np.empty((cuts, items, 2)),
    )
    return ScoringRoom(aligned_zeros(2 * items), cell_space(items), sorter(items), progress)


@inlined
def _add_mark(ballots: Ballots, mark: Any, weight: Any, cells: Cells, sums: NDArray[Any]) -> Any:
    if len(ballots.mark_weights):
        weight = ballots.mark_weights[mark]
    cell = cell_of(cells, ballots.marks.columns[mark])
    add_to_cell(sums, cell, (weight * ballots.marks.values[mark], weight))
    return cell


@inlined
def _marks_of(ballots: Ballots, ballot: Any) -> tuple[Any, Any]:
    return np.uint64(ballots.marks.starts[ballot]), np.uint64(ballots.marks.starts[ballot + 1])


@subkernel
def _add_ballots(
    ballots: Ballots, user: int, start: int, stop: int, cells: Cells, sums: NDArray[np.float64]
) -> None:
    cast, weights = row(ballots.cast, user)
    for at in range(start, min(stop, len(cast))):
        first, last = _marks_of(ballots, cast[at])
        weight = weights[at]
        for mark in range(first, last):
            _add_mark(ballots, mark, weight, cells, sums)


@inlined
def _record(cell: Any, ks: NDArray[np.int64], sums: NDArray[Any], progress: Progress) -> None:
    cut = np.uint64(progress.passed[cell])
    at = np.uint64(progress.counts[cut])
    progress.cells[cut, at] = cell
    progress.sums[cut, at, 0], progress.sums[cut, at, 1] = sums[2 * cell], sums[2 * cell + 1]
    progress.counts[cut] += 1
    following = progress.passed[cell] + 1
    progress.passed[cell] = following
    progress.due[cell] = ks[following] - ks[cut] if following < len(ks) else _NEVER


@subkernel
def _add_and_record(
    ballots: Ballots, user: int, ks: NDArray[np.int64], cells: Cells, room: ScoringRoom
) -> None:
    """Adds all the ballots, and records a cell's sums whenever it has k marks, for each k."""
    sums, progress, size = room.sums, room.progress, len(cells.columns)
    for cell in range(size):
        progress.passed[cell], progress.due[cell] = 0, ks[0]
    for cut in range(len(ks)):
        progress.counts[cut] = 0
    # Popular items have low numbers and fill first, so ascending rows can skip their beginning.
    can_skip = not cells.renumbered and not len(ballots.mark_weights)
    finished = 0
    cast, weights = row(ballots.cast, user)
    for at in range(len(cast)):
        while can_skip and finished < size:
            if progress.passed[finished] < len(ks) and sums[2 * finished + 1] >= 0:
                break
            finished += 1
        first, mark = _marks_of(ballots, cast[at])
        weight, arrived = weights[at], np.uint64(0)
        while mark > first and ballots.marks.columns[mark - np.uint64(1)] >= finished:
            mark -= np.uint64(1)
            cell = _add_mark(ballots, mark, weight, cells, sums)
            due = progress.due[cell] - 1
            progress.due[cell] = due
            progress.arrivals[arrived] = cell
            arrived += np.uint64(due == 0)
        for cell in progress.arrivals[:arrived]:
            _record(cell, ks, sums, progress)


@subkernel
def _rewind(cut: int, sums: NDArray[np.float64], progress: Progress) -> None:
    """Takes the cells that reached a cut back to their sums at that time."""
    cells, recorded = progress.cells[cut], progress.sums[cut]
    for at in range(progress.counts[cut]):
        sums[2 * cells[at]], sums[2 * cells[at] + 1] = recorded[at, 0], recorded[at, 1]


@kernel
def score(
    ballots: Ballots, cuts: Cuts, formula: Formula, barred: Rows, room: ScoringRoom, output: Output
) -> None:
    """Fills `output` for each user of a batch. `barred` holds the items not to list for each."""
    sums, ks = room.sums, cuts.ks
    for user in range(len(ballots.cast.starts) - 1):
        cells = open_cells(ballots.marks, row(ballots.cast, user)[0], _SPARSITY, room.cells)
        for item in row(barred, user)[0]:
            if cells.of_column[item] != NO_CELL:
                sums[2 * cells.of_column[item] + 1] = -np.inf
        if cuts.per_item:
            _add_and_record(ballots, user, ks, cells, room)
        for step in range(len(ks)):
            cut = len(ks) - 1 - step if cuts.per_item else step
            if cuts.per_item:
                _rewind(cut, sums, room.progress)
            else:
                _add_ballots(ballots, user, ks[cut - 1] if cut else 0, ks[cut], cells, sums)
            read_out(formula, sums, cells, user, cut, room.sorter, output)
        for at in range(2 * len(cells.columns)):
            sums[at] = 0
        close_cells(cells)

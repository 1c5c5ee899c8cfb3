"""Adding up ballots: one pass in their order serves every k."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.cells import (
    NO_CELL,
    Cells,
    CellSpace,
    aligned_zeros,
    cell_space,
    close_cells,
    fetch_ahead,
    in_cells,
    open_cells,
    row,
)
from kpn_cli._kernels.compiling import inlined, kernel, subkernel
from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.shortlist import shortlist_workspace
from kpn_cli._kernels.simd import add_to_cell, prefetch
from kpn_cli._kernels.sorting import sorter
from kpn_cli.models.neighborhood.contributions import Ballots
from kpn_cli.models.neighborhood.scores import Desk, Formula, Output, read_out

_SPARSITY = 2
_NEVER = 2**31 - 1


class Cuts(NamedTuple):
    """An item's score for each k counts the first k ballots, or the first k that mark the item."""

    ks: NDArray[np.int64]
    per_item: bool


class Progress(NamedTuple):
    """Per cell: the cuts that it has `passed`, and the marks `due` before the next.

    Per cut: the `gaps` to the next, the `counts` of cells that passed it, those `cells`, and their
    `sums` at that time.
    """

    passed: NDArray[np.uint32]
    due: NDArray[np.int32]
    arrivals: NDArray[np.uint32]
    gaps: NDArray[np.int32]
    counts: NDArray[np.uint32]
    cells: NDArray[np.uint32]
    sums: NDArray[np.float64]


class ScoringWorkspace(NamedTuple):
    desk: Desk
    cells: CellSpace
    progress: Progress


def scoring_workspace(items: int, cuts: int) -> ScoringWorkspace:
    progress = Progress(
        passed=np.empty(items, np.uint32),
        due=np.empty(items, np.int32),
        arrivals=np.empty(items + 1, np.uint32),
        gaps=np.empty(cuts, np.int32),
        counts=np.empty(cuts, np.uint32),
        cells=np.empty((cuts, items), np.uint32),
        sums=np.empty((cuts, items, 2)),
    )
    desk = Desk(aligned_zeros(2 * items), shortlist_workspace(items), sorter(items))
    return ScoringWorkspace(desk, cell_space(items), progress)


@inlined
def _add_marks(
    marked: NDArray[np.uint32],
    values: NDArray[np.float64],
    own_weights: NDArray[np.float64],
    weight: float,
    sums: NDArray[np.float64],
) -> None:
    for at in range(len(marked)):
        w = own_weights[at] if len(own_weights) else weight
        add_to_cell(sums, marked[at], (w * values[at], w))


@subkernel
def _add_ballots(
    ballots: Ballots, user: int, start: int, stop: int, cells: Cells, done: int, sums: NDArray[Any]
) -> int:
    """`done` marks come before ballot `start`. Returns the number before ballot `stop`."""
    (cast, weights), starts = row(ballots.cast, user), ballots.marks.starts
    for at in range(start, min(stop, len(cast))):
        fetch_ahead(ballots.marks, starts[cast[min(at + 1, len(cast) - 1)]])
        first = starts[cast[at]]
        marked, values = in_cells(ballots.marks, first, starts[cast[at] + 1], cells, done)
        _add_marks(marked, values, ballots.mark_weights[first:], weights[at], sums)
        done += len(marked)
    return done


@inlined
def _count_down(marked: NDArray[np.uint32], progress: Progress) -> Any:
    """Notes the cells that reach a cut with these marks; returns how many."""
    arrived = np.uint64(0)
    for at in range(len(marked)):
        cell = marked[at]
        due = np.int32(progress.due[cell] - 1)
        progress.due[cell], progress.arrivals[arrived] = due, cell
        arrived += np.uint64(due == 0)
    return arrived


@inlined
def _record(cell: Any, sums: NDArray[np.float64], progress: Progress) -> None:
    cut = progress.passed[cell]
    at = progress.counts[cut]
    progress.counts[cut], progress.cells[cut, at] = at + 1, cell
    progress.sums[cut, at, 0], progress.sums[cut, at, 1] = sums[2 * cell], sums[2 * cell + 1]
    progress.passed[cell], progress.due[cell] = cut + 1, progress.gaps[cut]


@inlined
def _first_needed(marks: CSR, ballot: Any, finished: int) -> int:
    """Roughly where a ballot's marks pass the `finished` items. Fetches the marks after that."""
    start, first = marks.starts[ballot], marks.starts[ballot + 1]
    while first > start and marks.columns[np.uint64(first - 1)] >= finished:
        first -= 16
        prefetch(marks.values, first)
        prefetch(marks.values, first + 8)
    return max(first, start)


@subkernel
def _add_and_record(
    ballots: Ballots,
    user: int,
    ks: NDArray[np.int64],
    cells: Cells,
    sums: NDArray[np.float64],
    progress: Progress,
) -> None:
    """Adds all the ballots, and records a cell's sums whenever it has k marks, for each k."""
    size, first_gap = len(cells.columns), ks[0]
    for cell in range(size):
        excluded = sums[2 * cell + 1] < 0
        progress.passed[cell] = len(ks) if excluded else 0
        progress.due[cell] = _NEVER if excluded else first_gap
    for cut in range(len(ks)):
        progress.gaps[cut] = ks[cut + 1] - ks[cut] if cut + 1 < len(ks) else _NEVER
        progress.counts[cut] = 0
    # Popular items have low numbers and fill first, so ascending rows can skip their beginning.
    can_skip = not cells.renumbered and not len(ballots.mark_weights)
    finished = following = done = 0
    (cast, weights), marks = row(ballots.cast, user), ballots.marks
    for at in range(len(cast)):
        while can_skip and finished < size and progress.passed[finished] == len(ks):
            finished += 1
        first, last = marks.starts[cast[at]], marks.starts[cast[at] + 1]
        if can_skip:
            first = max(first, following)
            end = marks.starts[cast[min(at + 2, len(cast) - 1)] + 1]
            for back in range(1, 192, 16):
                prefetch(marks.columns, end - back)
            following = _first_needed(marks, cast[min(at + 1, len(cast) - 1)], finished)
        marked, values = in_cells(marks, first, last, cells, done)
        done += len(marked)
        _add_marks(marked, values, ballots.mark_weights[first:], weights[at], sums)
        for cell in progress.arrivals[: _count_down(marked, progress)]:
            _record(cell, sums, progress)


@inlined
def _rewind(cut: int, sums: NDArray[np.float64], progress: Progress) -> None:
    """Takes the cells that passed a cut back to their sums at that time."""
    cells, recorded = progress.cells[cut], progress.sums[cut]
    for at in range(progress.counts[cut]):
        sums[2 * cells[at]], sums[2 * cells[at] + 1] = recorded[at, 0], recorded[at, 1]


@kernel
def score(
    ballots: Ballots,
    cuts: Cuts,
    formula: Formula,
    excluded: CSR,
    work: ScoringWorkspace,
    output: Output,
) -> None:
    """Fills `output` for each user of a batch. `excluded` holds the items not to list for each."""
    sums, ks = work.desk.sums, cuts.ks
    for user in range(len(ballots.cast.starts) - 1):
        cast = row(ballots.cast, user)[0]
        cells = open_cells(ballots.marks, cast, _SPARSITY, work.cells)
        for item in row(excluded, user)[0]:
            if cells.of_column[item] != NO_CELL:
                sums[2 * cells.of_column[item] + 1] = -np.inf
        if cuts.per_item:
            _add_and_record(ballots, user, ks, cells, sums, work.progress)
        previous, done = -1, 0
        for step in range(len(ks)):
            if cuts.per_item:
                cut = len(ks) - 1 - step
                changed = work.progress.counts[cut] > 0
                _rewind(cut, sums, work.progress)
            else:
                cut, added = step, ks[previous] if step else 0
                changed = added < len(cast)
                done = _add_ballots(ballots, user, added, ks[cut], cells, done, sums)
            read_out(formula, work.desk, cells, user, cut, -1 if changed else previous, output)
            previous = cut
        for at in range(2 * len(cells.columns)):
            sums[at] = 0
        close_cells(cells)

"""The two sums of Equation 1. One pass over the contributions, in their order, serves every k."""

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
from kpn_cli._kernels.simd import add_to_cell, prefetch
from kpn_cli.models.neighborhood.contributions import Contributions
from kpn_cli.models.neighborhood.scores import Output, ScoreFormula, finish
from kpn_cli.ranking.top_n import RankingWorkspace, ranking_workspace

_SPARSITY = 2
_NEVER = 2**31 - 1


class Sizes(NamedTuple):
    """For each k, an item's score counts the first k rows or, `per_item`, its first k terms."""

    ks: NDArray[np.int64]
    per_item: bool


class Progress(NamedTuple):
    """Per cell: the sizes that it has `passed`, and the terms `due` before the next.

    Per size: the `gaps` to the next, the `counts` of cells that passed it, those `cells`, and their
    `sums` at that time.
    """

    passed: NDArray[np.uint32]
    due: NDArray[np.int32]
    arrivals: NDArray[np.uint32]
    gaps: NDArray[np.int32]
    counts: NDArray[np.uint32]
    cells: NDArray[np.uint32]
    sums: NDArray[np.float64]


class SumsWorkspace(NamedTuple):
    sums: NDArray[np.float64]
    ranking: RankingWorkspace
    cells: CellSpace
    progress: Progress


def sums_workspace(items: int, steps: int) -> SumsWorkspace:
    progress = Progress(
        passed=np.empty(items, np.uint32),
        due=np.empty(items, np.int32),
        arrivals=np.empty(items + 1, np.uint32),
        gaps=np.empty(steps, np.int32),
        counts=np.empty(steps, np.uint32),
        cells=np.empty((steps, items), np.uint32),
        sums=np.empty((steps, items, 2)),
    )
    return SumsWorkspace(
        aligned_zeros(2 * items), ranking_workspace(items), cell_space(items), progress
    )


@inlined
def _add_terms(
    own_cells: NDArray[np.uint32],
    values: NDArray[np.float64],
    own_weights: NDArray[np.float64],
    weight: float,
    sums: NDArray[np.float64],
) -> None:
    for at in range(len(own_cells)):
        w = own_weights[at] if len(own_weights) else weight
        add_to_cell(sums, own_cells[at], (w * values[at], abs(w)))


@subkernel
def _add_rows(
    given: Contributions,
    user: int,
    start: int,
    stop: int,
    cells: Cells,
    done: int,
    sums: NDArray[Any],
) -> int:
    """`done` terms come before source `start`. Returns the number before source `stop`."""
    (sources, weights), starts = row(given.sources, user), given.terms.starts
    for at in range(start, min(stop, len(sources))):
        fetch_ahead(given.terms, starts[sources[min(at + 1, len(sources) - 1)]])
        first = starts[sources[at]]
        own_cells, values = in_cells(given.terms, first, starts[sources[at] + 1], cells, done)
        if given.swapped:
            term = weights[at]
            for entry in range(len(own_cells)):
                add_to_cell(sums, own_cells[entry], (values[entry] * term, abs(values[entry])))
        else:
            _add_terms(own_cells, values, given.term_weights[first:], weights[at], sums)
        done += len(own_cells)
    return done


@inlined
def _count_down(own_cells: NDArray[np.uint32], progress: Progress) -> Any:
    """Notes the cells that reach a size with these terms; returns how many."""
    arrived = np.uint64(0)
    for at in range(len(own_cells)):
        cell = own_cells[at]
        due = np.int32(progress.due[cell] - 1)
        progress.due[cell], progress.arrivals[arrived] = due, cell
        arrived += np.uint64(due == 0)
    return arrived


@inlined
def _record(cell: Any, sums: NDArray[np.float64], progress: Progress) -> None:
    index = progress.passed[cell]
    at = progress.counts[index]
    progress.counts[index], progress.cells[index, at] = at + 1, cell
    progress.sums[index, at, 0], progress.sums[index, at, 1] = sums[2 * cell], sums[2 * cell + 1]
    progress.passed[cell], progress.due[cell] = index + 1, progress.gaps[index]


@inlined
def _first_needed(terms: CSR, source: Any, finished: int) -> int:
    """Roughly where a source's terms pass the `finished` items. Fetches the terms after that."""
    start, first = terms.starts[source], terms.starts[source + 1]
    while first > start and terms.columns[np.uint64(first - 1)] >= finished:
        first -= 16
        prefetch(terms.values, first)
        prefetch(terms.values, first + 8)
    return max(first, start)


@subkernel
def _add_and_record(
    given: Contributions,
    user: int,
    ks: NDArray[np.int64],
    cells: Cells,
    sums: NDArray[np.float64],
    progress: Progress,
) -> None:
    """Adds all the rows, and records a cell's sums whenever it has k terms, for each k."""
    size, first_gap = len(cells.columns), ks[0]
    for cell in range(size):
        excluded = sums[2 * cell + 1] < 0
        progress.passed[cell] = len(ks) if excluded else 0
        progress.due[cell] = _NEVER if excluded else first_gap
    for index in range(len(ks)):
        progress.gaps[index] = ks[index + 1] - ks[index] if index + 1 < len(ks) else _NEVER
        progress.counts[index] = 0
    # Popular items have low numbers and fill first, so ascending rows can skip their beginning.
    can_skip = not cells.renumbered and not len(given.term_weights)
    finished = following = done = 0
    (sources, weights), terms = row(given.sources, user), given.terms
    for at in range(len(sources)):
        while can_skip and finished < size and progress.passed[finished] == len(ks):
            finished += 1
        first, last = terms.starts[sources[at]], terms.starts[sources[at] + 1]
        if can_skip:
            first = max(first, following)
            end = terms.starts[sources[min(at + 2, len(sources) - 1)] + 1]
            for back in range(1, 192, 16):
                prefetch(terms.columns, end - back)
            following = _first_needed(terms, sources[min(at + 1, len(sources) - 1)], finished)
        own_cells, values = in_cells(terms, first, last, cells, done)
        done += len(own_cells)
        _add_terms(own_cells, values, given.term_weights[first:], weights[at], sums)
        for cell in progress.arrivals[: _count_down(own_cells, progress)]:
            _record(cell, sums, progress)


@inlined
def _rewind(index: int, sums: NDArray[np.float64], progress: Progress) -> None:
    """Takes the cells that passed a size back to their sums at that time."""
    cells, recorded = progress.cells[index], progress.sums[index]
    for at in range(progress.counts[index]):
        sums[2 * cells[at]], sums[2 * cells[at] + 1] = recorded[at, 0], recorded[at, 1]


@kernel
def add_up(
    given: Contributions,
    sizes: Sizes,
    formula: ScoreFormula,
    excluded: CSR,
    work: SumsWorkspace,
    output: Output,
) -> None:
    """Fills `output` for each user of a batch. `excluded` holds the items not to list for each."""
    sums, ks = work.sums, sizes.ks
    for user in range(len(given.sources.starts) - 1):
        sources = row(given.sources, user)[0]
        cells = open_cells(given.terms, sources, _SPARSITY, work.cells)
        for item in row(excluded, user)[0]:
            if cells.of_column[item] != NO_CELL:
                sums[2 * cells.of_column[item] + 1] = -np.inf
        if sizes.per_item:
            _add_and_record(given, user, ks, cells, sums, work.progress)
        previous, done = -1, 0
        for step in range(len(ks)):
            if sizes.per_item:
                index = len(ks) - 1 - step
                changed = work.progress.counts[index] > 0
                _rewind(index, sums, work.progress)
            else:
                index, added = step, ks[previous] if step else 0
                changed = added < len(sources)
                done = _add_rows(given, user, added, ks[index], cells, done, sums)
            same_as = -1 if changed else previous
            finish(formula, sums, cells, user, index, same_as, work.ranking, output)
            previous = index
        for at in range(2 * len(cells.columns)):
            sums[at] = 0
        close_cells(cells)

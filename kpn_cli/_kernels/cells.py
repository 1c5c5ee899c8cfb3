"""Adding up sparse rows in dense cells, at a cost that follows the entries touched.

Where the rows cover much of the matrix's width, a column is its own cell. Otherwise the columns
that occur get the cells 0, 1, ..., and the loops over cells stay the same.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.compiling import inlined, subkernel
from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.simd import prefetch

NO_CELL = np.uint32(0xFFFFFFFF)


class Cells(NamedTuple):
    """If `renumbered`, `of_entries` holds the cell of each entry, in the order of the rows."""

    of_column: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    of_entries: NDArray[np.uint32]
    renumbered: bool


class CellSpace(NamedTuple):
    """Between uses, `of_column` is all NO_CELL, and `sums` all 0."""

    identity: NDArray[np.uint32]
    of_column: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    entries: NDArray[np.uint32]
    sums: NDArray[np.float64]


def cell_space(width: int) -> CellSpace:
    identity = np.arange(width, dtype=np.uint32)
    return CellSpace(
        identity, np.full(width, NO_CELL), identity.copy(), identity.copy(), np.zeros(width)
    )


@inlined
def row(matrix: CSR, index: Any) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    start, stop = matrix.starts[index], matrix.starts[index + 1]
    return matrix.columns[start:stop], matrix.values[start:stop]


@inlined
def fetch_ahead(matrix: CSR, first: int) -> None:
    """Asks for the 64 entries from `first` on. The hardware follows on once a row is read."""
    for at in range(0, 64, 16):
        prefetch(matrix.columns, first + at)
        prefetch(matrix.values, first + at)
        prefetch(matrix.values, first + at + 8)


@inlined
def _entries_in(matrix: CSR, rows: NDArray[np.uint32]) -> int:
    entries = 0
    for index in rows:
        entries += matrix.starts[index + 1] - matrix.starts[index]
    return entries


@subkernel
def sum_rows(
    matrix: CSR,
    rows: NDArray[np.uint32],
    weights: NDArray[np.float64],
    skipped: NDArray[np.uint32],
    sparsity: int,
    space: CellSpace,
    totals: NDArray[np.float64],
) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    """The weighted sum of these rows, in one pass: its columns in any order, and their `totals`.

    A column whose total is 0, as the `skipped` ones' are, may be left out.
    """
    sums, touched, count = space.sums, space.columns, np.uint64(0)
    is_dense = sparsity * _entries_in(matrix, rows) >= len(sums)
    for at in range(len(rows)):
        fetch_ahead(matrix, matrix.starts[rows[min(at + 2, len(rows) - 1)]])
        (columns, values), weight = row(matrix, rows[at]), weights[at]
        for entry in range(len(columns)):
            column = columns[entry]
            before = sums[column]
            sums[column] = before + weight * values[entry]
            if not is_dense:
                touched[count] = column
                count += np.uint64(before == 0)
    for column in skipped:
        sums[column] = 0
    if is_dense:
        for at in range(len(sums)):
            totals[at], sums[at] = sums[at], 0
        return space.identity, totals[: len(sums)]
    # A sum that came back to 0 was noted twice, and its second total is 0.
    kept = np.uint64(0)
    for column in touched[:count]:
        total = sums[column]
        touched[kept], totals[kept], sums[column] = column, total, 0
        kept += np.uint64(total != 0)
    return touched[:kept], totals[:kept]


@subkernel
def open_cells(matrix: CSR, rows: NDArray[np.uint32], sparsity: int, space: CellSpace) -> Cells:
    """Cells for these rows: renumbered if there are over `sparsity` columns for each entry."""
    entries = _entries_in(matrix, rows)
    if entries * sparsity >= len(space.identity):
        return Cells(space.identity, space.identity, matrix.columns, False)
    # First all the entries' columns in one run, so that their look-ups can be fetched ahead.
    columns, filled = space.entries, np.uint64(0)
    for at in range(len(rows)):
        ahead = matrix.starts[rows[min(at + 8, len(rows) - 1)]]
        prefetch(matrix.columns, ahead)
        prefetch(matrix.values, ahead)
        prefetch(matrix.values, ahead + 8)
        for column in row(matrix, rows[at])[0]:
            columns[filled] = column
            filled += np.uint64(1)
    count = 0
    for at in range(entries):
        prefetch(space.of_column, columns[min(at + 24, entries - 1)])
        column = columns[at]
        cell = space.of_column[column]
        space.of_column[column] = columns[at] = min(cell, np.uint32(count))
        space.columns[np.uint64(count)] = column
        count += cell == NO_CELL
    return Cells(space.of_column, space.columns[:count], space.entries, True)


@subkernel
def close_cells(cells: Cells) -> None:
    if cells.renumbered:
        for column in cells.columns:
            cells.of_column[column] = NO_CELL


@inlined
def in_cells(matrix: CSR, first: int, last: int, cells: Cells, done: int) -> tuple[Any, Any]:
    """The cells and values of the entries first..last, which follow `done` of the opened rows'."""
    start = done if cells.renumbered else first
    return cells.of_entries[start : start + last - first], matrix.values[first:last]


def aligned_zeros(count: int) -> NDArray[np.float64]:
    """Zeros that start on a cache line, so that no cell straddles two."""
    padded = np.zeros(count + 8)
    start = -padded.ctypes.data % 64 // 8
    return padded[start : start + count]

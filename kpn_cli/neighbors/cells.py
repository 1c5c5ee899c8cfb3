"""Adding up sparse rows in dense cells, at a cost that follows the entries touched.

Where the rows cover much of the matrix's width, a column is its own cell. Otherwise the columns
that occur get the cells 0, 1, ..., and the loops over cells stay the same.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from kpn_cli.data.rows import Rows
from kpn_cli.kernels import inlined, subkernel

NO_CELL = np.uint32(0xFFFFFFFF)


class Cells(NamedTuple):
    of_column: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    renumbered: bool


class CellSpace(NamedTuple):
    """Between uses, `of_column` is all NO_CELL."""

    identity: NDArray[np.uint32]
    of_column: NDArray[np.uint32]
    columns: NDArray[np.uint32]


def cell_space(width: int) -> CellSpace:
    identity = np.arange(width, dtype=np.uint32)
    return CellSpace(identity, np.full(width, NO_CELL), np.empty(width + 1, np.uint32))


@inlined
def row(matrix: Rows, index: Any) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    start, stop = matrix.starts[index], matrix.starts[index + 1]
    return matrix.columns[start:stop], matrix.values[start:stop]


@subkernel
def open_cells(matrix: Rows, rows: NDArray[np.uint32], sparsity: int, space: CellSpace) -> Cells:
    """Cells for these rows: renumbered if there are over `sparsity` columns for each entry."""
    entries = 0
    for index in rows:
        entries += matrix.starts[index + 1] - matrix.starts[index]
    if entries * sparsity >= len(space.identity):
        return Cells(space.identity, space.identity, False)
    count = 0
    for index in rows:
        for column in row(matrix, index)[0]:
            cell = space.of_column[column]
            space.of_column[column] = min(cell, np.uint32(count))
            space.columns[count] = column
            count += cell == NO_CELL
    return Cells(space.of_column, space.columns[:count], True)


@subkernel
def close_cells(cells: Cells) -> None:
    if cells.renumbered:
        for column in cells.columns:
            cells.of_column[column] = NO_CELL


@inlined
def cell_of(cells: Cells, column: Any) -> Any:
    return np.uint64(cells.of_column[column] if cells.renumbered else column)


def _add_to_cell(typing_context: Any, sums: Any, cell: Any, terms: Any) -> Any:
    """sums[cell * n : (cell + 1) * n] += terms, for a tuple of n floats, in one vector addition.

    Numba would load, add and store each term alone, and this is the innermost step of all scoring.
    """
    vector = ir.VectorType(ir.DoubleType(), terms.count)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = context.make_array(sums)(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(first, vector.as_pointer()), [arguments[1]])
        addend = ir.Constant(vector, ir.Undefined)
        for lane in range(terms.count):
            term = builder.extract_value(arguments[2], lane)
            addend = builder.insert_element(addend, term, ir.Constant(ir.IntType(32), lane))
        total = builder.fadd(builder.load(address, typ=vector, align=8), addend)
        builder.store(total, address, align=8)

    return types.void(sums, types.uint64, terms), generate


add_to_cell: Any = intrinsic(_add_to_cell)


def aligned_zeros(count: int) -> NDArray[np.float64]:
    """Zeros that start on a cache line, so that no cell straddles two."""
    padded = np.zeros(count + 8)
    start = -padded.ctypes.data % 64 // 8
    return padded[start : start + count]

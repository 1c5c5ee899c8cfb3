"""Linear algebra whose last bits depend neither on the number of threads nor on the other rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from kpn_cli._kernels.cells import row
from kpn_cli._kernels.compiling import kernel
from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.simd import prefetch
from kpn_cli.workers import Threads, blocks_of, in_order

Matrix = NDArray[np.float64]

_TILE = 384


def transposed(matrix: CSR, width: int) -> CSR:
    starts = np.zeros(width + 2, np.int64)
    turned = CSR(starts, np.empty_like(matrix.columns), np.empty_like(matrix.values))
    _transpose(matrix, turned)
    return turned._replace(starts=starts[:-1])


@kernel
def _transpose(matrix: CSR, turned: CSR) -> None:
    """A counting sort. `ends[c]` begins at row c's start, and finishes at the next row's."""
    ends, later = turned.starts[1:], turned.starts[2:]
    for column in matrix.columns:
        later[column] += 1
    for at in range(1, len(ends)):
        ends[at] += ends[at - 1]
    for index in range(len(matrix.starts) - 1):
        for at in range(matrix.starts[index], matrix.starts[index + 1]):
            ahead = ends[matrix.columns[min(at + 24, len(matrix.columns) - 1)]]
            prefetch(turned.columns, ahead)
            prefetch(turned.values, ahead)
            column = matrix.columns[np.uint64(at)]
            place = np.uint64(ends[column])
            ends[column] += 1
            turned.columns[place], turned.values[place] = index, matrix.values[np.uint64(at)]


def entries_at(matrix: CSR, rows: NDArray[np.uint32], columns: NDArray[np.uint32]) -> Matrix:
    """0 where there is none. Each row's columns must ascend."""
    found = np.zeros(len(rows))
    _entries_at(matrix, rows, columns, found)
    return found


@kernel
def _entries_at(matrix: CSR, rows: Any, columns: Any, found: Matrix) -> None:
    for at in range(len(rows)):
        own, values = row(matrix, rows[at])
        low, high = 0, len(own)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if own[middle] < columns[at] else (low, middle)
        if low < len(own) and own[low] == columns[at]:
            found[at] = values[low]


def times_dense(left: CSR, right: Matrix) -> Matrix:
    product = np.zeros((left.height, right.shape[1]))
    _times_dense(left, right, product)
    return product


@kernel
def _times_dense(left: CSR, right: Matrix, product: Matrix) -> None:
    for index in range(len(product)):
        (columns, values), sums = row(left, index), product[index]
        # Four rows at a time, so that the sums are loaded and stored less often.
        whole = len(columns) - len(columns) % 4
        for at in range(0, whole, 4):
            a, b, c, d = (
                right[columns[at]],
                right[columns[at + 1]],
                right[columns[at + 2]],
                right[columns[at + 3]],
            )
            p, q, r, s = values[at], values[at + 1], values[at + 2], values[at + 3]
            for cell in range(len(sums)):
                sums[cell] += (p * a[cell] + q * b[cell]) + (r * c[cell] + s * d[cell])
        for at in range(whole, len(columns)):
            a, p = right[columns[at]], values[at]
            for cell in range(len(sums)):
                sums[cell] += p * a[cell]


def times_sparse(left: CSR, right: CSR, width: int, threads: Threads | None = None) -> Matrix:
    """left x right, as a dense matrix."""
    product = np.zeros((left.height, width))

    def fill(_: None, rows: NDArray[np.int64]) -> None:
        _times_sparse(left, right, rows, product)

    in_order(threads or Threads(1), fill, None, blocks_of(left.height))
    return product


@kernel
def _times_sparse(left: CSR, right: CSR, rows: NDArray[np.int64], product: Matrix) -> None:
    for index in rows:
        (columns, values), sums = row(left, index), product[index]
        for at in range(len(columns)):
            cells, others = row(right, columns[at])
            for entry in range(len(cells)):
                sums[cells[entry]] += values[at] * others[entry]


def quadratic_forms(rows: CSR, matrix: Matrix, threads: Threads) -> Matrix:
    """x M x' for each row x, and a symmetric M."""
    forms = np.empty(rows.height)
    in_order(
        threads,
        lambda _, own: _quadratic_forms(rows, matrix, own, forms),
        None,
        blocks_of(rows.height),
    )
    return forms


@kernel
def _quadratic_forms(rows: CSR, matrix: Matrix, chosen: NDArray[np.int64], forms: Matrix) -> None:
    for index in chosen:
        (columns, values), total = row(rows, index), 0.0
        for at in range(len(columns)):
            own, below = matrix[columns[at]], 0.0
            for other in range(at):
                below += own[columns[other]] * values[other]
            total += values[at] * (2 * below + own[columns[at]] * values[at])
        forms[index] = total


def invert(matrix: Matrix, threads: Threads) -> None:
    """Inverts a symmetric positive definite matrix in place, by block Gauss-Jordan sweeps.

    LAPACK's threads would each round in their own way. Here a tile is always one call of BLAS.
    Each sweep updates the lower triangle alone, and the last leaves minus the inverse.
    """
    tiles = [slice(start, start + _TILE) for start in range(0, len(matrix), _TILE)]

    def update(shared: Any, rows: slice) -> None:
        panel, solved = shared
        for start in range(0, min(rows.stop, len(matrix)), 8 * _TILE):
            columns = slice(start, min(start + 8 * _TILE, rows.stop))
            matrix[rows, columns] -= solved[rows] @ panel[columns].T

    def finish(_: None, rows: slice) -> None:
        matrix[rows, : rows.stop] *= -1
        matrix[: rows.start, rows] = matrix[rows, : rows.start].T

    with threadpool_limits(1):
        for pivot in tiles:
            panel = np.concatenate([matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]])
            inverse = np.linalg.inv(panel[pivot])
            inverse = (inverse + inverse.T) / 2
            solved = np.concatenate(
                in_order(threads, lambda both, own: both[0][own] @ both[1], (panel, inverse), tiles)
            )
            in_order(threads, update, (panel, solved), [own for own in tiles[::-1] if own != pivot])
            solved[pivot] = -inverse
            matrix[pivot, : pivot.start] = solved[: pivot.start].T
            matrix[pivot.start :, pivot] = solved[pivot.start :]
    in_order(threads, finish, None, tiles)

"""Linear algebra whose last bits depend neither on the number of threads nor on the other rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from kpn_cli._kernels.buckets import fetch_ahead, row
from kpn_cli._kernels.compiling import kernel
from kpn_cli._kernels.csr import CSR, blank_csr, starts_of
from kpn_cli._kernels.simd import prefetch
from kpn_cli.workers import Threads, blocks_of, in_order

Matrix = NDArray[np.float64]

_TILE = 320
# Up to this A_ii x (A^-1)_ii, a pivot A is well enough conditioned to work with its inverse.
_EASY_PIVOT = 30


def transposed(matrix: CSR | Sequence[CSR], width: int, threads: Threads | None = None) -> CSR:
    """A counting sort. The matrix may come as blocks of rows, of which each thread takes a run."""
    blocks, threads = [matrix] if isinstance(matrix, CSR) else matrix, threads or Threads(1)
    runs = np.array_split(np.arange(len(blocks)), min(threads.jobs, len(blocks), 8))
    counts = np.zeros((len(runs), width), np.int64)
    for run, run_counts in zip(runs, counts, strict=True):
        for at in run:
            _count_columns(blocks[at].columns, run_counts)
    result = blank_csr(counts.sum(axis=0))
    ends = result.starts[:-1] + counts.cumsum(axis=0) - counts
    firsts = starts_of(np.array([block.height for block in blocks]))

    def fill(_: None, run: int) -> None:
        for at in runs[run]:
            _transpose(blocks[at], firsts[at], ends[run], result)

    in_order(threads, fill, None, range(len(runs)))
    return result


@kernel
def _count_columns(columns: NDArray[np.uint32], counts: NDArray[np.int64]) -> None:
    for column in columns:
        counts[column] += 1


@kernel
def _transpose(block: CSR, first_row: int, ends: NDArray[np.int64], result: CSR) -> None:
    for index in range(len(block.starts) - 1):
        for at in range(block.starts[index], block.starts[index + 1]):
            ahead = ends[block.columns[min(at + 24, len(block.columns) - 1)]]
            prefetch(result.columns, ahead)
            prefetch(result.values, ahead)
            column, value = block.columns[np.uint64(at)], block.values[np.uint64(at)]
            place = np.uint64(ends[column])
            ends[column] += 1
            result.columns[place], result.values[place] = first_row + index, value


def entries_at(matrix: CSR, rows: NDArray[np.uint32], columns: NDArray[np.uint32]) -> Matrix:
    """0 where there is none. Each row's columns must ascend."""
    found = np.zeros(len(rows))
    _entries_at(matrix, rows, columns, found)
    return found


@kernel
def _entries_at(matrix: CSR, rows: Any, columns: Any, found: Matrix) -> None:
    for at in range(len(rows)):
        present, values = row(matrix, rows[at])
        low, high = 0, len(present)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if present[middle] < columns[at] else (low, middle)
        if low < len(present) and present[low] == columns[at]:
            found[at] = values[low]


def times_dense(left: CSR, right: NDArray[Any]) -> NDArray[Any]:
    product = np.zeros((left.height, right.shape[1]), right.dtype)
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
            for bucket in range(len(sums)):
                sums[bucket] += (p * a[bucket] + q * b[bucket]) + (r * c[bucket] + s * d[bucket])
        for at in range(whole, len(columns)):
            a, p = right[columns[at]], values[at]
            for bucket in range(len(sums)):
                sums[bucket] += p * a[bucket]


def times_sparse(left: CSR, right: CSR, width: int) -> Matrix:
    """left x right, as a dense matrix."""
    product = np.zeros((left.height, width))
    _times_sparse(left, right, np.arange(left.height), width, product)
    return product


def gram(rows: CSR, columns: CSR, threads: Threads, kind: Any = np.float64) -> NDArray[Any]:
    """The lower triangle of rows x rows', with the whole of each tile on the diagonal.

    `columns` is the transpose of `rows`, and each of its rows must ascend.
    """
    product = np.zeros((rows.height, rows.height), kind)

    def fill(_: None, block: NDArray[np.int64]) -> None:
        sums = np.zeros((len(block), min((block[-1] // _TILE + 1) * _TILE, rows.height)))
        _times_sparse(rows, columns, block, sums.shape[1], sums)
        product[block, : sums.shape[1]] = sums

    in_order(threads, fill, None, blocks_of(rows.height, 32))
    return product


@kernel
def _times_sparse(left: CSR, right: CSR, rows: NDArray[np.int64], width: int, product: Any) -> None:
    """Of each row of `right`, only the entries before the first that is past `width` count."""
    for place in range(len(rows)):
        (columns, values), sums = row(left, rows[place]), product[place]
        for at in range(len(columns)):
            fetch_ahead(right, right.starts[columns[min(at + 2, len(columns) - 1)]])
            (buckets, others), value = row(right, columns[at]), values[at]
            for entry in range(len(buckets)):
                if buckets[entry] >= width:
                    break
                sums[buckets[entry]] += value * others[entry]


def quadratic_forms(rows: CSR, matrix: Matrix, threads: Threads) -> Matrix:
    """x M x' for each row x, and a symmetric M."""
    forms = np.empty(rows.height)
    in_order(
        threads,
        lambda _, block: _quadratic_forms(rows, matrix, block, forms),
        None,
        blocks_of(rows.height),
    )
    return forms


@kernel
def _quadratic_forms(rows: CSR, matrix: Matrix, chosen: NDArray[np.int64], forms: Matrix) -> None:
    for index in chosen:
        (columns, values), total = row(rows, index), 0.0
        for at in range(len(columns)):
            matrix_row, below = matrix[columns[at]], 0.0
            for other in range(at):
                below += matrix_row[columns[other]] * values[other]
            total += values[at] * (2 * below + matrix_row[columns[at]] * values[at])
        forms[index] = total


def invert(matrix: Matrix, threads: Threads) -> None:
    """Inverts a symmetric positive definite matrix in place, by block Gauss-Jordan sweeps.

    LAPACK's threads would each round in their own way. Here a tile is always one call of BLAS.
    Each sweep reads and updates the lower triangle alone, and the last leaves minus the inverse.
    """
    tiles = [slice(start, start + _TILE) for start in range(0, len(matrix), _TILE)]

    def times(left: Matrix, right: Matrix) -> Matrix:
        return np.concatenate(in_order(threads, lambda _, rows: left[rows] @ right, None, tiles))

    def update(shared: Any, rows: slice) -> None:
        left, right = shared
        for start in range(0, min(rows.stop, len(matrix)), 8 * _TILE):
            columns = slice(start, min(start + 8 * _TILE, rows.stop))
            matrix[rows, columns] -= left[rows] @ right[columns].T

    def finish(_: None, rows: slice) -> None:
        matrix[rows, : rows.stop] *= -1
        matrix[: rows.start, rows] = matrix[rows, : rows.start].T

    with threadpool_limits(1):
        for pivot in tiles:
            panel = np.concatenate([matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]])
            inverse = np.linalg.inv(panel[pivot])
            if np.abs(panel[pivot].diagonal() * inverse.diagonal()).max() <= _EASY_PIVOT:
                inverse = (inverse + inverse.T) / 2
                solved = times(panel, inverse)
                factors = solved, panel
            else:
                # Slower, but the error grows with the condition number and not with its square.
                root = np.linalg.inv(np.linalg.cholesky(panel[pivot]))
                half = times(panel, root.T)
                inverse, solved, factors = root.T @ root, times(half, root), (half, half)
            in_order(threads, update, factors, [rows for rows in tiles[::-1] if rows != pivot])
            solved[pivot] = -inverse
            matrix[pivot, : pivot.start] = solved[: pivot.start].T
            matrix[pivot.start :, pivot] = solved[pivot.start :]
    in_order(threads, finish, None, tiles)
